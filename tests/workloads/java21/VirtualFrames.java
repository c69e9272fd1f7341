/**
 * Computes STEPS in a virtual thread, 31 calls deep, and then as many again after it has been
 * parked there, which leaves its outer frames on the heap.
 *
 * <p>Usage: VirtualFrames STEPS
 */
public final class VirtualFrames {
    private static long steps;
    private static long sink;

    public static void main(String[] args) throws InterruptedException {
        steps = Long.parseLong(args[0]);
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
        for (long i = 0; i < steps; i++) {
            sink = sink * 6364136223846793005L + (sink >>> 29);
        }
    }
}
