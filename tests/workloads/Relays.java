/**
 * Calls four tiny leaves, each through a relay of its own. Two relays have a call site each, and
 * the other two share one.
 *
 * <p>Usage: Relays MILLIS
 */
public final class Relays {
    private static volatile long sink;

    private interface Relay {
        long pass(long x);
    }

    private static final class First {
        static long pass(long x) {
            return leaf(x) + 1;
        }

        static long leaf(long x) {
            return x * 3;
        }
    }

    private static final class Second {
        static long pass(long x) {
            return leaf(x) + 2;
        }

        static long leaf(long x) {
            return x * 5;
        }
    }

    private static final class Third implements Relay {
        public long pass(long x) {
            return leaf(x) + 3;
        }

        static long leaf(long x) {
            return x * 7;
        }
    }

    private static final class Fourth implements Relay {
        public long pass(long x) {
            return leaf(x) + 4;
        }

        static long leaf(long x) {
            return x * 9;
        }
    }

    public static void main(String[] args) {
        Relay[] shared = {new Third(), new Fourth(), new Third()};
        long end = System.nanoTime() + Long.parseLong(args[0]) * 1_000_000L;
        for (int i = 0; i < 100_000 || System.nanoTime() - end < 0; i++) {
            sink = rounds(sink, shared);
        }
    }

    private static long rounds(long seed, Relay[] shared) {
        long x = seed;
        for (int i = 0; i < 30; i++) {
            x = round(x, shared);
        }
        return x;
    }

    private static long round(long seed, Relay[] shared) {
        long x = seed;
        for (int i = 0; i < 30; i++) {
            x = shared[i % shared.length].pass(Second.pass(First.pass(x)));
        }
        return x;
    }
}
