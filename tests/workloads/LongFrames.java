import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.locks.LockSupport;

/**
 * Keeps a thread in a loop of the class that its argument names, and prints "ready". Each class has
 * a method `rare` to trace. For each line of its input it prints "changes N", the times that the
 * class has been retransformed, and "turn N", the CPU nanoseconds of Endless's quickest turn since.
 */
public final class LongFrames {
    private static final CountDownLatch WARM = new CountDownLatch(50);
    private static volatile long sink;
    private static volatile long quickest = Long.MAX_VALUE;
    private static volatile boolean stopped;

    private static native int changesOf(Class<?> type);

    public static void main(String[] args) throws Exception {
        System.load(new File(LongFrames.class.getResource("libtracecode.so").toURI()).getPath());
        Class<?> type = start(args[0]);
        WARM.await();
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            System.out.println("changes " + changesOf(type) + " turn " + quickest + " " + line);
            quickest = Long.MAX_VALUE;
        }
        System.exit(0);
    }

    private static Class<?> start(String scene) throws ReflectiveOperationException {
        switch (scene) {
            case "Endless":
                new Thread(Endless::loop).start();
                return Endless.class;
            case "Pooled":
                Executors.newSingleThreadExecutor().execute(Pooled::loop);
                return Pooled.class;
            case "Virtual":
                Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
                Class<?> kind = Class.forName("java.lang.Thread$Builder");
                ((ThreadFactory) kind.getMethod("factory").invoke(builder))
                        .newThread(Pooled::loop).start();
                return Pooled.class;
            case "Paced":
                new Thread(Paced::loop).start();
                return Paced.class;
            default:
                new Thread(LongFrames::callWithoutRest).start();
                return Busy.class;
        }
    }

    private static void rest() {
        WARM.countDown();
        LockSupport.parkNanos(2_000_000);
    }

    private static void callWithoutRest() {
        while (!stopped) {
            Busy.loop();
            WARM.countDown();
        }
    }

    /** Does its own work, and cannot return. */
    static final class Endless {
        static void rare() {
            sink++;
        }

        static void loop() {
            ThreadMXBean clock = ManagementFactory.getThreadMXBean();
            int[] data = new int[100_000];
            while (true) {
                long before = clock.getCurrentThreadCpuTime();
                long sum = 0;
                for (int i = 0; i < data.length; i++) {
                    data[i] += i;
                    sum += data[i];
                }
                sink = sum;
                quickest = Math.min(quickest, clock.getCurrentThreadCpuTime() - before);
                rare();
                rest();
            }
        }
    }

    /** Does its own work, as a task that could return, called from a loop. */
    static final class Pooled {
        static void rare() {
            sink++;
        }

        static void loop() {
            while (!stopped) {
                long x = sink;
                for (int i = 0; i < 20_000; i++) {
                    x = x * 31 + (x >>> 3);
                }
                sink = x;
                rare();
                rest();
            }
        }
    }

    /** Leaves the work to its callees. */
    static final class Paced {
        static void rare() {
            sink++;
        }

        static void loop() {
            while (true) {
                rare();
                rest();
            }
        }
    }

    /** Is on the stack nearly always, but each call ends soon. */
    static final class Busy {
        static void rare() {
            sink++;
        }

        static void loop() {
            long x = sink;
            for (long i = 0; i < 2_000_000; i++) {
                x = x * 31 + (x >>> 3);
            }
            sink = x;
            rare();
        }
    }
}
