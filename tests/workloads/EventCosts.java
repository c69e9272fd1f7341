import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Does nothing but cause one event, 40 calls deep, until it is killed. Usage: EventCosts
 * alloc|monitor|park|malloc. Progress counts allocations, mallocs or turns at the lock.
 */
public final class EventCosts {
    private static final int DEPTH = 40;
    private static final int BATCH = 1000;
    private static final int CONTENDERS = 4;
    private static final Object MONITOR = new Object();
    private static final Lock FAIR_LOCK = new ReentrantLock(true);
    private static volatile Object sink;

    private EventCosts() {}

    private static void step(String event) {
        switch (event) {
            case "alloc":
                sink = new byte[240];
                break;
            case "monitor":
                synchronized (MONITOR) {
                    Thread.yield();
                }
                break;
            default:
                FAIR_LOCK.lock();
                Thread.yield();
                FAIR_LOCK.unlock();
        }
    }

    private static void descend(int depth, String event) {
        if (depth > 0) {
            descend(depth - 1, event);
        } else if (event.equals("malloc")) {
            Problems.churnBlocks(BATCH, 256);
        } else {
            for (int i = 0; i < BATCH; i++) {
                step(event);
            }
        }
    }

    public static void main(String[] args) {
        System.loadLibrary("problems");
        String event = args[0];
        boolean contends = event.equals("monitor") || event.equals("park");
        for (int i = 0; i < (contends ? CONTENDERS : 1); i++) {
            new Thread(() -> {
                while (true) {
                    descend(DEPTH, event);
                    Progress.DONE.add(BATCH);
                }
            }).start();
        }
        Progress.serve();
        System.out.println("ready");
    }
}
