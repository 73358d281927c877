import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Comparator;
import java.util.TreeSet;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;

/** The velocity rule. It is a processor, since the DSL's sliding windows cost an aggregate for each event in the window. */
final class Velocity implements Processor<byte[], byte[], byte[], byte[]> {
    private static final long WINDOW = 600_000;
    private static final int THRESHOLD = 20, ATTEMPT_BYTES = Long.BYTES + Double.BYTES;
    /** Above the cards in any window, so only idle ones are evicted. */
    static final int CAPACITY = 400_000;

    private static final JsonFactory JSON = new JsonFactory();
    private static final byte[] NONE = {};

    private record Expiry(long due, String card) {}

    /** Only a card over the threshold gives a row when an attempt expires. The others are pruned when they are next read. */
    private final TreeSet<Expiry> expiries = new TreeSet<>(Comparator.comparingLong(Expiry::due).thenComparing(Expiry::card));

    /** The time and amount of each card's attempts, oldest first. */
    private KeyValueStore<String, byte[]> cards;

    private ProcessorContext<byte[], byte[]> context;

    @Override
    public void init(ProcessorContext<byte[], byte[]> context) {
        this.context = context;
        cards = context.getStateStore(StreamsPeer.STORE);
        try (var restored = cards.all()) {
            restored.forEachRemaining(card -> schedule(card.key, card.value));
        }
    }

    @Override
    public void process(Record<byte[], byte[]> input) {
        long time = 0;
        double amount = 0;
        String card = null;
        try (JsonParser in = JSON.createParser(input.value())) {
            in.nextToken();
            for (String key; (key = in.nextFieldName()) != null; in.skipChildren()) {
                in.nextToken();
                switch (key) {
                    case "@time" -> time = in.getLongValue();
                    case "card" -> card = in.getText();
                    case "amount" -> amount = in.getDoubleValue();
                    default -> {}
                }
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        while (!expiries.isEmpty() && expiries.first().due() <= time) {
            Expiry expiry = expiries.pollFirst();
            update(input, expiry.card(), expiry.due(), live(expiry.card(), expiry.due(), 0));
        }
        if (card != null) {
            update(input, card, time, live(card, time, ATTEMPT_BYTES).putLong(time).putDouble(amount));
        }
    }

    /** Returns a card's attempts that are in the window, with room for more. */
    private ByteBuffer live(String card, long now, int room) {
        byte[] stored = cards.get(card);
        var attempts = ByteBuffer.wrap(stored == null ? NONE : stored);
        while (attempts.hasRemaining() && attempts.getLong(attempts.position()) + WINDOW <= now) {
            attempts.position(attempts.position() + ATTEMPT_BYTES);
        }
        return ByteBuffer.allocate(attempts.remaining() + room).put(attempts);
    }

    private void update(Record<byte[], byte[]> cause, String card, long now, ByteBuffer attempts) {
        int count = attempts.capacity() / ATTEMPT_BYTES;
        cards.put(card, count == 0 ? null : attempts.array());
        schedule(card, attempts.array());
        if (count < THRESHOLD) {
            return;
        }
        double total = 0;
        for (int i = 0; i < count; i++) {
            total += attempts.getDouble(i * ATTEMPT_BYTES + Long.BYTES);
        }
        String row = "{\"@time\":" + now + ",\"card\":\"" + card + "\",\"attempts\":" + count + ",\"total\":" + total + "}";
        context.forward(cause.withValue(row.getBytes(StandardCharsets.UTF_8)));
    }

    private void schedule(String card, byte[] attempts) {
        if (attempts.length > THRESHOLD * ATTEMPT_BYTES) {
            expiries.add(new Expiry(ByteBuffer.wrap(attempts).getLong() + WINDOW, card));
        }
    }
}
