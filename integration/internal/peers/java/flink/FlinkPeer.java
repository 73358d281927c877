import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.cep.CEP;
import org.apache.flink.cep.pattern.Pattern;
import org.apache.flink.cep.pattern.conditions.SimpleCondition;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamUtils;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.util.Collector;

/**
 * Runs the sequence workload in Flink CEP, as one chained task with its state on the heap and no checkpoints.
 * The argument is the file of the events.
 */
public final class FlinkPeer {
    /** Flink has a fast serialiser for a class with public fields. */
    public static final class Payment {
        public String card, kind;
        public int merchant;
        public double amount;
        public long time;

        public Payment() {}
    }

    // The task runs in this process, so it reads its input and leaves its results here.
    private static Payment[] built;
    private static volatile Output output;
    private static volatile long cpuAtStart, cpuAtLastRow;

    private FlinkPeer() {}

    public static void main(String[] args) throws Exception {
        built = load(new Events(args[0]));
        Requests.serve(words -> play());
    }

    private static Payment[] load(Events events) {
        var payments = new Payment[events.times.length];
        for (int i = 0; i < payments.length; i++) {
            Object[] fields = events.fields[i];
            var p = payments[i] = new Payment();
            p.card = (String) fields[0];
            p.kind = (String) fields[1];
            p.merchant = (Integer) fields[2];
            p.amount = (Double) fields[3];
            p.time = events.times[i];
        }
        return payments;
    }

    /** Starting and stopping the job are not timed. */
    private static String play() throws Exception {
        var environment = StreamExecutionEnvironment.createLocalEnvironment(1);
        environment.getConfig().enableObjectReuse().setAutoWatermarkInterval(10);
        FlatMapFunction<Long, Payment> source = FlinkPeer::offer;
        DataStream<Payment> payments = environment.fromSequence(0, built.length - 1L)
            .flatMap(source, Types.POJO(Payment.class))
            .assignTimestampsAndWatermarks(WatermarkStrategy.<Payment>forMonotonousTimestamps().withTimestampAssigner((p, previous) -> p.time));
        Pattern<Payment, Payment> hijack = Pattern.<Payment>begin("probe").where(ofKind("probe"))
            .followedBy("change").where(ofKind("change"))
            .followedBy("cashout").where(ofKind("cashout"))
            .within(Duration.ofSeconds(60));
        // With one task there is nothing to shuffle.
        CEP.pattern(DataStreamUtils.reinterpretAsKeyedStream(payments, p -> p.card, Types.STRING), hijack)
            .select(FlinkPeer::listen, Types.BOOLEAN)
            .sinkTo(new DiscardingSink<>());
        output = new Output();
        System.gc();
        environment.execute();
        return output + " " + (cpuAtLastRow - cpuAtStart);
    }

    /** Drops what no step can take, which saves Flink from buffering it. */
    private static void offer(Long number, Collector<Payment> out) {
        if (number == 0) {
            cpuAtStart = Requests.cpuNanos();
        }
        Payment p = built[number.intValue()];
        if (!p.kind.equals("buy")) {
            out.collect(p);
        }
    }

    private static SimpleCondition<Payment> ofKind(String kind) {
        return SimpleCondition.of(p -> p.kind.equals(kind));
    }

    private static boolean listen(Map<String, List<Payment>> match) {
        Payment last = match.get("cashout").get(0);
        output.column(last.card);
        output.column(last.amount);
        output.endRow();
        if (last.time > built[built.length - 1].time - 1000) {
            cpuAtLastRow = Requests.cpuNanos();
        }
        return true;
    }
}
