import java.io.BufferedReader;
import java.io.DataInputStream;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.lang.reflect.Constructor;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/**
 * Holds many compiled methods, and measures how long its threads are held up.
 *
 * <p>Usage: java -Xcomp -XX:-Inline ManyMethods COUNT. It prints "ready", and answers
 * each line of input with the longest stall since the line before.
 */
public final class ManyMethods {
    private static final String TEMPLATE = "ManyXXXXXXCopy";
    private static final int METHODS_PER_CLASS = 3; // those that run() calls
    private static final long PAUSE_NANOS = 200_000;
    private static final List<Runnable> KEPT = new ArrayList<>();
    private static volatile long longestStall;

    public static void main(String[] args) throws Exception {
        Loader loader = new Loader();
        for (int i = 0; i * METHODS_PER_CLASS < Integer.parseInt(args[0]); i++) {
            Constructor<?> constructor = loader.define(i).getDeclaredConstructor();
            constructor.setAccessible(true);
            KEPT.add((Runnable) constructor.newInstance());
            KEPT.get(i).run();
        }
        Thread watcher = new Thread(ManyMethods::watch);
        watcher.setDaemon(true);
        watcher.start();
        System.out.println("ready");
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = in.readLine()) != null; longestStall = 0) {
            System.out.println(line + " " + longestStall);
        }
    }

    // Waking up needs the JVM's leave, so every safepoint shows here.
    private static void watch() {
        while (true) {
            long start = System.nanoTime();
            LockSupport.parkNanos(PAUSE_NANOS);
            longestStall = Math.max(longestStall, System.nanoTime() - start - PAUSE_NANOS);
        }
    }

    private static final class Loader extends ClassLoader {
        private final String template;

        Loader() throws Exception {
            try (InputStream in = ManyMethods.class.getResourceAsStream(TEMPLATE + ".class")) {
                byte[] bytes = new byte[in.available()];
                new DataInputStream(in).readFully(bytes);
                template = new String(bytes, StandardCharsets.ISO_8859_1);
            }
        }

        Class<?> define(int number) {
            String name = "Many" + Integer.toString(1_000_000 + number).substring(1) + "Copy";
            byte[] bytes = template.replace(TEMPLATE, name).getBytes(StandardCharsets.ISO_8859_1);
            return defineClass(null, bytes, 0, bytes.length);
        }
    }
}

// Never run under this name: renamed copies are loaded.
final class ManyXXXXXXCopy implements Runnable {
    private long value;

    @Override
    public void run() {
        value = first() + second() + third();
    }

    long first() {
        return value * 3 + 1;
    }

    long second() {
        return value * 5 + 2;
    }

    long third() {
        return value * 7 + 3;
    }
}
