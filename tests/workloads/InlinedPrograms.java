import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;

/**
 * Writes a program whose cost by method is known by construction. Arguments: a seed, and the path
 * for Program.java.
 *
 * <p>The program has one case for each kind of work. A case is a method {@code entryN} into which
 * everything else is inlined: the method that does the work, at one to three sites, and around it
 * light methods that together cost a hundredth as much. A name tells a method's share of its case:
 * {@code heavy3_counted_75} takes 75% of {@code entry3}, and a twin with the same body the rest.
 *
 * <p>Its class Driver warms up, and then prints a line before each round, in which every case runs
 * for 5 ms of CPU time. It ends when it has input.
 */
public final class InlinedPrograms {
    private static final String[] KINDS = {
        "counted", "uncounted", "nested", "reduction", "vector", "chase", "branchy", "helper",
        "straight", "division", "choices", "copy", "math", "string", "monitor", "lock",
    };
    /** These cost under a microsecond, so only the cheapest neighbours are light beside them. */
    private static final List<String> LOOPLESS = Arrays.asList("straight", "division", "choices");

    private static final String[] CHEAP = {
        "return x + 1;",
        "return x & Long.MAX_VALUE;",
        "plain = x; return x;",
        "return x + small;",
        "return small > 5 ? 0 : x;",
        "ints[small] = (int) x; return x;",
        "opaque(); return x;",
    };
    private static final String[] LIGHT = {
        "shared = x; return x;",
        "for (int i = 0; i < small; i++) { x = x * 31 + i; } return x;",
        "int i = small; while (i != 0) { x += ints[i]; i >>= 1; } return x;",
        "LOCK.lock(); try { plain++; } finally { LOCK.unlock(); } return x;",
        "synchronized (MONITOR) { plain++; } return x;",
        "MAP.put((int) x & 63, TEXT); return x;",
        "kept = new long[small]; return x;",
        "return x + TEXT.charAt(small);",
    };

    private final Random random;
    private final StringBuilder out = new StringBuilder();
    private int helpers;

    private InlinedPrograms(long seed) {
        random = new Random(seed * 0x9e3779b97f4a7c15L);
    }

    private int between(int low, int high) {
        return low + random.nextInt(high - low + 1);
    }

    private String pick(String... choices) {
        return choices[random.nextInt(choices.length)];
    }

    private String stir() {
        return pick(
                "x ^= x << " + between(9, 21) + "; x ^= x >>> " + between(5, 11) + "; ",
                "x = x * " + (random.nextLong() | 1) + "L ^ x >>> " + between(17, 33) + "; ",
                "x += Long.rotateLeft(x, " + between(3, 29) + ") * 0x9e3779b1L; ");
    }

    private String multiplications(int count) {
        StringBuilder steps = new StringBuilder();
        for (int i = 0; i < count; i++) {
            steps.append("x = x * ").append(random.nextLong() | 1).append("L ^ x >>> 29; ");
        }
        return steps.toString();
    }

    private static String loop(String times, String body) {
        return "for (int i = 0; i < " + times + "; i++) { " + body + "} ";
    }

    /** Statements that change x. With a loop they take about n nanoseconds or more. */
    private String work(String kind) {
        switch (kind) {
            case "counted":
                return loop("n", stir() + pick("", stir()));
            case "uncounted":
                return pick(
                        "for (long i = 0; i < n; i++) { " + stir() + "} ",
                        "for (int i = n; i > 0; i -= small - 1) { " + stir() + "} ");
            case "nested":
                return "for (int j = 0; j < n / 100; j++) { " + loop("small * 50", stir()) + "} ";
            case "reduction":
                return "int s = 0; "
                        + loop("n * 4", pick("s += ints[i] * 7; ", "s ^= ints[i] * i; "))
                        + "x += s; ";
            case "vector":
                return "int k = (int) x; "
                        + loop("n * 8", pick("more[i] = ints[i] * k + 3; ",
                                "more[i] += ints[i] ^ k; "));
            case "chase":
                return "int at = (int) x & 1023; " + loop("n", "at = ring[at]; ") + "x += at; ";
            case "branchy":
                return loop("n / 2", "if ((x & 48) == 0) { " + stir() + "} else { x += i; } "
                        + multiplications(1));
            case "straight":
            case "helper":
                return multiplications(between(30, 40));
            case "division":
                StringBuilder steps = new StringBuilder();
                for (int i = between(12, 18); i > 0; i--) {
                    steps.append("x = x ").append(pick("/", "%")).append(" (small + ")
                            .append(between(2, 90)).append(") + 0x5432101234567L; ");
                }
                return steps.toString();
            case "choices":
                return multiplications(10) + "if ((flip++ & 1) == 0) { " + multiplications(18)
                        + "} else { " + multiplications(18) + "plain = x; } " + multiplications(5);
            case "copy":
                return pick("System.arraycopy(ints, 0, more, 1, n * 16); ",
                        "Arrays.fill(more, 0, n * 16, (int) x); ");
            case "math":
                return "double d = x & 7; "
                        + loop("n / 16", "d = Math." + pick("log", "sin", "sqrt") + "(d + 2); ")
                        + "x += (long) d; ";
            case "string":
                return loop("n / 500", pick("x += TEXT.indexOf(\"zz\", i); ",
                        "x += TEXT.compareTo(OTHERS[i & 1]); "));
            case "monitor":
                return loop("n / 8", "synchronized (MONITORS[i & 1]) { plain += x; } ");
            default:
                return loop("n / 8", pick(
                        "LOCK.lock(); try { x += i; } finally { LOCK.unlock(); } ",
                        "x += COUNT.incrementAndGet(); "));
        }
    }

