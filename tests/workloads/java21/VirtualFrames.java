/**
 * Spends MILLIS in a virtual thread, 31 calls deep, and then as long again after it has been parked
 * there, which leaves its outer frames on the heap.
 *
 * <p>Usage: VirtualFrames MILLIS
 */
public final class VirtualFrames {
    private static long millis;
    private static long sink;

    public static void main(String[] args) throws InterruptedException {
        millis = Long.parseLong(args[0]);
        Thread.startVirtualThread(() -> recurse(31)).join();
    }

    private static void recurse(int depth) {
        if (depth > 1) {
            recurse(depth - 1);
            return;
        }
        beforeParking();
        Thread.yield();
        afterParking();
    }

    private static void beforeParking() {
        spin();
    }

    private static void afterParking() {
        spin();
    }

    private static void spin() {
        long end = System.nanoTime() + millis * 1_000_000L;
        while (System.nanoTime() - end < 0) {
            for (int i = 0; i < 10_000; i++) {
                sink = sink * 6364136223846793005L + (sink >>> 29);
            }
        }
    }
}
