/**
 * Prints "ready", then spends its time in Spin.work.
 *
 * <p>Usage: Spin [MILLIS]
 */
public final class Spin {
    private static volatile long sink;

    public static void main(String[] args) {
        long millis = args.length > 0 ? Long.parseLong(args[0]) : 1000;
        System.out.println("ready");
        long end = System.nanoTime() + millis * 1_000_000L;
        while (System.nanoTime() - end < 0) {
            sink = work(sink + 1);
        }
    }

    private static long work(long seed) {
        long x = seed;
        for (int i = 0; i < 10_000; i++) {
            x = x * 6364136223846793005L + (x >>> 29);
        }
        return x;
    }
}
