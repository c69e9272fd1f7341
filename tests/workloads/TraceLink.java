import java.io.File;
import java.io.IOException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.net.URI;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Loads and links, and so verifies, every class in the given packages of a jar or a JDK module.
 * Prints each class that fails and the number of methods with code, and then waits for its input's
 * end.
 *
 * <p>Usage: TraceLink JAR|MODULE PACKAGE...
 */
public final class TraceLink {
    public static void main(String[] args) throws IOException {
        Path root = root(args[0]);
        int methods = 0;
        for (int i = 1; i < args.length; i++) {
            for (String name : classesIn(root, args[i])) {
                methods += link(name);
            }
        }
        System.out.println("methods " + methods);
        System.in.read();
    }

    private static Path root(String source) throws IOException {
        File runtime = new File(System.getProperty("java.home"), "lib/rt.jar");
        if (source.endsWith(".jar") || runtime.exists()) {
            Path jar = source.endsWith(".jar") ? Paths.get(source) : runtime.toPath();
            return FileSystems.newFileSystem(jar, (ClassLoader) null).getPath("/");
        }
        return FileSystems.getFileSystem(URI.create("jrt:/")).getPath("/modules", source);
    }

    private static List<String> classesIn(Path root, String name) throws IOException {
        try (Stream<Path> files = Files.walk(root.resolve(name.replace('.', '/')))) {
            return files.map(file -> root.relativize(file).toString())
                    .filter(file -> file.endsWith(".class"))
                    .map(file -> file.replace(".class", "").replace('/', '.'))
                    .sorted()
                    .collect(Collectors.toList());
        }
    }

    /** Asking for a class's members makes the JVM link it. */
    private static int link(String name) {
        try {
            Class<?> type = Class.forName(name, false, TraceLink.class.getClassLoader());
            int count = type.getDeclaredConstructors().length;
            for (Method method : type.getDeclaredMethods()) {
                count += Modifier.isAbstract(method.getModifiers()) || method.isBridge() ? 0 : 1;
            }
            return count;
        } catch (ClassNotFoundException | LinkageError e) {
            System.out.println(name + " " + e.getClass().getName());
            return 0;
        }
    }
}
