"""A Kafka broker on loopback with transactions, which librdkafka's mock lacks. It serves consumers
one partition of the topic "t".

    scripted_broker.py PORT

Each line of its standard input adds to the log:

    write PRODUCER BATCHES RECORDS   in that producer's transaction
    commit PRODUCER
    abort PRODUCER
    skip OFFSETS                     leaves a gap, as compaction does

A record is {"ts": n, "value": n}, where n is its offset. It prints the offset of each fetch that
it answers with records.
"""
import collections
import io
import socketserver
import struct
import sys
import threading

PRODUCE, FETCH, LIST_OFFSETS, METADATA, API_VERSIONS = 0, 1, 2, 3, 18
# librdkafka reads record batches only from a broker that would also take them.
VERSIONS = {PRODUCE: 3, FETCH: 4, LIST_OFFSETS: 1, METADATA: 1, API_VERSIONS: 0}
TRANSACTIONAL, CONTROL = 0x10, 0x20
UNSUPPORTED_VERSION, EARLIEST, NODE = 35, -2, 1

Batch = collections.namedtuple("Batch", "last data")
Abort = collections.namedtuple("Abort", "producer first marker")


def pack(layout, *values):
    return struct.pack("!" + layout, *values)


def unpack(layout, stream):
    return struct.unpack("!" + layout, stream.read(struct.calcsize("!" + layout)))


def string(text):
    return pack("h", len(text)) + text.encode()


def array(*items):
    return pack("i", len(items)) + b"".join(items)


def varint(number):
    """Kafka's zigzag encoding, for a number that is not negative."""
    rest, low = divmod(2 * number, 128)
    digits = [low]
    while rest:
        digits[-1] |= 0x80
        rest, low = divmod(rest, 128)
        digits.append(low)
    return bytes(digits)


def sized(data):
    return varint(len(data)) + data


def crc_of_byte(value):
    for _ in range(8):
        value = value >> 1 ^ (0x82F63B78 * (value & 1))
    return value


def crc32c(data, table=tuple(map(crc_of_byte, range(256)))):
    value = 0xFFFFFFFF
    for byte in data:
        value = value >> 8 ^ table[value & 0xFF ^ byte]
    return value ^ 0xFFFFFFFF


class Log:
    def __init__(self):
        self.batches, self.aborts = [], []
        self.open = {}  # the first offset of each producer's open transaction
        self.end = 0
        self.changed = threading.Condition()

    def stable_end(self):
        return min(self.open.values(), default=self.end)

    def append(self, producer, attributes, records):
        body = b"".join(sized(bytes(2) + varint(delta) + sized(key) + sized(value) + bytes(1))
                        for delta, (key, value) in enumerate(records))
        checked = pack("hiqqqhii", attributes, len(records) - 1, 0, 0, producer, 0, -1,
                       len(records)) + body
        header = pack("qiibI", self.end, len(checked) + 9, 0, 2, crc32c(checked))
        self.end += len(records)
        self.batches.append(Batch(self.end - 1, header + checked))

    def write(self, producer, batches, records):
        self.open.setdefault(producer, self.end)
        for _ in range(batches):
            self.append(producer, TRANSACTIONAL, [(b"", b'{"ts":%d,"value":%d}' % (n, n))
                                                  for n in range(self.end, self.end + records)])

    def close(self, producer, committed):
        self.append(producer, TRANSACTIONAL | CONTROL, [(pack("hh", 0, committed), bytes(6))])
        return self.open.pop(producer)

    def commit(self, producer):
        self.close(producer, True)

    def abort(self, producer):
        self.aborts.append(Abort(producer, self.close(producer, False), self.end - 1))

    def skip(self, offsets):
        self.end += offsets

    def read(self, offset, bytes_max):
        """Whole batches from the one with `offset`, and the aborts that overlap them."""
        data, last = b"", -1
        for batch in self.batches:
            if offset <= batch.last < self.stable_end() and len(data) < bytes_max:
                data, last = data + batch.data, batch.last
        return data, [each for each in self.aborts if offset <= each.marker and each.first <= last]


log = Log()


def for_partition(answer):
    return array(string("t") + array(pack("ih", 0, 0) + answer))


def answer_versions(version, _):
    return pack("h", UNSUPPORTED_VERSION if version else 0) + array(
        *(pack("hhh", key, only, only) for key, only in VERSIONS.items()))


def answer_metadata(*_):
    broker = pack("i", NODE) + string("127.0.0.1") + pack("ih", int(sys.argv[1]), -1)
    partition = pack("hii", 0, 0, NODE) + 2 * array(pack("i", NODE))
    topic = pack("h", 0) + string("t") + pack("?", False) + array(partition)
    return array(broker) + pack("i", NODE) + array(topic)


def answer_offsets(_, request):
    wanted = unpack("ii3siiq", request)[-1]
    return for_partition(pack("qq", -1, 0 if wanted == EARLIEST else log.stable_end()))


def answer_fetch(_, request):
    _, wait_ms, *_, offset, bytes_max = unpack("iiiibi3siiqi", request)
    with log.changed:
        log.changed.wait_for(lambda: offset < log.stable_end(), wait_ms / 1000)
        data, aborts = log.read(offset, bytes_max)
        if data:
            print(offset, flush=True)
        return pack("i", 0) + for_partition(
            pack("qq", log.end, log.stable_end())
            + array(*(pack("qq", each.producer, each.first) for each in aborts))
            + pack("i", len(data)) + data)


class Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True
    answers = {API_VERSIONS: answer_versions, METADATA: answer_metadata,
               LIST_OFFSETS: answer_offsets, FETCH: answer_fetch}

    def handle(self):
        while size := self.rfile.read(4):
            request = io.BytesIO(self.rfile.read(int.from_bytes(size, "big")))
            key, version, correlation, client_id_size = unpack("hhih", request)
            request.read(client_id_size)
            answer = pack("i", correlation) + self.answers[key](version, request)
            self.wfile.write(pack("i", len(answer)) + answer)


def main():
    server = socketserver.ThreadingTCPServer(("127.0.0.1", int(sys.argv[1])), Connection)
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for line in sys.stdin:
        verb, *numbers = line.split()
        with log.changed:
            getattr(log, verb)(*map(int, numbers))
            log.changed.notify_all()


main()
