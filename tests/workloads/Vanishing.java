/**
 * Prints "ready", then spends its time in a native library whose file is gone.
 *
 * <p>Usage: Vanishing LIBRARY (deleted|memfd) MILLIS
 */
public final class Vanishing {
    private static volatile long sink;

    public static void main(String[] args) {
        System.loadLibrary("vanishing");
        if (!load(args[0], args[1].equals("memfd"))) {
            throw new IllegalStateException("cannot load " + args[0]);
        }
        System.out.println("ready");
        long end = System.nanoTime() + Long.parseLong(args[2]) * 1_000_000L;
        while (System.nanoTime() - end < 0) {
            sink = work(sink);
        }
    }

    private static native boolean load(String path, boolean throughMemfd);

    private static native long work(long seed);
}
