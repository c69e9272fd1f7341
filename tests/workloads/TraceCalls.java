import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;
import java.util.zip.CRC32;

/**
 * Calls methods a known number of times. Runs the steps named by its arguments; without any, prints
 * "ready" and runs one step for each line of its input. After step N it prints "done N".
 */
public final class TraceCalls {
    private static final CountDownLatch ENTERED = new CountDownLatch(1);
    private static final CountDownLatch RELEASED = new CountDownLatch(1);
    private static volatile long sink;
    private static volatile Object kept;
    private static Thread holder;
    private static int depth;

    public static void main(String[] args) throws Exception {
        int count = 0;
        for (String step : args) {
            run(step);
        }
        if (args.length == 0) {
            System.out.println("ready");
            BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
            for (String step = input.readLine(); step != null; step = input.readLine()) {
                run(step);
                System.out.println("done " + ++count);
            }
        }
    }

    private static void run(String step) throws Exception {
        TraceCalls.class.getDeclaredMethod(step).invoke(null);
    }

    static int flaky(int number) {
        if (number % 4 == 0) {
            throw new IllegalStateException();
        }
        return number;
    }

    /** 1,000 calls of flaky, of which 250 throw. */
    static void thousand() {
        for (int i = 0; i < 1000; i++) {
            try {
                sink += flaky(i);
            } catch (IllegalStateException e) {
                sink--;
            }
        }
    }

    static void nap(long millis) throws InterruptedException {
        Thread.sleep(millis);
    }

    static void longSleeper() throws InterruptedException {
        nap(1000);
    }

    static void shortSleeper() throws InterruptedException {
        for (int i = 0; i < 10; i++) {
            nap(0);
        }
    }

    static void descend(int levels) throws InterruptedException {
        if (levels > 1) {
            descend(levels - 1);
        } else {
            Thread.sleep(300);
        }
    }

    /** Five calls of descend, one inside the other, each of which lasts 0.3 s. */
    static void recursion() throws InterruptedException {
        descend(5);
    }

    static long tiny(long value) {
        return value * 31 + 1;
    }

    /** 1,000,000 calls of tiny, which gets compiled and inlined on the way. */
    static void hot() {
        long value = 0;
        for (int i = 0; i < 1_000_000; i++) {
            value = tiny(value);
        }
        sink = value;
    }

    static synchronized void locked(int number) {
        synchronized (ENTERED) {
            sink += flaky(number);
        }
    }

