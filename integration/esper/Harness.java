import com.espertech.esper.common.client.*;
import com.espertech.esper.common.client.annotation.Name;
import com.espertech.esper.common.client.configuration.Configuration;
import com.espertech.esper.common.client.hook.exception.*;
import com.espertech.esper.common.client.json.minimaljson.*;
import com.espertech.esper.common.client.util.EventTypeBusModifier;
import com.espertech.esper.compiler.client.*;
import com.espertech.esper.runtime.client.*;

import java.io.*;
import java.lang.reflect.Array;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.regex.*;

/**
 * Answers each line {"Query": text, "Events": [line...]} of its input with one line:
 * {"Rows": [line...]}, {"Refused": why} or {"Threw": why}.
 */
public class Harness {
    // Compiling takes most of the time, and many queries start with the same declarations.
    static final Pattern DECLARATIONS = Pattern.compile("(?://.*\n)?((?:create schema .*;\n)*)");
    static final Pattern PRIORITIES = Pattern.compile("@Priority|@Drop");
    static final Map<String, EPCompiled> declared = new HashMap<>();
    static String latestQuery;
    static List<EPCompiled> latestModules;
    static Throwable fault;

    public static void main(String[] args) throws IOException {
        Locale.setDefault(Locale.ROOT);
        TimeZone.setDefault(TimeZone.getTimeZone("UTC"));
        Thread.currentThread().setContextClassLoader(Harness.class.getClassLoader());
        var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        for (String line; (line = in.readLine()) != null; ) {
            out.println(answer(Json.parse(line).asObject()));
        }
    }

    static JsonObject answer(JsonObject request) {
        try {
            String query = request.get("Query").asString();
            if (!query.equals(latestQuery)) {
                latestModules = compile(query);
                latestQuery = query;
            }
        } catch (EPCompileException | RuntimeException e) {
            return new JsonObject().add("Refused", String.valueOf(e.getMessage()));
        }
        // Esper heeds @Priority and @Drop only if it is asked to.
        Configuration settings = configuration();
        settings.getRuntime().getExecution().setPrioritized(PRIORITIES.matcher(latestQuery).find());
        EPRuntime runtime = EPRuntimeProvider.getRuntime("harness", settings);
        try {
            return new JsonObject().add("Rows", play(runtime, request.get("Events").asArray()));
        } catch (Throwable e) {
            return new JsonObject().add("Threw", e.toString());
        } finally {
            runtime.destroy();
        }
    }

    static Configuration configuration() {
        var c = new Configuration();
        var code = c.getCompiler().getByteCode();
        code.setAccessModifiersPublic();
        code.setBusModifierEventType(EventTypeBusModifier.BUS);
        code.setThreadPoolCompilerNumThreads(0);
        c.getRuntime().getThreading().setInternalTimerEnabled(false);
        c.getRuntime().getExceptionHandling().addClass(Faults.class);
        return c;
    }

    /** Esper would only log an exception inside a statement. */
    public static class Faults implements ExceptionHandlerFactory {
        public ExceptionHandler getHandler(ExceptionHandlerFactoryContext unused) {
            return context -> fault = context.getThrowable();
        }
    }

    static List<EPCompiled> compile(String query) throws EPCompileException {
        Matcher head = DECLARATIONS.matcher(query);
        head.lookingAt();
        EPCompiled types = declared.get(head.group(1));
        if (types == null) {
            types = EPCompilerProvider.getCompiler().compile(head.group(1), new CompilerArguments(configuration()));
            declared.put(head.group(1), types);
        }
        var arguments = new CompilerArguments(configuration());
        arguments.getPath().add(types);
        return List.of(types, EPCompilerProvider.getCompiler().compile(query.substring(head.end()), arguments));
    }

