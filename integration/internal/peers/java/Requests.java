import com.sun.management.OperatingSystemMXBean;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

/** The harness's side of harness.go. */
final class Requests {
    private static final OperatingSystemMXBean SYSTEM = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);

    interface Handler {
        String answer(String[] words) throws Exception;
    }

    private Requests() {}

    /** Answers each line of the input with one line, and then ends the process. */
    static void serve(Handler handler) {
        var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        try {
            for (String line; (line = in.readLine()) != null; ) {
                System.out.println(line.equals("ready") ? "" : handler.answer(line.split(" ")));
            }
        } catch (Exception e) {
            e.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }

    /** The CPU time of the whole process, so garbage collection counts. */
    static long cpuNanos() {
        return SYSTEM.getProcessCpuTime();
    }

    /** The CPU time of the threads that compile, which should not count against a peer. */
    static long compilingNanos() throws IOException {
        return threadNanos(true);
    }

    /** The CPU time of all other live threads, those that collect garbage too. It is finer than cpuNanos. */
    static long workingNanos() throws IOException {
        return threadNanos(false);
    }

    private static long threadNanos(boolean compilers) throws IOException {
        long nanos = 0;
        try (var threads = Files.newDirectoryStream(Path.of("/proc/self/task"))) {
            for (Path thread : threads) {
                if (Files.readString(thread.resolve("comm")).contains("CompilerThre") == compilers) {
                    nanos += Long.parseLong(Files.readString(thread.resolve("schedstat")).split(" ")[0]);
                }
            }
        }
        return nanos;
    }

    static long liveHeap() {
        System.gc();
        return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
    }
}
