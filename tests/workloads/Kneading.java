import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.function.LongUnaryOperator;

/**
 * Spends its time in one line of Kneading.press, which is inlined through fold into knead.
 *
 * <p>Usage: Kneading MILLIS. With -Xbatch, all is compiled when it prints "ready". By then it has
 * also run a method whose name holds a line break, a terminal escape and an emoji.
 */
public final class Kneading {
    private static final int WARM_UP = 20_000;
    private static volatile long sink;

    public static void main(String[] args) throws Exception {
        LongUnaryOperator odd = new Loader().loadOddCopy();
        for (int i = 0; i < WARM_UP; i++) {
            sink = knead(odd.applyAsLong(i), 8);
        }
        System.out.println("ready");
        long end = System.nanoTime() + Long.parseLong(args[0]) * 1_000_000L;
        while (System.nanoTime() - end < 0) {
            sink = knead(sink, 50_000);
        }
    }

    private static long knead(long dough, int rounds) {
        long x = dough;
        for (int i = 0; i < rounds; i++) {
            x = fold(x); // the call
        }
        return x;
    }

    private static long fold(long x) {
        return press(x);
    }

    private static long press(long x) {
        return Long.MAX_VALUE / (x | 1) / (x | 3) / (x | 5) + x; // the hot line
    }

    public static final class Odd implements LongUnaryOperator {
        @Override
        public long applyAsLong(long x) {
            return seventeenByteName(x);
        }

        private static long seventeenByteName(long x) {
            return x + 1;
        }
    }

    private static final class Loader extends ClassLoader {
        // The JVM allows these characters in a name, although Java does not.
        LongUnaryOperator loadOddCopy() throws IOException, ReflectiveOperationException {
            ByteArrayOutputStream out = new ByteArrayOutputStream();
            try (InputStream in = Kneading.class.getResourceAsStream("Kneading$Odd.class")) {
                for (int next = in.read(); next >= 0; next = in.read()) {
                    out.write(next);
                }
            }
            String odd = "odd\n10 1 x\033\355\240\275\355\270\200";
            String renamed = out.toString("ISO-8859-1").replace("seventeenByteName", odd);
            byte[] bytes = renamed.getBytes("ISO-8859-1");
            Class<?> copy = defineClass(null, bytes, 0, bytes.length);
            return (LongUnaryOperator) copy.getDeclaredConstructor().newInstance();
        }
    }
}
