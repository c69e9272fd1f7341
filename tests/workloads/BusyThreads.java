import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.locks.LockSupport;

/**
 * Many named threads that alternate between work and sleep.
 *
 * <p>Usage: BusyThreads THREADS MILLIS
 */
public final class BusyThreads {
    private static volatile long sink;

    public static void main(String[] args) {
        int threads = Integer.parseInt(args[0]);
        long end = System.nanoTime() + Long.parseLong(args[1]) * 1_000_000L;
        for (int i = 0; i < threads; i++) {
            new Thread(() -> work(end), "busy-worker-thread-" + i).start();
        }
    }

    private static void work(long end) {
        Random random = new Random(1);
        while (System.nanoTime() - end < 0) {
            TreeMap<String, Integer> counts = new TreeMap<>();
            for (int i = 0; i < 1000; i++) {
                counts.merge(Integer.toHexString(random.nextInt(500)), 1, Integer::sum);
            }
            sink = counts.size();
            LockSupport.parkNanos(20_000_000L);
        }
    }
}
