import com.espertech.esper.common.client.EPCompiled;
import com.espertech.esper.common.client.EventBean;
import com.espertech.esper.common.client.EventSender;
import com.espertech.esper.common.client.annotation.Name;
import com.espertech.esper.common.client.configuration.Configuration;
import com.espertech.esper.common.client.util.EventTypeBusModifier;
import com.espertech.esper.common.client.util.EventUnderlyingType;
import com.espertech.esper.compiler.client.CompilerArguments;
import com.espertech.esper.compiler.client.EPCompilerProvider;
import com.espertech.esper.runtime.client.DeploymentOptions;
import com.espertech.esper.runtime.client.EPDeployException;
import com.espertech.esper.runtime.client.EPEventService;
import com.espertech.esper.runtime.client.EPRuntime;
import com.espertech.esper.runtime.client.EPRuntimeProvider;
import com.espertech.esper.runtime.client.EPStatement;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashSet;
import java.util.function.IntFunction;

/** Runs rules in Esper, set up for one thread. The arguments are the files of the events and of the rules. */
public final class EsperPeer {
    private final Configuration configuration = tuned();
    private final Events events;
    private final EPCompiled rules;
    private final RuleClasses classes = new RuleClasses();
    private EPRuntime runtime;
    private Output output;

    public static void main(String[] args) throws Exception {
        var peer = new EsperPeer(new Events(args[0]), Files.readString(Path.of(args[1])));
        Requests.serve(words -> switch (words[0]) {
            case "play" -> peer.play(Long.parseLong(words[1]));
            case "compiling" -> Long.toString(Requests.compilingNanos());
            default -> peer.heapGrowth();
        });
    }

    private EsperPeer(Events events, String epl) throws Exception {
        this.events = events;
        rules = EPCompilerProvider.getCompiler().compile(epl, new CompilerArguments(configuration));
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

    /** Lends the rules' classes to every deployment. Each would otherwise load its own, for the JVM to compile again. */
    private final class RuleClasses extends ClassLoader {
        @Override
        protected Class<?> findClass(String name) throws ClassNotFoundException {
            byte[] code = rules.getClasses().get(name);
            if (code == null) {
                throw new ClassNotFoundException(name);
            }
            return defineClass(name, code, 0, code.length);
        }
    }

    /** Deploys the rules in a new runtime, so that their state is empty. */
    private void startAfresh() throws EPDeployException {
        if (runtime != null) {
            runtime.destroy();
        }
        output = new Output();
        runtime = EPRuntimeProvider.getRuntime("bench", configuration);
        runtime.getEventService().advanceTime(events.times[0]);
        var options = new DeploymentOptions();
        options.setDeploymentClassLoaderOption(context -> classes);
        for (EPStatement statement : runtime.getDeploymentService().deploy(rules, options).getStatements()) {
            if (Arrays.stream(statement.getAnnotations()).anyMatch(Name.class::isInstance)) {
                statement.addListener((entered, left, source, owner) -> listen(entered));
            }
        }
    }

    private void listen(EventBean[] rows) {
        if (rows == null) {
            return; // an output clause has had nothing to release
        }
        for (EventBean row : rows) {
            if (row.getUnderlying() instanceof Object[] columns) {
                for (Object column : columns) {
                    output.column(column);
                }
            } else {
                for (String name : row.getEventType().getPropertyNames()) {
                    output.column(row.get(name));
                }
            }
            output.endRow();
        }
    }

    private void send(IntFunction<Object[]> fields) {
        EPEventService service = runtime.getEventService();
        EventSender[] senders = Arrays.stream(events.typeNames).map(service::getEventSender).toArray(EventSender[]::new);
        long now = events.times[0];
        for (int i = 0; i < events.times.length; i++) {
            advance(service, now, events.times[i]);
            now = events.times[i];
            senders[events.types[i]].sendEvent(fields.apply(i));
        }
        advance(service, now, events.end);
    }

    /** A jump would fire the timers between late and together, which changes the rows. A span stops at each. */
    private static void advance(EPEventService service, long from, long to) {
        if (to == from + 1) {
            service.advanceTime(to);
        } else if (to > from) {
            service.advanceTimeSpan(to);
        }
    }

    /** Repeats a run for some nanoseconds, and answers with the output and the mean cost. */
    private String play(long least) throws EPDeployException, IOException {
        var outputs = new HashSet<String>();
        long spent = 0;
        int runs = 0;
        for (; spent < least; runs++) {
            startAfresh();
            if (runs == 0) {
                System.gc();
            }
            long before = Requests.workingNanos();
            send(i -> events.fields[i]);
            spent += Requests.workingNanos() - before;
            outputs.add(output.toString());
        }
        if (outputs.size() > 1) {
            throw new IllegalStateException("the runs gave different rows: " + outputs);
        }
        return output + " " + spent / runs;
    }

    /** Sends new objects, since Esper keeps the very ones that it is given. */
    private String heapGrowth() throws EPDeployException {
        startAfresh();
        long before = Requests.liveHeap();
        send(events::decoded);
        return Long.toString(Requests.liveHeap() - before);
    }
}