    private String define(String name, String body) {
        out.append("    static long ").append(name).append("(long x, int n) { ").append(body)
                .append(" }\n");
        return name;
    }

    private String lightCalls(boolean cheap, int most) {
        StringBuilder calls = new StringBuilder();
        for (int i = random.nextInt(most + 1); i > 0; i--) {
            String body = cheap || random.nextBoolean() ? pick(CHEAP) : pick(LIGHT);
            calls.append("x = ").append(define("light" + helpers++, body)).append("(x, n); ");
        }
        return calls.toString();
    }

    /** Reaches `method` through up to two others. */
    private String wrap(String method, boolean cheap) {
        String outer = method;
        for (int depth = random.nextInt(3); depth > 0; depth--) {
            outer = define("via" + helpers++, lightCalls(cheap, 1) + "x = " + outer + "(x, n); "
                    + lightCalls(cheap, 1) + "return x;");
        }
        return outer;
    }

    private void addCase(int number, String kind) {
        boolean cheap = LOOPLESS.contains(kind);
        int sites = between(cheap ? 2 : 1, 3);
        int[] sizes = new int[sites];
        for (int i = 0; i < sites; i++) {
            sizes[i] = cheap ? 1 : between(2, 4);
        }
        boolean twins = sites > 1 && random.nextInt(3) == 0;
        int twinShare = twins ? Math.round(100f * sizes[0] / Arrays.stream(sizes).sum()) : 0;
        String body = work(kind) + "return x;";
        String prefix = "heavy" + number + "_" + kind + "_";
        String heavy = define(prefix + (100 - twinShare), body);
        String twin = twins ? define(prefix + twinShare + "_twin", body) : heavy;
        StringBuilder calls = new StringBuilder(lightCalls(cheap, 2));
        for (int i = 0; i < sites; i++) {
            String callee = i == 0 ? twin : heavy;
            if (kind.equals("helper")) {
                callee = define("repeat" + helpers++,
                        loop("n / 32", "x = " + callee + "(x, n); ") + "return x;");
            }
            calls.append("x = ").append(wrap(callee, cheap)).append("(x, n * ").append(sizes[i])
                    .append("); ").append(lightCalls(cheap, 2));
        }
        String all = calls.toString();
        if (!cheap && random.nextInt(3) == 0) {
            all = "for (int round = 1; round < small; round++) { " + all + "} ";
        }
        define("entry" + number, all + "return x;");
    }

    private String program() {
        out.append(String.join("\n",
                "import java.util.*;",
                "import java.util.concurrent.atomic.AtomicLong;",
                "import java.util.concurrent.locks.ReentrantLock;",
                "public class Program {",
                "    static final ReentrantLock LOCK = new ReentrantLock();",
                "    static final AtomicLong COUNT = new AtomicLong();",
                "    static final Object MONITOR = new Object();",
                "    static final Object[] MONITORS = {new Object(), new Object()};",
                "    static final Map<Integer, String> MAP = new HashMap<>();",
                "    static final String TEXT = new String(new char[16000]).replace('\\0', 'a');",
                "    static final String[] OTHERS = {TEXT + 'b', TEXT + 'c'};",
                "    static int[] ints = new int[200000], more = new int[200000];",
                "    static int[] ring = new int[1024];",
                "    static int small = 2, size = 2500, flip;",
                "    static long plain;",
                "    static volatile long shared;",
                "    static Object kept;",
                "    static void opaque() {}",
                ""));
        List<String> kinds = new ArrayList<>(Arrays.asList(KINDS));
        Collections.shuffle(kinds, random);
        StringBuilder dispatch = new StringBuilder();
        for (int i = 0; i < kinds.size(); i++) {
            addCase(i, kinds.get(i));
            dispatch.append("            case ").append(i).append(": ")
                    .append(loop(LOOPLESS.contains(kinds.get(i)) ? "2000" : "20",
                            "x = entry" + i + "(x | 1, size); "))
                    .append("break;\n");
        }
        return out + String.join("\n",
                "    static long drive(int which, long x) {",
                "        switch (which) {",
                dispatch + "        }",
                "        return x;",
                "    }",
                "}",
                "class Driver {",
                "    public static void main(String[] args) throws Exception {",
                "        java.lang.management.ThreadMXBean clock =",
                "                java.lang.management.ManagementFactory.getThreadMXBean();",
                "        for (int i = 0; i < 1024; i++) { Program.ring[i] = (i * 5 + 1) & 1023; }",
                "        long x = 1;",
                "        for (int i = 0; i < " + kinds.size() + " * 16; i++) {",
                "            x = Program.drive(i % " + kinds.size() + ", x);",
                "        }",
                "        for (int round = 0; System.in.available() == 0; round++) {",
                "            System.out.println(\"round \" + round);",
                "            for (int which = 0; which < " + kinds.size() + "; which++) {",
                "                long end = clock.getCurrentThreadCpuTime() + 5000000;",
                "                do { x = Program.drive(which, x); }",
                "                while (clock.getCurrentThreadCpuTime() < end);",
                "            }",
                "        }",
                "        Program.plain = x;",
                "    }",
                "}",
                "");
    }

    public static void main(String[] args) throws java.io.IOException {
        String source = new InlinedPrograms(Long.parseLong(args[0])).program();
        Files.write(Paths.get(args[1]), source.getBytes(StandardCharsets.UTF_8));
    }
}
