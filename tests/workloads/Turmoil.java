import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Constructor;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.function.LongUnaryOperator;

/**
 * Loads, compiles, deoptimises, redefines and unloads classes, round after round, on new threads.
 *
 * <p>Usage: Turmoil ROUNDS [redefine] [ballast] [contend]. With 0 rounds it runs until a line or
 * the end comes on its standard input. `redefine` needs libpeer_agent.so=redefine, and `ballast`
 * makes the journal grow fast. `contend` starts Contention. The thread "round-NNNNNN" runs only the
 * classes RoundNNNNNNWorkMM. Each round ends by printing its thread's name.
 */
public final class Turmoil {
    private static final String TEMPLATE = "RoundXXXXXXWorkYY";
    private static final int CLASSES = 12;
    private static final int CALLS = 6000;
    private static volatile boolean stopped;
    private static volatile long sink;

    private static native int redefine(Class<?> type, byte[] content);

    public static void main(String[] args) throws Exception {
        int rounds = Integer.parseInt(args[0]);
        if (rounds == 0) {
            new Thread(Turmoil::awaitInput, "a thread that was there before the attach").start();
        }
        if (Arrays.asList(args).contains("contend")) {
            Contention.start();
        }
        String template = read(TEMPLATE);
        for (int round = 0; !stopped && (rounds == 0 || round < rounds); round++) {
            if (Arrays.asList(args).contains("ballast")) {
                Thread thread = new Thread(() -> { }, String.format("%200000d", round));
                thread.start();
                thread.join();
            }
            if (Arrays.asList(args).contains("redefine")) {
                redefineAs(round % 2 == 0 ? "TurmoilVersionB" : "TurmoilVersionA");
            }
            runRound(template, String.format("%06d", round));
            System.gc();
        }
    }

    private static void awaitInput() {
        try {
            sink = System.in.read();
        } catch (IOException e) {
            throw new IllegalStateException(e);
        }
        stopped = true;
    }

    private static void redefineAs(String version) throws IOException {
        String content = read(version).replace(version, "TurmoilVersionA");
        int error = redefine(TurmoilVersionA.class, content.getBytes(StandardCharsets.ISO_8859_1));
        if (error != 0) {
            throw new IllegalStateException("JVMTI error " + error);
        }
    }

    private static void runRound(String template, String round) throws Exception {
        Loader loader = new Loader();
        LongUnaryOperator[] work = new LongUnaryOperator[CLASSES];
        for (int i = 0; i < CLASSES; i++) {
            String name = String.format("Round%sWork%02d", round, i);
            Constructor<?> constructor =
                    loader.define(template.replace(TEMPLATE, name)).getDeclaredConstructor();
            constructor.setAccessible(true);
            work[i] = (LongUnaryOperator) constructor.newInstance();
        }
        Thread thread = new Thread(() -> spin(work), "round-" + round);
        thread.start();
        thread.join();
        System.out.println(thread.getName());
    }

    private static void spin(LongUnaryOperator[] work) {
        long x = 1;
        for (int i = 0; i < CALLS; i++) {
            for (LongUnaryOperator w : work) {
                x = w.applyAsLong(x) | 1;
            }
            x = TurmoilVersionA.shift(x);
        }
        for (LongUnaryOperator w : work) {
            x += w.applyAsLong(0); // a branch that the compiler has left out
        }
        sink = x;
    }

    // A class file, one char per byte.
    private static String read(String name) throws IOException {
        try (InputStream in = Turmoil.class.getResourceAsStream(name + ".class")) {
            byte[] bytes = new byte[in.available()];
            new DataInputStream(in).readFully(bytes);
            return new String(bytes, StandardCharsets.ISO_8859_1);
        }
    }

    private static final class Loader extends ClassLoader {
        Class<?> define(String content) {
            byte[] bytes = content.getBytes(StandardCharsets.ISO_8859_1);
            return defineClass(null, bytes, 0, bytes.length);
        }
    }
}

// Never run under this name: each round loads renamed copies.
final class RoundXXXXXXWorkYY implements LongUnaryOperator {
    @Override
    public long applyAsLong(long seed) {
        if (seed == 0) {
            return Arrays.hashCode(new long[] {seed});
        }
        long x = seed;
        for (int i = 0; i < 100; i++) {
            x = x * 31 + (x >>> 7);
        }
        return x;
    }
}

final class TurmoilVersionA {
    static long shift(long x) {
        return x * 3; // VERSION A
    }
}

final class TurmoilVersionB {
    static long shift(long x) {
        return x * 5; // VERSION B
    }
}
