import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.locks.LockSupport;

/**
 * Idles until it is told what to do. Prints "ready", runs its arguments and then the lines of its
 * input as commands, and answers each with "done COMMAND". It exits when its input ends.
 */
public final class LiveService {
    private static final int PAGE = 4096;
    private static final String DISPATCHER = "dispatcher ";
    private static volatile long sink;
    private static volatile String phase;

    public static void main(String[] args) throws IOException, InterruptedException {
        start("a-thread-that-waits-for-ever", LiveService::waitForEver);
        System.out.println("ready");
        for (String command : args) {
            run(command);
        }
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (String command = input.readLine(); command != null; command = input.readLine()) {
            run(command);
        }
    }

    private static void run(String command) throws IOException, InterruptedException {
        if (command.startsWith(DISPATCHER)) {
            renameThreads("Signal ", command.substring(DISPATCHER.length()));
        }
        String[] words = command.split("=");
        int count = words.length > 1 ? Integer.parseInt(words[1]) : 0;
        switch (words[0]) {
            case "first":
            case "second":
                spin(words[0]);
                break;
            case "nap":
                nap(count);
                break;
            case "yield":
                giveWay(count);
                break;
            case "touch":
                touchPages(count);
                break;
            case "threads":
                for (int i = 0; i < count; i++) {
                    start("idle-" + i, LiveService::waitForEver);
                }
                break;
            case "churn":
                start("starter", LiveService::startThreadsForEver);
                break;
            case "unname":
                renameThreads("", "java"); // as in a build of JDK 8 that names none
                break;
            default:
                break;
        }
        System.out.println("done " + command);
    }

    private static Thread start(String name, Runnable task) {
        Thread thread = new Thread(task, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    /** Keeps one thread busy in the method of this name, until the next such command. */
    private static void spin(String name) {
        phase = name;
        start("a-spinning-thread-with-a-long-name", () -> {
            while (name.equals(phase)) {
                sink = name.equals("first") ? first(sink) : second(sink);
            }
        });
    }

    private static long first(long seed) {
        long x = seed + 1;
        for (int i = 0; i < 10_000; i++) {
            x = x * 6364136223846793005L + (x >>> 29);
        }
        return x;
    }

    private static long second(long seed) {
        long x = seed + 1;
        for (int i = 0; i < 10_000; i++) {
            x = x * 2862933555777941757L ^ (x >>> 31);
        }
        return x;
    }

    private static void nap(int millis) throws InterruptedException {
        long start = System.nanoTime();
        Thread.sleep(millis);
        long slept = System.nanoTime() - start;
        System.out.println("slept " + slept);
    }

    private static void giveWay(int times) {
        for (int i = 0; i < times; i++) {
            Thread.yield();
        }
    }

    /** A direct buffer is zeroed as it is made, which faults each of its pages in. */
    private static void touchPages(int pages) {
        sink = ByteBuffer.allocateDirect(pages * PAGE).capacity();
    }

    /** Changes the names by which Linux knows the threads. */
    private static void renameThreads(String prefix, String name) {
        for (File task : new File("/proc/self/task").listFiles()) {
            Path comm = task.toPath().resolve("comm");
            try {
                if (Files.readAllLines(comm).get(0).startsWith(prefix)) {
                    Files.write(comm, name.getBytes("UTF-8"));
                }
            } catch (IOException ended) {
                continue;
            }
        }
    }

    private static void startThreadsForEver() {
        while (true) {
            start("brief", () -> LockSupport.parkNanos(20_000_000L));
            LockSupport.parkNanos(1_000_000L);
        }
    }

    private static void waitForEver() {
        while (true) {
            LockSupport.park();
        }
    }
}
