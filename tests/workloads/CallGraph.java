import java.util.Random;
import java.util.zip.Deflater;

/**
 * Runs a small, known call graph that is hard to unwind, and needs no JVM flag for it. Prints
 * "ready" once it is warm.
 *
 * <p>Usage: CallGraph MILLIS
 */
public final class CallGraph {
    private static final int DEPTH = 200;
    private static final Shape[] SHAPES = {new Dot(), new Line(), new Square(), new Cube()};
    private static final byte[] TEXT = new byte[1 << 14];
    private static final byte[] PACKED = new byte[1 << 15];
    private static final Deflater DEFLATER = new Deflater();
    private static long sink;

    private interface Shape {
        long size(long side);
    }

    private static final class Dot implements Shape {
        public long size(long side) {
            return 1;
        }
    }

    private static final class Line implements Shape {
        public long size(long side) {
            return side;
        }
    }

    private static final class Square implements Shape {
        public long size(long side) {
            return side * side;
        }
    }

    private static final class Cube implements Shape {
        public long size(long side) {
            return side * side * side;
        }
    }

    public static void main(String[] args) {
        Random random = new Random(1);
        for (int i = 0; i < TEXT.length; i++) {
            TEXT[i] = (byte) random.nextInt(16);
        }
        for (int i = 0; i < 100; i++) {
            round();
        }
        System.out.println("ready");
        long end = System.nanoTime() + Long.parseLong(args[0]) * 1_000_000L;
        while (System.nanoTime() - end < 0) {
            round();
        }
    }

    private static void round() {
        sink += interpreted(sink);
        sink += megamorphic();
        for (int i = 0; i < 40; i++) {
            sink += recurse(DEPTH);
        }
        sink += compress();
    }

    // HotSpot compiles no method of more than 8,000 bytes, and javac copies a finally block to
    // every exit of its try block.
    private static long interpreted(long seed) {
        long x = seed;
        for (int i = 0; i < 20_000; i++) {
            x += callee(x);
        }
        try {
            if (x == 1) {
                return 1;
            } else if (x == 2) {
                return 2;
            } else if (x == 3) {
                return 3;
            } else if (x == 4) {
                return 4;
            }
        } finally {
            try {
                if (x == 5) {
                    return 5;
                } else if (x == 6) {
                    return 6;
                } else if (x == 7) {
                    return 7;
                } else if (x == 8) {
                    return 8;
                }
            } finally {
                try {
                    if (x == 9) {
                        return 9;
                    } else if (x == 10) {
                        return 10;
                    } else if (x == 11) {
                        return 11;
                    } else if (x == 12) {
                        return 12;
                    }
                } finally {
                    x = x * x + x * 3 + x * 5 + x * 7 + x * 11 + x * 13 + x * 17 + x * 19;
                }
            }
        }
        return x;
    }

    private static long callee(long x) {
        return x % 1_000_003 * x % 1_000_033 * x % 1_000_037 + 1;
    }

    private static long megamorphic() {
        long total = 0;
        for (int i = 0; i < 200_000; i++) {
            total += SHAPES[i & 3].size(i);
        }
        return total;
    }

    private static long recurse(int depth) {
        return 1 + (depth > 1 ? recurse(depth - 1) : bottom());
    }

    // A loop over a long keeps its safepoint. Without one, code that was compiled before an attach
    // has no trace of this method once it is inlined.
    private static long bottom() {
        long x = sink;
        for (long i = 0; i < 10_000; i++) {
            x = x * 6364136223846793005L + (x >>> 29);
        }
        return x;
    }

    private static int compress() {
        DEFLATER.reset();
        DEFLATER.setInput(TEXT);
        DEFLATER.finish();
        return DEFLATER.deflate(PACKED);
    }
}
