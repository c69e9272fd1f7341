/**
 * Calls sched_yield 300 times from one place and 100 times from another, so that every way of
 * recording that system call must give the same stacks.
 */
public final class Yields {
    public static void main(String[] args) {
        for (int i = 0; i < 100; i++) {
            often();
            seldom();
        }
    }

    private static void often() {
        for (int i = 0; i < 3; i++) {
            pause();
        }
    }

    private static void seldom() {
        pause();
    }

    private static void pause() {
        Thread.yield();
    }
}
