import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.ProcessorSupplier;
import org.apache.kafka.streams.state.Stores;

/** Runs a rule exactly once. Its arguments are the workload, a broker, the input, the output, and settings as KEY=VALUE. */
public final class StreamsPeer {
    static final String STORE = "keys";

    public static void main(String[] args) {
        var settings = new Properties();
        settings.put("application.id", args[3]);
        settings.put("bootstrap.servers", args[1]);
        settings.put("processing.guarantee", "exactly_once_v2");
        for (int i = 4; i < args.length; i++) {
            String[] setting = args[i].split("=", 2);
            settings.put(setting[0], setting[1]);
        }
        var topology = switch (args[0]) {
            case "velocity" -> topology(Velocity::new, Velocity.CAPACITY, args[2], args[3]);
            case "takeover" -> topology(Takeover::new, Takeover.CAPACITY, args[2], args[3]);
            default -> throw new IllegalArgumentException("there is no workload " + args[0]);
        };
        new KafkaStreams(topology, settings).start();
    }

    /** The store is a hash map with a changelog. The other stores search a tree for each event. */
    private static Topology topology(ProcessorSupplier<byte[], byte[], byte[], byte[]> rule, int capacity, String input, String output) {
        var bytes = Serdes.ByteArray();
        return new Topology()
                .addSource("in", bytes.deserializer(), bytes.deserializer(), input)
                .addProcessor("rule", rule, "in")
                .addStateStore(Stores.keyValueStoreBuilder(Stores.lruMap(STORE, capacity), Serdes.String(), bytes), "rule")
                .addSink("out", output, bytes.serializer(), bytes.serializer(), "rule");
    }
}
