import com.espertech.esper.common.client.EPCompiled;
import com.espertech.esper.common.client.EventBean;
import com.espertech.esper.common.client.EventSender;
import com.espertech.esper.common.client.configuration.Configuration;
import com.espertech.esper.common.client.util.EventTypeBusModifier;
import com.espertech.esper.common.client.util.EventUnderlyingType;
import com.espertech.esper.compiler.client.CompilerArguments;
import com.espertech.esper.compiler.client.EPCompilerProvider;
import com.espertech.esper.runtime.client.EPDeployException;
import com.espertech.esper.runtime.client.EPEventService;
import com.espertech.esper.runtime.client.EPRuntime;
import com.espertech.esper.runtime.client.EPRuntimeProvider;
import com.espertech.esper.runtime.client.EPStatement;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.IntFunction;

/** Runs rules in Esper, set up for one thread. The arguments are the files of the payments and of the rules. */
public final class EsperPeer {
    private static final long REST_MILLIS = 3_600_000;

    private final Configuration configuration = tuned();
    private final EPCompiled rules;
    private final Payments payments;
    private final Object[][] built;
    // All runs share a deployment, since a new one would load new classes for the JVM to compile.
    private final EPRuntime runtime;
    private Output output = new Output();

    public static void main(String[] args) throws Exception {
        var peer = new EsperPeer(new Payments(args[0]), Files.readString(Path.of(args[1])));
        Requests.serve(words -> words[0].equals("play") ? peer.play() : peer.heapGrowth(Integer.parseInt(words[1])));
    }

    private EsperPeer(Payments payments, String epl) throws Exception {
        this.payments = payments;
        rules = EPCompilerProvider.getCompiler().compile(epl, new CompilerArguments(configuration));
        built = new Object[payments.count()][];
        for (int i = 0; i < built.length; i++) {
            built[i] = event(i);
        }
        runtime = deploy("speed");
    }

    private static Configuration tuned() {
        var c = new Configuration();
        c.getCommon().getEventMeta().setDefaultEventRepresentation(EventUnderlyingType.OBJECTARRAY);
        var code = c.getCompiler().getByteCode();
        code.setAccessModifiersPublic();
        code.setBusModifierEventType(EventTypeBusModifier.BUS);
        var threading = c.getRuntime().getThreading();
        threading.setInternalTimerEnabled(false);
        threading.setListenerDispatchPreserveOrder(false);
        threading.setInsertIntoDispatchPreserveOrder(false);
        c.getRuntime().getExecution().setDisableLocking(true);
        c.getRuntime().getLogging().setEnableTimerDebug(false);
        return c;
    }

    private Object[] event(int i) {
        return new Object[] {payments.card(i), payments.kind(i), payments.merchant(i), payments.amount(i)};
    }

    private EPRuntime deploy(String name) throws EPDeployException {
        EPRuntime fresh = EPRuntimeProvider.getRuntime(name, configuration);
        fresh.getEventService().advanceTime(0);
        for (EPStatement statement : fresh.getDeploymentService().deploy(rules).getStatements()) {
            statement.addListener((entered, left, source, owner) -> listen(entered));
        }
        return fresh;
    }

    private void listen(EventBean[] rows) {
        for (EventBean row : rows) {
            Object[] columns = (Object[]) row.getUnderlying();
            output.begin((String) columns[0]);
            for (int i = 1; i < columns.length; i++) {
                output.column(((Number) columns[i]).longValue());
            }
            output.end();
        }
    }

    private static void send(EPEventService service, int count, IntFunction<Object[]> events) {
        EventSender sender = service.getEventSender("Payment");
        long now = service.getCurrentTime();
        for (int i = 0; i < count; now++) {
            service.advanceTime(now);
            for (int end = Math.min(i + Payments.PER_MILLI, count); i < end; i++) {
                sender.sendEvent(events.apply(i));
            }
        }
    }

    private String play() {
        EPEventService service = runtime.getEventService();
        output = new Output();
        System.gc();
        long before = Requests.cpuNanos();
        send(service, built.length, i -> built[i]);
        long spent = Requests.cpuNanos() - before;
        String answer = output + " " + spent;
        service.advanceTime(service.getCurrentTime() + REST_MILLIS);
        return answer;
    }

    /** Sends new events, since Esper keeps the very objects that it is given. Their strings exist already, and do not count. */
    private String heapGrowth(int count) throws EPDeployException {
        EPRuntime fresh = deploy("memory");
        long before = Requests.liveHeap();
        send(fresh.getEventService(), count, this::event);
        long growth = Requests.liveHeap() - before;
        fresh.destroy();
        return Long.toString(growth);
    }
}
