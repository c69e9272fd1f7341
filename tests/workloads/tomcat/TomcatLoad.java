import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.PrintWriter;
import java.io.UncheckedIOException;
import java.net.URI;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

/**
 * Embedded Tomcat on a free loopback port, with four clients in the same JVM.
 *
 * <p>Usage: TomcatLoad MILLIS
 */
public final class TomcatLoad {
    public static void main(String[] args) throws Exception {
        Logger.getLogger("").setLevel(Level.SEVERE);
        Path base = Files.createTempDirectory("tomcat-load");
        Tomcat tomcat = start(base);
        int port = tomcat.getConnector().getLocalPort();
        URL url = URI.create("http://127.0.0.1:" + port + "/?rows=50").toURL();
        System.out.println("ready");

        long end = System.nanoTime() + Long.parseLong(args[0]) * 1_000_000L;
        Thread[] clients = new Thread[4];
        for (int i = 0; i < clients.length; i++) {
            clients[i] = new Thread(() -> request(url, end), "client-" + i);
            clients[i].start();
        }
        for (Thread client : clients) {
            client.join();
        }
        tomcat.stop();
        tomcat.destroy();
        Files.walk(base).sorted(Comparator.reverseOrder()).map(Path::toFile).forEach(File::delete);
    }

    private static Tomcat start(Path base) throws Exception {
        Tomcat tomcat = new Tomcat();
        tomcat.setBaseDir(base.toString());
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        Context context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "table", new TableServlet());
        context.addServletMappingDecoded("/", "table");
        tomcat.start();
        return tomcat;
    }

    private static void request(URL url, long end) {
        while (System.nanoTime() - end < 0) {
            try (InputStream body = url.openStream()) {
                body.readAllBytes();
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }

    private static final class TableServlet extends HttpServlet {
        @Override
        protected void doGet(HttpServletRequest request, HttpServletResponse response)
                throws IOException {
            response.setContentType("text/html");
            PrintWriter out = response.getWriter();
            for (int row = Integer.parseInt(request.getParameter("rows")); row > 0; row--) {
                out.printf("<tr><td>%d<td>%.2f%n", row, Math.sqrt(row));
            }
        }
    }
}
