import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;

/**
 * A service with a planted problem for each event, and a harmless decoy beside it. It plays the
 * scenes that its arguments name, and then those on each line of its input. For each it prints
 * "truth METHOD AMOUNT", in bytes or nanoseconds, and after each line "done N".
 */
public final class Problems {
    private static final int KIB = 1024;
    private static final int MIB = KIB * KIB;
    private static final int ARRAY_HEADER = Integer.getInteger("arrayHeader", 16);
    private static final int WORKERS = 4;

    private static final List<Object> HOARD = new ArrayList<>();
    private static final Till TILL = new Till();
    private static final Lock LEDGER = new ReentrantLock();
    private static volatile Object sink;

    private Problems() {}

    private static final class Till {}

    private static native void leakBlocks(int count, int size);

    static native void churnBlocks(int count, int size);

    private static native void leakHalfOfMapping(long size);

    private static native void churnMapping(long size);

    private static void truth(String method, long amount) {
        System.out.println("truth " + method + " " + amount);
    }

    private static void wasteSmall() {
        for (int i = 0; i < 8 * KIB; i++) {
            sink = new long[(128 - ARRAY_HEADER) / 8];
        }
    }

    private static void wasteMedium() {
        for (int i = 0; i < 32; i++) {
            sink = new int[(16 * KIB - ARRAY_HEADER) / 4];
        }
    }

    private static void wasteLarge() {
        sink = new byte[MIB / 2 - ARRAY_HEADER];
    }

    /** The sizes take turns on one thread, which is where a sampler can favour one. */
    private static void alloc() {
        final long rounds = 512;
        for (int i = 0; i < rounds; i++) {
            wasteSmall();
            wasteMedium();
            wasteLarge();
        }
        truth("wasteSmall", rounds * MIB);
        truth("wasteMedium", rounds * MIB / 2);
        truth("wasteLarge", rounds * MIB / 2);
    }

    private static void hoard() {
        for (int i = 0; i < KIB; i++) {
            HOARD.add(new char[(KIB - ARRAY_HEADER) / 2]);
        }
    }

    private static void discard() {
        for (int i = 0; i < 3 * KIB; i++) {
            sink = new char[(KIB - ARRAY_HEADER) / 2];
        }
    }

    private static void live() {
        final long rounds = 80;
        for (int i = 0; i < rounds; i++) {
            hoard();
            discard();
        }
        truth("hoard", rounds * MIB);
    }

    private static long payAtTill(long holdMillis) throws InterruptedException {
        long start = System.nanoTime();
        synchronized (TILL) {
            long waited = System.nanoTime() - start;
            Thread.sleep(holdMillis);
            return waited;
        }
    }

    private static long writeLedger(long holdMillis) throws InterruptedException {
        long start = System.nanoTime();
        LEDGER.lock();
        try {
            long waited = System.nanoTime() - start;
            Thread.sleep(holdMillis);
            return waited;
        } finally {
            LEDGER.unlock();
        }
    }

    private static long idleOnCondition(long millis) throws InterruptedException {
        Lock lock = new ReentrantLock();
        Condition never = lock.newCondition();
        lock.lock();
        try {
            return never.awaitNanos(TimeUnit.MILLISECONDS.toNanos(millis));
        } finally {
            lock.unlock();
        }
    }

    private static long idleOnMonitor(long millis) throws InterruptedException {
        Object monitor = new Object();
        synchronized (monitor) {
            monitor.wait(millis);
        }
        return 0;
    }

    private static long awaitReply(long millis) throws InterruptedException {
        long start = System.nanoTime();
        Thread.sleep(millis);
        return System.nanoTime() - start;
    }

    /** Gives the task to `threads` threads, which start on it together and do it `times` times. */
    private static List<Future<Long>> start(
            ExecutorService pool, int threads, int times, Callable<Long> task) {
        CountDownLatch gate = new CountDownLatch(threads);
        List<Future<Long>> results = new ArrayList<>();
        for (int i = 0; i < threads; i++) {
            results.add(pool.submit(() -> {
                gate.countDown();
                gate.await();
                long sum = 0;
                for (int time = 0; time < times; time++) {
                    sum += task.call();
                }
                return sum;
            }));
        }
        return results;
    }

    private static long sum(List<Future<Long>> results) throws Exception {
        long sum = 0;
        for (Future<Long> result : results) {
            sum += result.get();
        }
        return sum;
    }

    private static void lock(ExecutorService pool) throws Exception {
        List<Future<Long>> idle = start(pool, WORKERS, 4, () -> idleOnCondition(100));
        idle.addAll(start(pool, WORKERS, 4, () -> idleOnMonitor(100)));
        List<Future<Long>> till = start(pool, 2 * WORKERS, 1, () -> payAtTill(80));
        List<Future<Long>> ledger = start(pool, WORKERS, 1, () -> writeLedger(120));
        truth("payAtTill", sum(till));
        truth("writeLedger", sum(ledger));
        sum(idle);
    }

    /** Far more waits than can be sampled. A fair lock makes every one of them park. */
    private static void storm(ExecutorService pool) throws Exception {
        Lock turnstile = new ReentrantLock(true);
        truth("queueUp", sum(start(pool, 4 * WORKERS, 2000, () -> queueUp(turnstile))));
    }

    private static long queueUp(Lock turnstile) {
        long start = System.nanoTime();
        turnstile.lock();
        long waited = System.nanoTime() - start;
        Thread.yield();
        turnstile.unlock();
        return waited;
    }

    private static void wall(ExecutorService pool) throws Exception {
        List<Future<Long>> replies = start(pool, WORKERS, 4, () -> awaitReply(400));
        List<Future<Long>> brief = start(pool, 1, 4, () -> idleOnMonitor(400));
        truth("awaitReply", sum(replies));
        sum(brief);
    }

    private static void leakBuffer() {
        HOARD.add(ByteBuffer.allocateDirect(MIB));
    }

    private static void nativeMemory() {
        System.loadLibrary("problems");
        final long rounds = 16;
        for (int i = 0; i < rounds; i++) {
            leakBlocks(KIB, 6 * KIB);
            churnBlocks(16 * KIB, 6 * KIB);
            leakHalfOfMapping(4 * MIB);
            churnMapping(64 * MIB);
            leakBuffer();
        }
        truth("leakBlocks", rounds * 6 * MIB);
        truth("leakHalfOfMapping", rounds * 2 * MIB);
        truth("leakBuffer", rounds * MIB);
    }

    private static void play(String[] scenes, ExecutorService pool) throws Exception {
        for (String scene : scenes) {
            switch (scene) {
                case "alloc":
                    alloc();
                    break;
                case "live":
                    live();
                    break;
                case "release":
                    HOARD.clear();
                    break;
                case "collect":
                    System.gc();
                    break;
                case "lock":
                    lock(pool);
                    break;
                case "storm":
                    storm(pool);
                    break;
                case "wall":
                    wall(pool);
                    break;
                case "native-memory":
                    nativeMemory();
                    break;
                default:
                    throw new IllegalArgumentException(scene);
            }
        }
    }

    public static void main(String[] args) throws Exception {
        ExecutorService pool = Executors.newCachedThreadPool();
        play(args, pool);
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        int lines = 0;
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            play(line.split(" "), pool);
            lines++;
            System.out.println("done " + lines);
        }
        pool.shutdown();
    }
}
