/**
 * Spends its time on one line of a method that is inlined, on a thread that renames itself.
 *
 * <p>Usage: HotLine CALLS. It prints "ready", and with 0 calls runs until it is killed.
 */
public final class HotLine {
    private static volatile long sink;
    private static volatile long divisor = 7;

    public static void main(String[] args) throws InterruptedException {
        long calls = Long.parseLong(args[0]);
        Thread thread = new Thread(() -> run(calls), "the name that the thread starts with");
        thread.start();
        thread.join();
    }

    private static void run(long calls) {
        Thread.currentThread().setName("the name that the thread takes \uD83D\uDD25");
        System.out.println("ready");
        for (long i = 0; calls == 0 || i < calls; i++) {
            sink = outer(sink, divisor);
        }
    }

    private static long outer(long seed, long d) {
        long x = seed;
        for (int i = 0; i < 100; i++) {
            x = inner(x + i, d);
        }
        return x;
    }

    private static long inner(long seed, long d) {
        long x = seed | Long.MIN_VALUE >>> 1;
        return x / d / d / d / d / d / d; // HOT
    }
}
