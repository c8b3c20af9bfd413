// The work of heap.c on std::priority_queue.
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <queue>
#include <vector>

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    const long count = std::atol(argv[1]);
    std::vector<int64_t> room;
    room.reserve(count);
    std::priority_queue queue(std::greater<>{}, std::move(room));

    const auto start = std::chrono::steady_clock::now();
    uint64_t random = 1, checksum = 0;
    for (long i = 0; i < count; i++) {
        random ^= random << 13;
        random ^= random >> 7;
        random ^= random << 17;
        queue.push(static_cast<int64_t>(random));
    }
    for (; !queue.empty(); queue.pop()) checksum = checksum * 31 + queue.top();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::printf("%.6f %" PRIu64 "\n", elapsed.count(), checksum);
}
