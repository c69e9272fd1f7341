import java.nio.ByteBuffer;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** Short-lived threads, virtual ones too, that cause every event of the agent without end. */
final class Contention {
    private static final Semaphore ROOM = new Semaphore(4);
    private static final Lock LOCK = new ReentrantLock();
    private static volatile Object sink;

    private Contention() {}

    static void start() {
        Executor virtual = virtualThreads();
        startDaemon(() -> {
            for (int i = 0; ; i++) {
                ROOM.acquireUninterruptibly();
                (i % 2 == 0 ? virtual : (Executor) Contention::startDaemon).execute(Task::run);
            }
        });
    }

    private static Executor virtualThreads() {
        try {
            return (Executor) Executors.class.getMethod("newVirtualThreadPerTaskExecutor")
                    .invoke(null);
        } catch (ReflectiveOperationException olderJdk) {
            return Contention::startDaemon;
        }
    }

    private static void startDaemon(Runnable task) {
        Thread thread = new Thread(task);
        thread.setDaemon(true);
        thread.start();
    }

    static final class Task {
        static void run() {
            synchronized (ROOM) {
                sink = ByteBuffer.allocateDirect(20_000);
                LockSupport.parkNanos(500_000);
            }
            LOCK.lock();
            try {
                sink = new byte[100_000];
                LockSupport.parkNanos(1_500_000);
            } finally {
                LOCK.unlock();
                ROOM.release();
            }
        }
    }
}
