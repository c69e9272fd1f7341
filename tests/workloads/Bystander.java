import java.io.IOException;

/**
 * Reads the clock in a loop, 60 calls deep or as many as its argument says, and adds up the short
 * gaps in which something else had its CPU. For each byte of input it prints that sum and its own
 * running time, in nanoseconds.
 */
public final class Bystander {
    private static final int DEPTH = 60;
    private static final long SHORTEST_GAP = 1_000;
    // A longer gap is another process's time slice.
    private static final long LONGEST_GAP = 200_000;
    private static volatile long lost;
    private static volatile long kept;

    public static void main(String[] args) throws IOException {
        int depth = args.length > 0 ? Integer.parseInt(args[0]) : DEPTH;
        Thread worker = new Thread(() -> {
            while (true) {
                descend(depth);
            }
        }, "bystander");
        worker.setDaemon(true);
        worker.start();
        System.out.println("ready");
        while (System.in.read() >= 0) {
            System.out.println(lost + " " + kept);
        }
    }

    private static void descend(int depth) {
        if (depth > 0) {
            descend(depth - 1);
            return;
        }
        long gaps = 0;
        long running = 0;
        long last = System.nanoTime();
        for (int i = 0; i < 10_000; i++) {
            long now = System.nanoTime();
            if (now - last < SHORTEST_GAP) {
                running += now - last;
            } else if (now - last < LONGEST_GAP) {
                gaps += now - last;
            }
            last = now;
        }
        lost += gaps;
        kept += running;
    }
}