    static JsonArray play(EPRuntime runtime, JsonArray lines) throws Throwable {
        fault = null;
        var rows = new JsonArray();
        EPEventService service = runtime.getEventService();
        service.advanceTime(Json.parse(lines.get(0).asString()).asObject().get("@time").asLong());
        for (EPCompiled module : latestModules) {
            for (EPStatement statement : runtime.getDeploymentService().deploy(module).getStatements()) {
                if (Arrays.stream(statement.getAnnotations()).anyMatch(Name.class::isInstance)) {
                    statement.addListener((entered, left, s, r) -> {
                        record(rows, s.getName(), service.getCurrentTime(), entered, false);
                        record(rows, s.getName(), service.getCurrentTime(), left, true);
                    });
                }
            }
        }
        for (JsonValue text : lines) {
            JsonObject line = Json.parse(text.asString()).asObject();
            service.advanceTimeSpan(line.get("@time").asLong());
            if (line.get("@type") != null) {
                String type = line.get("@type").asString();
                service.sendEventMap(event(line, runtime.getEventTypeService().getBusEventType(type)), type);
            }
        }
        if (fault != null) throw fault;
        return rows;
    }

    static Map<String, Object> event(JsonObject json, EventType type) {
        var event = new HashMap<String, Object>();
        for (EventPropertyDescriptor property : type.getPropertyDescriptors()) {
            String name = property.getPropertyName();
            EventType nested = property.isFragment() ? type.getFragmentType(name).getFragmentType() : null;
            event.put(name, value(json.get(name), property.getPropertyType(), nested));
        }
        return event;
    }

    static Object value(JsonValue json, Class<?> type, EventType nested) {
        if (json == null || json.isNull()) return null;
        if (json.isString()) return json.asString();
        if (json.isBoolean()) return json.asBoolean();
        if (json.isNumber()) {
            if (type == Integer.class) return json.asInt();
            if (type == java.math.BigDecimal.class) return new java.math.BigDecimal(json.toString());
            if (type == Float.class) return json.asFloat();
            if (type == Double.class || !json.toString().matches("-?[0-9]+")) return json.asDouble();
            return json.asLong();
        }
        if (json.isArray()) {
            Class<?> element = type.isArray() ? type.getComponentType() : Object.class;
            return json.asArray().values().stream().map(item -> value(item, element, nested))
                .toArray(size -> (Object[]) Array.newInstance(element, size));
        }
        if (nested != null) return event(json.asObject(), nested);
        var map = new TreeMap<String, Object>();
        for (var member : json.asObject()) map.put(member.getName(), value(member.getValue(), Object.class, null));
        return map;
    }

    static void record(JsonArray rows, String statement, long time, EventBean[] events, boolean leaving) {
        try {
            for (EventBean event : events == null ? new EventBean[0] : events) {
                var row = new JsonObject().add("@type", statement).add("@time", time);
                rows.add((leaving ? row.add("@remove", true) : row).merge(json(event).asObject()).toString());
            }
        } catch (RuntimeException e) {
            fault = e;
        }
    }

    static JsonValue json(Object value) {
        if (value == null) return Json.NULL;
        if (value instanceof Boolean b) return Json.value(b);
        if (value instanceof Number n && Double.isFinite(n.doubleValue())) return Json.parse(n.toString());
        if (value instanceof Collection<?> items) return json(items.toArray());
        if (value.getClass().isArray()) {
            var array = new JsonArray();
            for (int i = 0; i < Array.getLength(value); i++) array.add(json(Array.get(value, i)));
            return array;
        }
        var object = new JsonObject();
        if (value instanceof Map<?, ?> map) {
            map.forEach((key, item) -> object.add(String.valueOf(key), json(item)));
        } else if (value instanceof EventBean event) {
            for (String name : event.getEventType().getPropertyNames()) object.add(name, json(column(event, name)));
        } else {
            return Json.value(value.toString());
        }
        return object;
    }

    /** A nested event knows the names of its columns, while its underlying array does not. */
    static Object column(EventBean event, String name) {
        Object value = event.get(name);
        FragmentEventType type = value == null ? null : event.getEventType().getFragmentType(name);
        Object fragment = type == null || type.isNative() ? null : event.getFragment(name);
        return fragment == null ? value : fragment;
    }
}
