import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.zip.GZIPOutputStream;

/**
 * A small shop whose profile has something of everything: compiled and inlined Java, zlib, the
 * garbage collector, system calls, and a thread that waits.
 *
 * <p>Usage: java -jar demo.jar [SECONDS]
 */
public final class Shop {
    private static final String[] WORDS = {
        "red", "green", "steel", "oak", "garden", "kitchen", "lamp", "chair", "kettle", "clock",
    };

    private final Random random = new Random(1);
    private final List<Product> catalog = new ArrayList<>();
    private final BlockingQueue<String> receipts = new ArrayBlockingQueue<>(100);

    private Shop() {
        for (int id = 0; id < 1000; id++) {
            String name = word() + " " + word() + " " + word();
            catalog.add(new Product(name, 100 + random.nextInt(20_000)));
        }
    }

    public static void main(String[] args) throws InterruptedException {
        double seconds = args.length > 0 ? Double.parseDouble(args[0]) : 2;
        Shop shop = new Shop();
        Thread archiver = new Thread(shop::archiveReceipts, "receipt-archiver");
        archiver.start();
        System.out.println("The shop is open.");
        long end = System.nanoTime() + (long) (seconds * 1e9);
        int customers = 0;
        for (; System.nanoTime() - end < 0; customers++) {
            shop.serveCustomer();
        }
        shop.receipts.put("");
        archiver.join();
        System.out.println("Served " + customers + " customers.");
    }

    private void serveCustomer() throws InterruptedException {
        List<Product> cart = search(word() + " (lamp|chair|kettle)");
        cart.addAll(recommend(catalog.get(random.nextInt(catalog.size()))));
        receipts.put(checkout(cart));
    }

    private List<Product> search(String query) {
        Pattern pattern = Pattern.compile(query);
        return catalog.stream()
                .filter(product -> pattern.matcher(product.name).find())
                .sorted(Comparator.comparingInt(product -> product.cents))
                .collect(Collectors.toCollection(ArrayList::new));
    }

    private List<Product> recommend(Product viewed) {
        Map<Integer, Product> byDistance = new TreeMap<>();
        for (Product other : catalog.subList(0, 150)) {
            byDistance.put(editDistance(viewed.name, other.name), other);
        }
        return new ArrayList<>(byDistance.values()).subList(0, 3);
    }

    private static int editDistance(String a, String b) {
        int[] previous = IntStream.rangeClosed(0, b.length()).toArray();
        for (int i = 1; i <= a.length(); i++) {
            int[] row = new int[previous.length];
            row[0] = i;
            for (int j = 1; j < row.length; j++) {
                int replace = previous[j - 1] + (a.charAt(i - 1) == b.charAt(j - 1) ? 0 : 1);
                row[j] = Math.min(replace, Math.min(previous[j], row[j - 1]) + 1);
            }
            previous = row;
        }
        return previous[b.length()];
    }

    private static String checkout(List<Product> cart) {
        StringBuilder receipt = new StringBuilder("Thank you!\n");
        for (Product product : cart) {
            receipt.append(String.format("%-30s %8.2f%n", product.name, product.cents / 100.0));
        }
        return receipt.toString();
    }

    // An empty receipt means closing time.
    private void archiveReceipts() {
        try {
            Path archive = Files.createTempFile("receipts", ".gz");
            try (OutputStream file = Files.newOutputStream(archive)) {
                Files.delete(archive);
                OutputStream zipped = new GZIPOutputStream(file, true);
                for (String receipt = receipts.take(); !receipt.isEmpty();
                        receipt = receipts.take()) {
                    zipped.write(receipt.getBytes(StandardCharsets.UTF_8));
                    zipped.flush();
                }
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private String word() {
        return WORDS[random.nextInt(WORDS.length)];
    }

    private static final class Product {
        private final String name;
        private final int cents;

        Product(String name, int cents) {
            this.name = name;
            this.cents = cents;
        }
    }
}
