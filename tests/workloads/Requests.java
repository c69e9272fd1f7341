import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/**
 * A service in which one request in a hundred takes over 150 ms, and the others about 1 ms.
 *
 * <p>Usage: Requests platform|virtual [SCENE...]. Without scenes it prints "ready" and takes them
 * from its input, and answers each with "done SCENE". A scene is 300 requests, and names the cause
 * of the slow ones: `compute`, `sleep` or `allocate`. After `hang`, one request never ends.
 */
public final class Requests {
    private static final long SLOW_MILLIS = 150;
    private static volatile long sink;
    private static volatile Object kept;

    public static void main(String[] args) throws Exception {
        ExecutorService pool = args[0].equals("platform") ? Executors.newFixedThreadPool(2)
                : (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor")
                        .invoke(null);
        for (int i = 1; i < args.length; i++) {
            play(pool, args[i]);
        }
        if (args.length == 1) {
            System.out.println("ready " + Handler.class.getName());
            BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
            for (String scene = input.readLine(); scene != null; scene = input.readLine()) {
                play(pool, scene);
                System.out.println("done " + scene);
            }
        }
        System.exit(0);
    }

    private static void play(ExecutorService pool, String scene) throws Exception {
        if (scene.equals("hang")) {
            pool.submit(() -> Handler.handle(scene));
            Thread.sleep(3 * SLOW_MILLIS);
            return;
        }
        for (int i = 0; i < 300; i += 2) {
            String cause = i % 100 == 50 ? scene : "";
            List<Future<?>> pair = new ArrayList<>();
            pair.add(pool.submit(() -> Handler.handle(cause)));
            pair.add(pool.submit(() -> Handler.handle("")));
            for (Future<?> request : pair) {
                request.get();
            }
        }
        pool.submit(Requests::housekeeping).get();
    }

    /** As slow as a slow request, but none. */
    private static void housekeeping() {
        work(50);
    }

    private static void work(int units) {
        for (int unit = 0; unit < units; unit++) {
            long x = sink;
            for (int i = 0; i < 400_000; i++) {
                x = x * 31 + (x >>> 3);
            }
            sink = x;
        }
    }

    private static void allocate(int blocks) {
        for (int i = 0; i < blocks; i++) {
            kept = new byte[4096];
        }
    }

    static final class Handler {
        static Void handle(String cause) throws InterruptedException {
            routine();
            if (!cause.isEmpty()) {
                planted(cause);
            }
            return null;
        }

        private static void routine() {
            work(1);
            allocate(250);
        }

        private static void planted(String cause) throws InterruptedException {
            long end = System.nanoTime() + SLOW_MILLIS * 1_000_000;
            if (cause.equals("compute")) {
                work(100);
            } else if (cause.equals("allocate")) {
                allocate(20_000);
            } else {
                Thread.sleep(cause.equals("hang") ? Long.MAX_VALUE : 4 * SLOW_MILLIS);
            }
            Thread.sleep(Math.max(0, (end - System.nanoTime()) / 1_000_000 + 1));
        }
    }
}
