import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;

/**
 * Spends MILLIS of CPU time in socket calls on loopback, and as much below about 400 KiB of stack.
 * Then it waits as long for a byte that never comes.
 *
 * <p>Usage: LargeFrames MILLIS
 */
public final class LargeFrames {
    private static final int DEPTH = 4200; // An interpreted frame has about 100 bytes.
    private static long millis;
    private static long sink;

    public static void main(String[] args) throws IOException {
        millis = Long.parseLong(args[0]);
        InetAddress loopback = InetAddress.getLoopbackAddress();
        try (ServerSocket server = new ServerSocket(0, 1, loopback);
                Socket near = new Socket(loopback, server.getLocalPort());
                Socket far = server.accept()) {
            near.setTcpNoDelay(true);
            exchange(near, far);
            descend(DEPTH);
            await(far);
        }
    }

    private static long cpuMillis() {
        return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() / 1_000_000;
    }

    private static void exchange(Socket near, Socket far) throws IOException {
        for (long end = cpuMillis() + millis; cpuMillis() < end;) {
            for (int i = 0; i < 100; i++) {
                near.getOutputStream().write(i);
                sink += far.getInputStream().read();
            }
        }
    }

    private static void descend(int depth) {
        if (depth > 0) {
            descend(depth - 1);
        } else {
            bottom();
        }
    }

    private static void bottom() {
        for (long end = cpuMillis() + millis; cpuMillis() < end;) {
            for (int i = 0; i < 100_000; i++) {
                sink = sink * 31 + i;
            }
        }
    }

    private static void await(Socket far) throws IOException {
        far.setSoTimeout((int) millis);
        try {
            sink += far.getInputStream().read();
        } catch (java.net.SocketTimeoutException e) {
            sink++;
        }
    }
}
