/**
 * Spends its time in inner, which is inlined into outer, on a thread with a long name.
 *
 * <p>Usage: Layers MILLIS
 */
public final class Layers {
    private static volatile long sink;

    public static void main(String[] args) throws InterruptedException {
        long end = System.nanoTime() + Long.parseLong(args[0]) * 1_000_000L;
        Thread worker = new Thread(() -> {
            for (int round = 0; round < 20_000 || System.nanoTime() - end < 0; round++) {
                sink = outer(sink + 1, "");
            }
        }, "a worker; with a name of some length");
        worker.start();
        worker.join();
    }

    private static long outer(long seed, String unused) {
        long x = seed;
        for (int i = 0; i < 1000; i++) {
            x = inner(x);
        }
        return x;
    }

    private static long inner(long x) {
        return x * 6364136223846793005L + x / (x >>> 40 | 1);
    }
}
