import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Virtual threads that wait in known ways. They are all started before "ready" is printed, and go
 * to their waits on the first line of input. Prints "truth METHOD NANOSECONDS" for each way, and
 * then "done 1". The argument is the number of further threads that sleep meanwhile. On JDK 21 it
 * needs more carriers than WAITERS, since those of the monitor stay on theirs.
 */
public final class VirtualWaits {
    private static final int WAITERS = 4;
    private static final long MILLIS = 6000;

    private static final Till TILL = new Till();
    private static final Lock LEDGER = new ReentrantLock();
    private static final CountDownLatch GATE = new CountDownLatch(1);

    private VirtualWaits() {}

    private static final class Till {}

    private interface Wait {
        void run() throws Exception;
    }

    private static void takeNap() throws InterruptedException {
        for (int i = 0; i < 10; i++) {
            Thread.sleep(MILLIS / 10);
        }
    }

    private static void sleepInCrowd() throws InterruptedException {
        Thread.sleep(MILLIS);
    }

    private static void readReply(Socket socket) throws IOException {
        socket.getInputStream().read();
    }

    private static void payAtTill() {
        synchronized (TILL) {
            TILL.hashCode();
        }
    }

    private static void writeLedger() {
        LEDGER.lock();
        LEDGER.unlock();
    }

    private static Callable<Long> timed(Wait wait) {
        return () -> {
            GATE.await();
            long start = System.nanoTime();
            wait.run();
            return System.nanoTime() - start;
        };
    }

    private static List<Future<Long>> submit(ExecutorService pool, int count, Wait wait) {
        List<Future<Long>> results = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            results.add(pool.submit(timed(wait)));
        }
        return results;
    }

    private static void report(String method, List<Future<Long>> results) throws Exception {
        long sum = 0;
        for (Future<Long> result : results) {
            sum += result.get();
        }
        System.out.println("truth " + method + " " + sum);
    }

    /** The JDK lists a thread in a different place for each of the ways of starting it here. */
    public static void main(String[] args) throws Exception {
        FutureTask<Long> nap = new FutureTask<>(timed(VirtualWaits::takeNap));
        Thread.ofVirtual().name("napper").start(nap);
        ExecutorService perTask = Executors.newVirtualThreadPerTaskExecutor();
        ExecutorService pool = Executors.newCachedThreadPool(Thread.ofVirtual().factory());
        ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        Socket client = new Socket(server.getInetAddress(), server.getLocalPort());
        Socket peer = server.accept();
        List<Future<Long>> replies = submit(pool, 1, () -> readReply(client));
        List<Future<Long>> till = submit(perTask, WAITERS, VirtualWaits::payAtTill);
        List<Future<Long>> ledger = submit(perTask, WAITERS, VirtualWaits::writeLedger);
        List<Future<Long>> crowd =
                submit(perTask, Integer.parseInt(args[0]), VirtualWaits::sleepInCrowd);

        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        input.readLine();
        synchronized (TILL) {
            LEDGER.lock();
            GATE.countDown();
            Thread.sleep(MILLIS);
            LEDGER.unlock();
            peer.close();
        }
        report("takeNap", List.of(nap));
        report("readReply", replies);
        report("payAtTill", till);
        report("writeLedger", ledger);
        report("sleepInCrowd", crowd);
        System.out.println("done 1");
        input.readLine();
    }
}
