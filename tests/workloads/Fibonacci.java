/**
 * A fixed amount of work that is almost all calls and returns.
 *
 * <p>Usage: Fibonacci N
 */
public final class Fibonacci {
    public static void main(String[] args) {
        System.out.println(fibonacci(Integer.parseInt(args[0])));
    }

    private static long fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }
}
