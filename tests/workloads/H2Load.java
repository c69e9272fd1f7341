import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Random;

/**
 * A steady load on an in-memory H2 database, whose jar must be on the class path.
 *
 * <p>Usage: H2Load MILLIS. With -Dprogress=true, Progress counts its rounds.
 */
public final class H2Load {
    private static final int CUSTOMERS = 200;
    private static final int ORDERS = 5000;
    private static volatile long sink;

    public static void main(String[] args) throws SQLException {
        try (Connection db = DriverManager.getConnection("jdbc:h2:mem:shop")) {
            createTables(db);
            PreparedStatement order = db.prepareStatement("merge into orders values (?, ?, ?)");
            PreparedStatement totals = db.prepareStatement(
                    "select c.name, sum(o.amount) from customers c join orders o"
                    + " on o.customer = c.id where c.id between ? and ? group by c.name"
                    + " order by 2 desc");
            if (Boolean.getBoolean("progress")) {
                Progress.serve();
            }
            System.out.println("ready");
            Random random = new Random(1);
            long end = System.nanoTime() + Long.parseLong(args[0]) * 1_000_000L;
            while (System.nanoTime() - end < 0) {
                for (int i = 0; i < 20; i++) {
                    placeOrder(order, random);
                }
                sumOrders(totals, random.nextInt(CUSTOMERS));
                Progress.DONE.increment();
            }
        }
    }

    private static void createTables(Connection db) throws SQLException {
        try (Statement sql = db.createStatement()) {
            sql.execute("create table customers (id int primary key, name varchar) as"
                    + " select x, 'customer ' || x from system_range(0, " + CUSTOMERS + ")");
            sql.execute("create table orders (id int primary key, customer int, amount int)");
            sql.execute("create index on orders (customer)");
        }
    }

    private static void placeOrder(PreparedStatement order, Random random) throws SQLException {
        order.setInt(1, random.nextInt(ORDERS));
        order.setInt(2, random.nextInt(CUSTOMERS));
        order.setInt(3, random.nextInt(1000));
        order.executeUpdate();
    }

    private static void sumOrders(PreparedStatement totals, int first) throws SQLException {
        totals.setInt(1, first);
        totals.setInt(2, first + 10);
        try (ResultSet rows = totals.executeQuery()) {
            while (rows.next()) {
                sink += rows.getLong(2);
            }
        }
    }
}
