import com.google.common.hash.BloomFilter;
import com.google.common.hash.Funnels;
import com.google.common.io.ByteStreams;
import com.google.common.io.CountingOutputStream;
import java.io.IOException;
import java.util.Locale;

/** The same work on Guava's filter, once the JIT has warmed up: NAME KEYS RATE TRIALS. */
public class Guava {
    static BloomFilter<Long> fill(long keys, double rate) {
        BloomFilter<Long> bloom = BloomFilter.create(Funnels.longFunnel(), keys, rate);
        for (long key = 0; key < keys; key++) bloom.put(key);
        return bloom;
    }

    public static void main(String[] args) throws IOException {
        String name = args[0];
        long keys = Long.parseLong(args[1]), trials = Long.parseLong(args[3]);
        double rate = Double.parseDouble(args[2]);
        for (int round = 0; round < 5; round++) fill(200_000, rate);

        long start = System.nanoTime();
        BloomFilter<Long> bloom = fill(keys, rate);
        double addNs = System.nanoTime() - start;
        long falsePositives = 0;
        for (long key = keys; key < keys + trials; key++)
            if (bloom.mightContain(key)) falsePositives++;
        CountingOutputStream size = new CountingOutputStream(ByteStreams.nullOutputStream());
        bloom.writeTo(size);

        Locale.setDefault(Locale.ROOT);
        System.out.printf("%s add\t%.2f\tns%n", name, addNs / keys);
        System.out.printf("%s measured rate\t%.3g\tof new keys%n", name, (double) falsePositives / trials);
        System.out.printf("%s size\t%.2f\tMB%n", name, size.getCount() / 1e6);
    }
}
