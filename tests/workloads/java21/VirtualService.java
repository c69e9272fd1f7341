import java.io.IOException;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.LongAdder;

/**
 * Many virtual threads, which take turns at serving requests as fast as one carrier can. Each
 * request parks once. Each byte of input is answered with a line: the number of requests so far.
 * The arguments are the number of threads, and the rounds of arithmetic in a request, which take
 * about a nanosecond each.
 */
public final class VirtualService {
    private static final int IN_FLIGHT = 16;
    private static final LongAdder SERVED = new LongAdder();
    private static volatile long sink;

    private VirtualService() {}

    private static void serve(int rounds) {
        long value = sink;
        for (int i = 0; i < rounds; i++) {
            value = value * 31 + (value >>> 7) + i;
        }
        sink = value;
        SERVED.increment();
    }

    public static void main(String[] args) throws IOException, InterruptedException {
        int threads = Integer.parseInt(args[0]);
        int rounds = Integer.parseInt(args[1]);
        CountDownLatch started = new CountDownLatch(threads);
        Semaphore requests = new Semaphore(0, true);
        for (int i = 0; i < threads; i++) {
            Thread.startVirtualThread(() -> {
                started.countDown();
                while (true) {
                    requests.acquireUninterruptibly();
                    serve(rounds);
                    requests.release();
                }
            });
        }
        started.await();
        requests.release(IN_FLIGHT);
        System.out.println("ready");
        while (System.in.read() >= 0) {
            System.out.println(SERVED.sum());
        }
    }
}
