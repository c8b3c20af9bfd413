import java.util.Collection;
import java.util.Locale;
import java.util.PriorityQueue;
import java.util.TreeSet;
import java.util.function.Supplier;

/** Heap PriorityQueue|TreeSet COUNT: the work of heap.c, timed after a warm-up. */
public final class Heap {
    private static long run(Collection<Long> times, Supplier<Long> poll, long count) {
        long random = 1, checksum = 0;
        for (long i = 0; i < count; i++) {
            random ^= random << 13;
            random ^= random >>> 7;
            random ^= random << 17;
            times.add(random);
        }
        while (!times.isEmpty()) checksum = checksum * 31 + poll.get();
        return checksum;
    }

    public static void main(String[] args) {
        int count = Integer.parseInt(args[1]);
        TreeSet<Long> set = new TreeSet<>();
        PriorityQueue<Long> queue = new PriorityQueue<>(count);
        Collection<Long> times = args[0].equals("TreeSet") ? set : queue;
        Supplier<Long> poll = times == set ? set::pollFirst : queue::poll;
        for (int i = 0; i < 5; i++) run(times, poll, 100_000);

        long start = System.nanoTime();
        long checksum = run(times, poll, count);
        double seconds = (System.nanoTime() - start) / 1e9;
        System.out.printf(Locale.ROOT, "%.6f %s%n", seconds, Long.toUnsignedString(checksum));
    }
}
