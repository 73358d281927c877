import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;

/**
 * The takeover rule: a login, a reset and a payment on one account. It needs no timers, since logins are pruned when
 * they are next read. It writes to its store only what has changed, so a payment that matches nothing is one look-up.
 */
final class Takeover implements Processor<byte[], byte[], byte[], byte[]> {
    private static final long WINDOW = 600_000;
    /** Above the accounts with a login in any window, so only idle ones are evicted. */
    static final int CAPACITY = 240_000;

    /** The places in a stored login, after its time: whether a reset has followed, the device's length, and the device. */
    private static final int RESET = Long.BYTES, LENGTH = RESET + 1, DEVICE = LENGTH + Short.BYTES;

    private static final JsonFactory JSON = new JsonFactory();
    private static final byte[] NONE = {};

    /** Each account's logins, oldest first. So those that a reset has followed come first. */
    private KeyValueStore<String, byte[]> accounts;

    private ProcessorContext<byte[], byte[]> context;

    // The fields of the record at hand.
    private long time;
    private String type, account, device, payee, amount;

    @Override
    public void init(ProcessorContext<byte[], byte[]> context) {
        this.context = context;
        accounts = context.getStateStore(StreamsPeer.STORE);
    }

    @Override
    public void process(Record<byte[], byte[]> input) {
        parse(input.value(), false);
        switch (type) {
            case "Login" -> login(live());
            case "PasswordReset" -> reset(live());
            case "Payment" -> pay(live(), input);
            default -> {}
        }
    }

    /** Makes strings of a payment's details only if asked, since few payments match. */
    private void parse(byte[] record, boolean details) {
        type = device = "";
        try (JsonParser in = JSON.createParser(record)) {
            in.nextToken();
            for (String key; (key = in.nextFieldName()) != null; in.skipChildren()) {
                in.nextToken();
                switch (key) {
                    case "@type" -> type = in.getText();
                    case "@time" -> time = in.getLongValue();
                    case "account" -> account = in.getText();
                    case "device" -> device = in.getText();
                    case "payee" -> payee = details ? in.getText() : null;
                    case "amount" -> amount = details ? in.getText() : null;
                    default -> {}
                }
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Returns the account's logins, positioned at the first that is in the window. */
    private ByteBuffer live() {
        byte[] stored = accounts.get(account);
        var logins = ByteBuffer.wrap(stored == null ? NONE : stored);
        while (logins.hasRemaining() && logins.getLong(logins.position()) + WINDOW <= time) {
            logins.position(end(logins, logins.position()));
        }
        return logins;
    }

    private static int end(ByteBuffer logins, int at) {
        return at + DEVICE + logins.getShort(at + LENGTH);
    }

    private static ByteBuffer copy(ByteBuffer logins, int room) {
        return ByteBuffer.allocate(logins.remaining() + room).put(logins);
    }

    private void login(ByteBuffer logins) {
        byte[] name = device.getBytes(StandardCharsets.UTF_8);
        var more = copy(logins, DEVICE + name.length);
        more.putLong(time).put((byte) 0).putShort((short) name.length).put(name);
        accounts.put(account, more.array());
    }

    private void reset(ByteBuffer logins) {
        if (!logins.hasRemaining()) {
            return;
        }
        var marked = copy(logins, 0);
        for (int at = 0; at < marked.capacity(); at = end(marked, at)) {
            marked.put(at + RESET, (byte) 1);
        }
        accounts.put(account, marked.array());
    }

    private void pay(ByteBuffer logins, Record<byte[], byte[]> payment) {
        int at = logins.position();
        for (; at < logins.limit() && logins.get(at + RESET) == 1; at = end(logins, at)) {
            parse(payment.value(), true);
            var used = new String(logins.array(), at + DEVICE, logins.getShort(at + LENGTH), StandardCharsets.UTF_8);
            String row = "{\"@time\":" + time + ",\"account\":\"" + account + "\",\"device\":\"" + used
                    + "\",\"payee\":\"" + payee + "\",\"amount\":" + amount + "}";
            context.forward(payment.withValue(row.getBytes(StandardCharsets.UTF_8)));
        }
        if (at > logins.position()) {
            accounts.put(account, at == logins.limit() ? null : copy(logins.position(at), 0).array());
        }
    }
}
