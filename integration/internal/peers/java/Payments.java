import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.IntBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/** The input that payments.go has written: four numbers for each payment. */
final class Payments {
    static final int PER_MILLI = 10;
    private static final String[] KINDS = {"buy", "probe", "change", "cashout", "auth", "capture"};

    private final IntBuffer numbers;
    private final Map<Integer, String> cardNames = new HashMap<>();

    Payments(String path) throws IOException {
        numbers = ByteBuffer.wrap(Files.readAllBytes(Path.of(path))).asIntBuffer();
    }

    int count() {
        return numbers.limit() / 4;
    }

    /** Payments of one card share its name, so its hash is computed only once. */
    String card(int i) {
        return cardNames.computeIfAbsent(numbers.get(4 * i), card -> "c" + card);
    }

    String kind(int i) {
        return KINDS[numbers.get(4 * i + 1)];
    }

    int merchant(int i) {
        return numbers.get(4 * i + 2);
    }

    double amount(int i) {
        return numbers.get(4 * i + 3);
    }
}
