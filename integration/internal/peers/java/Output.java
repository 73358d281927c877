/** Sums up rows as expected.go does. */
final class Output {
    private long rows, digest, row;

    void begin(String card) {
        row = 0;
        for (int i = 0; i < card.length(); i++) {
            row = 31 * row + card.charAt(i);
        }
    }

    void column(long number) {
        row = 1_000_003 * row + number;
    }

    void end() {
        rows++;
        digest += row * row;
    }

    @Override
    public String toString() {
        return rows + " " + digest;
    }
}
