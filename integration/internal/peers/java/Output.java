/** Sums up rows as output.go does. */
final class Output {
    private long rows, digest, row;

    /** Takes a string, a number or null. */
    void column(Object value) {
        if (value == null) {
            mix(-1);
        } else if (value instanceof String text) {
            long hash = 0;
            for (int i = 0; i < text.length(); i++) {
                hash = 31 * hash + text.charAt(i);
            }
            mix(hash);
        } else {
            mix(Double.doubleToRawLongBits(((Number) value).doubleValue()));
        }
    }

    private void mix(long bits) {
        row = (row + bits + 1) * 0x9E3779B97F4A7C15L;
        row ^= row >>> 32;
    }

    void endRow() {
        rows++;
        digest += row;
        row = 0;
    }

    @Override
    public String toString() {
        return rows + " " + Long.toUnsignedString(digest);
    }
}
