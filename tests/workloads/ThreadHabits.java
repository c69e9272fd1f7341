import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/**
 * Ways of using threads that are hard to sample. The first argument names one. It prints "ready",
 * answers each byte of its input with its two tallies, and ends with the input.
 */
public final class ThreadHabits {
    private static final long MILLISECOND = 1_000_000;
    private static final AtomicLong FIRST = new AtomicLong();
    private static final AtomicLong SECOND = new AtomicLong();
    private static volatile long sink;

    private ThreadHabits() {
    }

    private interface Job {
        void run() throws IOException, InterruptedException;
    }

    private static Thread start(String name, long stackSize, Job job) {
        Thread thread = new Thread(null, () -> {
            try {
                job.run();
            } catch (IOException | InterruptedException e) {
                throw new IllegalStateException(e);
            }
        }, name, stackSize);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    private static void repeat(int threads, String name, Job job) {
        for (int i = 0; i < threads; i++) {
            start(name, 256 << 10, () -> {
                while (true) {
                    job.run();
                }
            });
        }
    }

    private static void burn(int rounds) {
        long value = sink;
        for (int i = 0; i < rounds; i++) {
            value = value * 31 + (value >>> 3);
        }
        sink = value;
    }

    private static void idle() {
        LockSupport.park();
    }

    private static void poll() {
        LockSupport.parkNanos(MILLISECOND);
        FIRST.incrementAndGet();
    }

    /** The tallies are the CPU time of the parent's work and of the children's. */
    private static void spawn(ThreadMXBean threads) throws InterruptedException {
        parentWork(threads);
        start("child", 0, () -> childWork(threads)).join();
    }

    private static void parentWork(ThreadMXBean threads) {
        long before = threads.getCurrentThreadCpuTime();
        burn(1_500_000);
        FIRST.addAndGet(threads.getCurrentThreadCpuTime() - before);
    }

    private static void childWork(ThreadMXBean threads) {
        long before = threads.getCurrentThreadCpuTime();
        burn(500_000);
        SECOND.addAndGet(threads.getCurrentThreadCpuTime() - before);
    }

    /** The tallies are the time in waits shorter than a sweep's interval, and in longer ones. */
    private static void alternate() {
        for (int i = 0; i < 10; i++) {
            shortWait();
        }
        longWait();
    }

    private static void shortWait() {
        long before = System.nanoTime();
        LockSupport.parkNanos(2 * MILLISECOND);
        FIRST.addAndGet(System.nanoTime() - before);
    }

    /** It varies, or all threads would keep in step and a sweep would see only one kind of wait. */
    private static void longWait() {
        long length = ThreadLocalRandom.current().nextLong(10 * MILLISECOND, 50 * MILLISECOND);
        long before = System.nanoTime();
        LockSupport.parkNanos(length);
        SECOND.addAndGet(System.nanoTime() - before);
    }

    /** Interpreted, a level takes about 100 bytes. */
    private static void descend(int levels) {
        if (levels > 0) {
            descend(levels - 1);
        }
        while (true) {
            burn(100_000);
        }
    }

    private static void echo(Socket socket) throws IOException {
        socket.setTcpNoDelay(true);
        InputStream in = socket.getInputStream();
        OutputStream out = socket.getOutputStream();
        byte[] bytes = new byte[64];
        do {
            out.write(bytes);
        } while (in.read(bytes) > 0);
    }

    private static void talk() throws IOException {
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            Socket client = new Socket(server.getInetAddress(), server.getLocalPort());
            Socket accepted = server.accept();
            start("echo", 0, () -> echo(client));
            start("echo", 0, () -> echo(accepted));
        }
    }

    private static void begin(String habit, int count) throws IOException {
        switch (habit) {
            case "idle":
                repeat(count, "idle", ThreadHabits::idle);
                break;
            case "churn":
                repeat(count, "idle", ThreadHabits::idle);
                repeat(1, "churn", () -> {
                    start("brief", 0, () -> Thread.sleep(20));
                    Thread.sleep(1);
                });
                break;
            case "poll":
                repeat(count, "poll", ThreadHabits::poll);
                break;
            case "spawn":
                ThreadMXBean threads = ManagementFactory.getThreadMXBean();
                repeat(count, "parent", () -> spawn(threads));
                break;
            case "alternate":
                repeat(count, "alternate", ThreadHabits::alternate);
                break;
            case "spin":
                repeat(count, "spin", () -> burn(100_000));
                break;
            case "deep":
                start("deep", 8 << 20, () -> descend(count));
                break;
            case "socket":
                talk();
                break;
            default:
                throw new IllegalArgumentException(habit);
        }
    }

    public static void main(String[] args) throws IOException {
        begin(args[0], args.length > 1 ? Integer.parseInt(args[1]) : 1);
        System.out.println("ready");
        while (System.in.read() >= 0) {
            System.out.println(FIRST + " " + SECOND + " " + System.nanoTime());
        }
        // An orderly exit takes long with many threads.
        Runtime.getRuntime().halt(0);
    }
}
