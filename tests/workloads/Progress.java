import java.io.IOException;
import java.util.concurrent.atomic.LongAdder;

/** Counts a workload's work, for benchmarks. Each byte of input is answered with the count. */
final class Progress {
    static final LongAdder DONE = new LongAdder();

    private Progress() {}

    static void serve() {
        Thread thread = new Thread(Progress::answer, "progress");
        thread.setDaemon(true);
        thread.start();
    }

    private static void answer() {
        try {
            while (System.in.read() >= 0) {
                System.out.println(DONE.sum());
            }
        } catch (IOException e) {
            throw new IllegalStateException(e);
        }
    }
}
