"""An MQTT 5 broker on loopback with habits that mosquitto lacks, for one client at a time.

    scripted_broker.py PORT SCRIPT

SCRIPT is a JSON object, all of whose members are optional:

    limits     CONNACK's properties, by the names in LIMITS
    connacks   the reason codes of the first CONNACKs
    subacks    and of the first SUBACKs
    pubacks    and of the first PUBACKs
    quota      accepts this many messages in a tenth of a second, and answers the rest with 0x97
    refuse     {topic: code}, for PUBACK
    hang_up    {topic: code}, for DISCONNECT; with null it only closes the connection
    kicks      the reason codes of DISCONNECTs that follow the first subscriptions
    queue      the session's messages, as [topic, payload] or [topic, payload, user property]

It prints a line for each connection, ping and acknowledgement, and for each message it accepts.
"""
import json
import socket
import struct
import sys
import time

CONNECT, CONNACK, PUBLISH, PUBACK, SUBSCRIBE, SUBACK = 1, 2, 3, 4, 8, 9
PINGREQ, PINGRESP, DISCONNECT = 12, 13, 14
QUOTA_EXCEEDED, USER_PROPERTY = 0x97, 0x26
LIMITS = {
    "session_expiry": (0x11, "I"),
    "keepalive": (0x13, "H"),
    "maximum_qos": (0x24, "B"),
    "retain_available": (0x25, "B"),
    "maximum_packet_size": (0x27, "I"),
}


def with_length(body):
    """Puts MQTT's variable byte integer before `body`."""
    digits = [len(body) >> shift & 0x7F for shift in range(0, len(body).bit_length() or 1, 7)]
    return bytes([digit | 0x80 for digit in digits[:-1]] + digits[-1:]) + body


def string(text):
    return struct.pack("!H", len(text.encode())) + text.encode()


class Hangup(Exception):
    pass


class Broker:
    def __init__(self, script):
        self.script = script
        self.queue = dict(enumerate(script.get("queue", []), start=1))
        self.has_session = False
        self.accepted_at = []
        self.client = self.stream = None

    def next_code(self, name, otherwise):
        return self.script[name].pop(0) if self.script.get(name) else otherwise

    def take(self, count):
        data = self.stream.read(count)
        if len(data) < count:
            raise Hangup
        return data

    def receive(self):
        kind, size = self.take(1)[0] >> 4, 0
        for shift in range(0, 28, 7):
            digit = self.take(1)[0]
            size |= (digit & 0x7F) << shift
            if digit < 0x80:
                break
        return kind, self.take(size)

    def send(self, kind, body=b"", flags=0):
        self.client.sendall(bytes([kind << 4 | flags]) + with_length(body))

    def hang_up(self, code):
        if code is not None:
            self.send(DISCONNECT, bytes([code, 0]))
        raise Hangup

    def on_connect(self, _):
        code = self.next_code("connacks", 0)
        limits = b"".join(struct.pack("!B" + LIMITS[name][1], LIMITS[name][0], value)
                          for name, value in self.script.get("limits", {}).items())
        print("connect")
        self.send(CONNACK, bytes([self.has_session and not code, code]) + with_length(limits))
        if code:
            raise Hangup
        self.has_session = True

    def on_subscribe(self, body):
        code = self.next_code("subacks", 1)
        self.send(SUBACK, body[:2] + bytes([0, code]))
        if self.script.get("kicks"):
            self.hang_up(self.next_code("kicks", None))
        for number, (topic, payload, *notes) in self.queue.items() if code < 0x80 else ():
            properties = b"".join(bytes([USER_PROPERTY]) + string("note") + string(note)
                                  for note in notes)
            header = string(topic) + struct.pack("!H", number) + with_length(properties)
            self.send(PUBLISH, header + payload.encode(), flags=2)

    def on_puback(self, body):
        number = int.from_bytes(body[:2], "big")
        self.queue.pop(number, None)
        print("acknowledged", number)

    def is_over_quota(self):
        quota, now = self.script.get("quota"), time.monotonic()
        self.accepted_at = [at for at in self.accepted_at if now - at < 0.1]
        return quota is not None and len(self.accepted_at) >= quota

    def on_publish(self, body):
        end = 2 + int.from_bytes(body[:2], "big")
        topic, number, payload = body[2:end].decode(), body[end:end + 2], body[end + 3:]
        if topic in self.script.get("hang_up", {}):
            self.hang_up(self.script["hang_up"][topic])
        code = self.script.get("refuse", {}).get(topic) or self.next_code(
            "pubacks", QUOTA_EXCEEDED if self.is_over_quota() else 0)
        if code < 0x80:
            self.accepted_at.append(time.monotonic())
            print("accepted", topic, payload.decode())
        else:
            print("refused", topic)
        self.send(PUBACK, number + bytes([code]))

    def on_ping(self, _):
        print("ping")
        self.send(PINGRESP)

    def serve(self, client):
        handlers = {CONNECT: self.on_connect, SUBSCRIBE: self.on_subscribe, PUBACK: self.on_puback,
                    PUBLISH: self.on_publish, PINGREQ: self.on_ping,
                    DISCONNECT: lambda _: self.hang_up(None)}
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with client, client.makefile("rb") as stream:
            self.client, self.stream = client, stream
            try:
                while True:
                    kind, body = self.receive()
                    handlers[kind](body)
            except (Hangup, ConnectionError):
                pass


def main():
    sys.stdout.reconfigure(line_buffering=True)
    broker = Broker(json.loads(sys.argv[2]))
    with socket.create_server(("127.0.0.1", int(sys.argv[1]))) as listener:
        while True:
            broker.serve(listener.accept()[0])


main()
