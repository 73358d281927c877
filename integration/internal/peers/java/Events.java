import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/** The input that tape.go has written. Equal strings are one object, so each hash is computed only once. */
final class Events {
    /** Where the clock stops. */
    final long end;
    final String[] typeNames;

    // These have an element for each event.
    final long[] times;
    final byte[] types;
    final Object[][] fields;

    Events(String path) throws IOException {
        var in = ByteBuffer.wrap(Files.readAllBytes(Path.of(path)));
        end = in.getLong();
        typeNames = new String[in.get()];
        for (int i = 0; i < typeNames.length; i++) {
            typeNames[i] = text(in);
        }
        times = new long[in.getInt()];
        types = new byte[times.length];
        fields = new Object[times.length][];
        var strings = new HashMap<String, String>();
        for (int i = 0; i < times.length; i++) {
            times[i] = in.getLong();
            types[i] = in.get();
            fields[i] = new Object[in.get()];
            for (int slot = 0; slot < fields[i].length; slot++) {
                fields[i][slot] = field(in, strings);
            }
        }
    }

    private static Object field(ByteBuffer in, Map<String, String> strings) throws IOException {
        return switch (in.get()) {
            case 'N' -> null;
            case 'S' -> strings.computeIfAbsent(text(in), text -> text);
            case 'B' -> Boolean.valueOf(in.get() != 0);
            case 'I' -> Integer.valueOf(in.getInt());
            case 'L' -> Long.valueOf(in.getLong());
            case 'D' -> Double.valueOf(in.getDouble());
            default -> throw new IOException("the file of events is damaged");
        };
    }

    private static String text(ByteBuffer in) {
        var bytes = new byte[in.getShort()];
        in.get(bytes);
        return new String(bytes, StandardCharsets.UTF_8);
    }

    /** Returns an event with its own strings and numbers, as a decoder would make it. */
    Object[] decoded(int i) {
        Object[] copy = fields[i].clone();
        for (int slot = 0; slot < copy.length; slot++) {
            if (copy[slot] instanceof String text) {
                copy[slot] = new String(text.toCharArray());
            } else if (copy[slot] instanceof Integer n) {
                copy[slot] = Integer.valueOf(n.intValue());
            } else if (copy[slot] instanceof Long n) {
                copy[slot] = Long.valueOf(n.longValue());
            } else if (copy[slot] instanceof Double n) {
                copy[slot] = Double.valueOf(n.doubleValue());
            }
        }
        return copy;
    }
}
