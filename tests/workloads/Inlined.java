import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Three programs on which HotSpot's inline records mislead, and an endless loop. The argument
 * chooses one. It prints a line before each round, and ends when it has input.
 */
public final class Inlined {
    private static volatile long sink;

    /** Nearly all time is in burn, two thirds of it under price. C2 gives its loops book's line. */
    static final class Mix {
        private static final ReentrantLock LOCK = new ReentrantLock();
        private static final Map<Integer, String> BOOK = new HashMap<>();

        static long burn(int n) {
            long x = sink | 1;
            for (int i = 0; i < n; i++) {
                x ^= x << 13;
                x ^= x >>> 7;
                x ^= x << 17;
            }
            return x;
        }

        static void price() {
            sink = burn(6000);
        }

        static void check() {
            sink = burn(3000);
        }

        static void book(int i) {
            LOCK.lock();
            try {
                BOOK.put(i & 255, "v");
            } finally {
                LOCK.unlock();
            }
        }

        static void handle(int i) {
            check();
            book(i);
            price();
            book(i + 1);
        }

        static void round() {
            for (int i = 0; i < 2000; i++) {
                handle(i);
            }
        }
    }

    /** Most time is in heavy, and the next safepoint is light's. Do not inline note or step. */
    static final class Two {
        static long heavy(long x, long d) {
            return x / d + x % (d + 4) + x / (d + 9) + 0x5432101234567L;
        }

        static long note(long x) {
            return x + 1;
        }

        static long light(long x) {
            return note(x) & Long.MAX_VALUE;
        }

        static long step(long x, long d) {
            return light(heavy(x, d));
        }

        static void round() {
            long x = 5;
            long d = 3 + (sink & 7);
            for (int i = 0; i < 1000000; i++) {
                x = step(x, d);
            }
            sink += x;
        }
    }

    /** Only copy calls a stub, and that call is no safepoint. */
    static final class Stub {
        private static final long[] FROM = new long[40000];
        private static final long[] TO = new long[40000];
        private static int size = 30000;

        static void innocent() {
            long x = sink | 1;
            for (int i = 0; i < 200; i++) {
                x = x * 31 ^ x >>> 7;
            }
            sink = x;
        }

        static void copy() {
            System.arraycopy(FROM, 0, TO, 1, size);
        }

        static void after() {
            sink = System.identityHashCode(new Object());
        }

        static void work() {
            innocent();
            copy();
            after();
        }

        static void round() {
            for (int i = 0; i < 4000; i++) {
                work();
            }
        }
    }

    private Inlined() {}

    /** One call does all the work, in a loop of its own. */
    private static void spin() throws java.io.IOException {
        long x = 1;
        for (int round = 0; System.in.available() == 0; round++) {
            System.out.println("round " + round);
            for (long i = 0; i < 10000000; i++) {
                x = x * 31 ^ x >>> 7;
            }
        }
        sink = x;
    }

    public static void main(String[] args) throws java.io.IOException {
        if (args[0].equals("loop")) {
            spin();
        }
        for (int round = 0; System.in.available() == 0; round++) {
            System.out.println("round " + round);
            if (args[0].equals("mix")) {
                Mix.round();
            } else if (args[0].equals("two")) {
                Two.round();
            } else {
                Stub.round();
            }
        }
    }
}
