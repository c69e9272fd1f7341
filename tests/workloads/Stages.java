import java.util.SplittableRandom;

/**
 * A fixed job in four equal stages, of which Stages.price can be made slower.
 *
 * <p>Usage: Stages ROUNDS [PERCENT-SLOWER]
 */
public final class Stages {
    // About 0.2 ms. Samples at 10 kHz then count a stage's length to within one at each call.
    private static final int STEPS = 150_000;

    private static volatile long sink;

    public static void main(String[] args) {
        int rounds = Integer.parseInt(args[0]);
        int slower = args.length > 1 ? Integer.parseInt(args[1]) : 0;
        // Rounds of one length could keep in step with the sampling timer.
        SplittableRandom random = new SplittableRandom(1);
        for (int round = 0; round < rounds; round++) {
            int steps = STEPS / 2 + random.nextInt(STEPS);
            serve(steps, steps + steps * slower / 100);
        }
    }

    private static void serve(int steps, int priceSteps) {
        sink = store(render(price(parse(sink, steps), priceSteps), steps), steps);
    }

    private static long parse(long seed, int steps) {
        long x = seed;
        for (int i = 0; i < steps; i++) {
            x = x * x + (x >>> 29) + 1;
        }
        return x;
    }

    private static long price(long seed, int steps) {
        long x = seed;
        for (int i = 0; i < steps; i++) {
            x = x * x + (x >>> 29) + 2;
        }
        return x;
    }

    private static long render(long seed, int steps) {
        long x = seed;
        for (int i = 0; i < steps; i++) {
            x = x * x + (x >>> 29) + 3;
        }
        return x;
    }

    private static long store(long seed, int steps) {
        long x = seed;
        for (int i = 0; i < steps; i++) {
            x = x * x + (x >>> 29) + 4;
        }
        return x;
    }
}
