import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/**
 * Runs a known call graph on virtual threads that park inside it, so that most of their frames are
 * on the heap. Each level of a task is {@code interpreted}, {@code compiled} and {@code inlined};
 * keeping them so takes compile commands. A task computes at its bottom and again three
 * levels above it, and makes garbage, so that collectors move its frames.
 *
 * <p>Usage: VirtualFrames ROUNDS. With -Dawait=true it prints "ready", and starts at the end of its
 * input.
 */
public final class VirtualFrames {
    private static final int THREADS = 16;
    private static final int MIDDLE = 3;
    private static final AtomicLong ROUNDS_LEFT = new AtomicLong();
    private static volatile Object garbage;
    private static long sink;

    private interface Task extends Runnable {
        void bottom();

        void middle();
    }

    private static final class Shallow implements Task {
        public void run() {
            while (ROUNDS_LEFT.decrementAndGet() >= 0) {
                interpreted(this, 5);
            }
        }

        public void bottom() {
            spin();
        }

        public void middle() {
            spin();
        }
    }

    private static final class Deep implements Task {
        public void run() {
            while (ROUNDS_LEFT.decrementAndGet() >= 0) {
                interpreted(this, 40);
            }
        }

        public void bottom() {
            spin();
        }

        public void middle() {
            spin();
        }
    }

    public static void main(String[] args) throws IOException, InterruptedException {
        if (Boolean.getBoolean("await")) {
            System.out.println("ready");
            System.in.readAllBytes();
        }
        ROUNDS_LEFT.set(Long.parseLong(args[0]));
        LockSupport.parkNanos(1); // So that no task loads the class.
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < THREADS; i++) {
            threads.add(Thread.startVirtualThread(i % 2 == 0 ? new Shallow() : new Deep()));
        }
        for (Thread thread : threads) {
            thread.join();
        }
    }

    private static long interpreted(Task task, int level) {
        return compiled(task, level, 1, 2, 3, 4, 5, 6, 7, 8) + 1;
    }

    // Some of its arguments are passed on the stack.
    private static long compiled(Task task, int level, long a, long b, long c, long d, long e,
            long f, long g, long h) {
        return inlined(task, level) + a + b + c + d + e + f + g + h;
    }

    private static long inlined(Task task, int level) {
        long result = level > 1 ? interpreted(task, level - 1) : 0;
        if (level == 1) {
            LockSupport.parkNanos(100_000);
            task.bottom();
        } else if (level == 1 + MIDDLE) {
            Thread.yield();
            task.middle();
        }
        return result;
    }

    private static void spin() {
        garbage = new byte[1 << 16];
        long x = sink;
        for (long i = 0; i < 1_000_000; i++) {
            x = x * 6364136223846793005L + (x >>> 29);
        }
        sink = x;
    }
}