    /** On each of eight threads, 10,000 calls of locked, of which a quarter throw, and hot(). */
    static void threads() throws InterruptedException {
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < 8; i++) {
            threads.add(new Thread(() -> {
                for (int number = 0; number < 10_000; number++) {
                    try {
                        locked(number);
                    } catch (IllegalStateException e) {
                        sink--;
                    }
                }
                hot();
            }, "worker-" + i));
            threads.get(i).start();
        }
        for (Thread thread : threads) {
            thread.join();
        }
    }

    static void hop() throws InterruptedException {
        Thread.yield();
        Thread.sleep(100);
        Thread.yield();
    }

    /** 200 virtual threads, each with one call of hop, in which it leaves its carrier. */
    static void virtual() throws Exception {
        ExecutorService executor = (ExecutorService)
                Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        for (int i = 0; i < 200; i++) {
            executor.submit(() -> {
                hop();
                return null;
            });
        }
        ((AutoCloseable) executor).close();
    }

    /** Loaded by its first use. Its superclass's constructor throws for 0 and its own for 1. */
    static final class Late extends Base {
        Late(int number) {
            super(number == 2 ? -flaky(0) : number);
            flaky(number - 1);
        }

        static int twice(int number) {
            return 2 * number;
        }

        static String twice(String text) {
            return text + text;
        }
    }

    abstract static class Base {
        Base(int number) {
            flaky(number);
        }

        native void outside();
    }

    interface Shape {
        int area();
    }

    /** Of four calls of Late's constructor, one throws in super(), one before it and one after. */
    static void late() {
        for (int i = 0; i < 4; i++) {
            try {
                sink += new Late(i).hashCode();
            } catch (IllegalStateException e) {
                sink--;
            }
        }
        sink += Late.twice(1) + Late.twice(2) + Late.twice("a").length() + Shape.class.hashCode();
    }

    static void overflow() {
        depth++;
        overflow();
    }

    /** A call that overflows the stack must throw, and one that has run its body must return. */
    static void edge() {
        try {
            edge();
        } catch (StackOverflowError e) {
            int before = depth;
            try {
                count();
            } catch (StackOverflowError again) {
                sink += depth - before;
                throw again;
            }
        }
    }

    static void count() {
        depth++;
    }

    static void overflows() {
        sink = 0;
        depth = 0;
        for (int i = 0; i < 20; i++) {
            edge();
        }
        System.out.println("half-done " + sink);
        System.out.println("counted " + depth);
        depth = 0;
        try {
            overflow();
        } catch (StackOverflowError e) {
            System.out.println("depth " + depth);
        }
    }

    /** 77 calls of a method of the JDK that nothing else uses. */
    static void jdk() {
        for (int i = 0; i < 77; i++) {
            new CRC32().reset();
            sink += java.sql.Date.valueOf("2000-01-02").getTime();
        }
    }

    public static final class Plugin {
        public static void work() {
        }

        public static void warm() {
            for (int i = 0; i < 20_000; i++) {
                work();
            }
        }
    }

    /** Defines Plugin without telling its name, and passes on only the names with a prefix. */
    private static final class Isolating extends ClassLoader {
        private final String prefix;

        Isolating(String prefix) {
            super(null);
            this.prefix = prefix;
        }

        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (!name.startsWith(prefix)) {
                throw new ClassNotFoundException(name);
            }
            return super.loadClass(name, resolve);
        }

        void runPlugin() throws ReflectiveOperationException, IOException {
            byte[] bytes = new byte[4096];
            try (InputStream in = TraceCalls.class.getResourceAsStream("TraceCalls$Plugin.class")) {
                defineClass(null, bytes, 0, in.read(bytes)).getMethod("work").invoke(null);
            }
        }
    }

    /** One call of Plugin.work in each of two loaders that do not see the class path. */
    static void loaders() throws Exception {
        new Isolating("java.").runPlugin();
        runInNewLoader("work");
    }

    private static void runInNewLoader(String method) throws Exception {
        URL[] path = {TraceCalls.class.getProtectionDomain().getCodeSource().getLocation()};
        try (URLClassLoader loader = new URLClassLoader(path, null)) {
            loader.loadClass("TraceCalls$Plugin").getMethod(method).invoke(null);
        }
    }

    /** Has methods compiled and then unloaded. */
    static void unload() throws Exception {
        for (int i = 0; i < 3; i++) {
            runInNewLoader("warm");
            Thread.sleep(50);
            System.gc();
        }
    }

    static void named() throws InterruptedException {
        Thread thread = new Thread("a thread with a long name");
        thread.start();
        thread.join();
    }

    static void sandbox() throws Exception {
        new Isolating("java.lang.").runPlugin();
    }

    static void hold() throws InterruptedException {
        ENTERED.countDown();
        RELEASED.await();
    }

    /** Leaves a thread inside hold until the step `release`. */
    static void block() throws InterruptedException {
        holder = new Thread(() -> {
            try {
                hold();
            } catch (InterruptedException e) {
                throw new AssertionError(e);
            }
        });
        holder.setDaemon(true);
        holder.start();
        ENTERED.await();
    }

    static void release() throws InterruptedException {
        RELEASED.countDown();
        holder.join();
    }

    /** Prints the line of an exception, which must not depend on tracing. */
    static void line() {
        try {
            flaky(0);
        } catch (IllegalStateException e) {
            System.out.println("thrown at " + e.getStackTrace()[0]);
        }
    }

    static native int codeSize();

    /** Prints whether the JVM holds the bytecode of tiny that javac made. */
    static void code() throws Exception {
        System.load(new File(TraceCalls.class.getResource("libtracecode.so").toURI()).getPath());
        System.out.println(codeSize() == 8 ? "original" : "rewritten");
    }

    static void collect() {
        for (int i = 0; i < 300_000; i++) {
            Object[] garbage = new Object[100];
            kept = garbage;
            if (i % 100_000 == 0) {
                System.gc();
            }
        }
    }

    static void halt() {
        Runtime.getRuntime().halt(7);
    }

    /** A trace would refuse TraceCalls if this loop were its own. */
    private static final class Background {
        static void loop() {
            long value = 0;
            while (true) {
                for (int call = 0; call < 100; call++) {
                    value = tiny(value);
                }
                LockSupport.parkNanos(100_000);
            }
        }
    }

    /** Calls tiny on other threads until the JVM exits. */
    static void background() {
        for (int i = 0; i < 2; i++) {
            Thread thread = new Thread(Background::loop);
            thread.setDaemon(true);
            thread.start();
        }
    }

    /** Prints the least CPU time that a call of tiny took, over several batches. */
    static void cost() {
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        long least = Long.MAX_VALUE;
        for (int batch = 0; batch < 20; batch++) {
            long start = clock.getCurrentThreadCpuTime();
            hot();
            least = Math.min(least, clock.getCurrentThreadCpuTime() - start);
        }
        System.out.println("nanoseconds " + least / 1e6);
    }
}
