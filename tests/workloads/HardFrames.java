import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.nio.charset.StandardCharsets;

/**
 * Spends MILLIS of CPU time under each kind of frame that is named, one after another.
 *
 * <p>Usage: HardFrames MILLIS (handles|jni|signal|exceptions|strings|garbage|deopt|redefine)...
 */
public final class HardFrames {
    private static final int REDEFINED_LINE = 9999;
    private static final Node[] NODES = new Node[1 << 16];
    private static MethodHandle handle;
    private static Step step = new Step();
    private static long millis;
    private static long sink;

    private static final class Node {
        private Node next;
        private final long[] payload = new long[8];
    }

    private static class Step {
        long next(long x) {
            return x + 1;
        }
    }

    private static final class OtherStep extends Step {
        @Override
        long next(long x) {
            return x + 2;
        }
    }

    private static final class Redefined {
        static long work(long x) {
            return x * x % 1_000_003 * x % 1_000_033 * x % 1_000_037 * x % 1_000_039 + 1;
        }
    }

    private static native long cpuMillis();

    private static native long down(int depth);

    private static native void spinInSignalHandler();

    private static native int redefineClass(Class<?> type, byte[] bytes);

    public static void main(String[] args) throws Throwable {
        System.load(System.getProperty("library"));
        millis = Long.parseLong(args[0]);
        handle = MethodHandles.insertArguments(
            MethodHandles.lookup().findStatic(HardFrames.class, "spin",
                MethodType.methodType(long.class, int.class)), 0, 20);
        for (int i = 1; i < args.length; i++) {
            long end = cpuMillis() + millis;
            while (cpuMillis() < end) {
                run(args[i]);
            }
        }
    }

    private static void run(String kind) throws Throwable {
        switch (kind) {
            case "handles":
                handles();
                break;
            case "jni":
                jni();
                break;
            case "signal":
                spinInSignalHandler();
                break;
            case "exceptions":
                exceptions();
                break;
            case "strings":
                strings();
                break;
            case "garbage":
                garbage();
                break;
            case "deopt":
                deopt();
                break;
            default:
                redefine();
        }
    }

    private static long spin(int count) {
        long x = sink;
        for (int i = 0; i < count; i++) {
            x = x * 6364136223846793005L + (x >>> 29);
        }
        return x;
    }

    private static void spinForMillis() {
        long end = cpuMillis() + millis;
        while (cpuMillis() < end) {
            sink += spin(100_000);
        }
    }

    private static void handles() throws Throwable {
        for (int i = 0; i < 10_000; i++) {
            sink += (long) handle.invokeExact();
        }
    }

    private static void jni() {
        for (int i = 0; i < 100; i++) {
            sink += down(3);
        }
    }

    // Called by `down`.
    private static long up(int depth) {
        return depth > 1 ? down(depth - 1) : spin(1000);
    }

    private static void exceptions() {
        for (int i = 0; i < 1000; i++) {
            try {
                fail(5);
            } catch (IllegalStateException e) {
                sink++;
            }
        }
    }

    private static void fail(int depth) {
        if (depth == 0) {
            throw new IllegalStateException();
        }
        fail(depth - 1);
    }

    // C2's string intrinsics move the stack pointer in the middle of a method.
    private static void strings() {
        String prefix = new String(new char[300]);
        String first = prefix + "ab";
        String second = prefix + "ac";
        for (int i = 0; i < 10_000; i++) {
            sink += first.compareTo(second) + second.substring(295).indexOf("ac");
        }
    }

    // Keeps the collector's read and write barriers busy.
    private static void garbage() {
        for (int i = 0; i < 10_000; i++) {
            int slot = (int) (sink++ * 7919 & NODES.length - 1);
            Node node = new Node();
            Node old = NODES[slot];
            if (old != null) {
                node.payload[0] = old.next.payload[0] + 1;
                old.next = node;
            }
            node.next = node;
            NODES[slot] = node;
        }
    }

    private static void deopt() {
        for (int i = 0; i < 100_000; i++) {
            sink += outer(i == 99_999 ? 1 : 0);
        }
    }

    // Compiled on the assumption that Step has no subclass, which its callee breaks.
    private static long outer(int last) {
        breakAssumption(last);
        return step.next(sink);
    }

    private static void breakAssumption(int last) {
        if (last != 0) {
            step = (Step) newOtherStep();
            spinForMillis();
        }
    }

    private static Object newOtherStep() {
        return new OtherStep();
    }

    // Redefines a class with another line number for its method, and runs that.
    private static void redefine() throws IOException {
        sink += Redefined.work(sink);
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (InputStream in = HardFrames.class.getResourceAsStream("HardFrames$Redefined.class")) {
            for (int b = in.read(); b >= 0; b = in.read()) {
                bytes.write(b);
            }
        }
        // A line table of six bytes: one entry, for bytecode 0.
        String changed = bytes.toString("ISO-8859-1").replaceAll("(?s)(?<=\0\0\0\6\0\1\0\0)..",
            "" + (char) (REDEFINED_LINE >> 8) + (char) (REDEFINED_LINE & 0xff));
        if (redefineClass(Redefined.class, changed.getBytes(StandardCharsets.ISO_8859_1)) != 0) {
            throw new IllegalStateException("the class was not redefined");
        }
        long end = cpuMillis() + millis;
        while (cpuMillis() < end) {
            afterRedefinition();
        }
    }

    private static void afterRedefinition() {
        for (int i = 0; i < 1000; i++) {
            sink += Redefined.work(sink);
        }
    }
}
