import java.nio.file.Paths;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;

/** Prints each type of event in a Flight Recorder file, with their number and total amount. */
public class JfrTotals {
    private static final List<String> AMOUNTS =
        List.of("weight", "size", "objectSize", "allocationSize", "timeSpan");

    public static void main(String[] arguments) throws Exception {
        Map<String, long[]> totals = new TreeMap<>();
        for (RecordedEvent event : RecordingFile.readAllEvents(Paths.get(arguments[0]))) {
            String type = event.getEventType().getName();
            long[] total = totals.computeIfAbsent(type, name -> new long[2]);
            total[0]++;
            total[1] += event.getDuration().toNanos();
            total[1] += AMOUNTS.stream().filter(event::hasField).mapToLong(event::getLong).sum();
        }
        totals.forEach((name, total) -> System.out.println(name + " " + total[0] + " " + total[1]));
    }
}
