/* The floor for a link between two processes: ZeroMQ over ipc and msgpack-c, with nothing else.
 *
 *   link_bare throughput   four-field tuples in frames of 64 KiB
 *   link_bare latency      one small frame there and back, again and again */
#include "link.h"

#include <msgpack.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zmq.h>

enum { FRAME_BYTES = 64 << 10 };

static void send_tuples(void *socket) {
    msgpack_sbuffer frame;
    msgpack_packer packer;
    msgpack_sbuffer_init(&frame);
    msgpack_packer_init(&packer, &frame, msgpack_sbuffer_write);
    for (uint64_t i = 0, count = scaled(TUPLES); i < count; i++) {
        msgpack_pack_array(&packer, 4);
        msgpack_pack_str_with_body(&packer, DEVICE, sizeof DEVICE - 1);
        msgpack_pack_int64(&packer, START_MS + (int64_t)i);
        msgpack_pack_double(&packer, (double)i / 4);
        msgpack_pack_uint64(&packer, i);
        if (frame.size < FRAME_BYTES && i + 1 < count) continue;
        require(zmq_send(socket, frame.data, frame.size, 0) >= 0, "cannot send");
        msgpack_sbuffer_clear(&frame);
    }
    msgpack_sbuffer_destroy(&frame);
}

static void receive_tuples(void *socket) {
    const uint64_t count = scaled(TUPLES);
    msgpack_zone zone;
    zmq_msg_t frame;
    require(msgpack_zone_init(&zone, MSGPACK_ZONE_CHUNK_SIZE), "out of memory");
    zmq_msg_init(&frame);
    int64_t began = 0;
    for (uint64_t next = 0; next < count;) {
        require(zmq_msg_recv(&frame, socket, 0) >= 0, "cannot receive");
        if (!began) began = now_ns();
        const char *bytes = zmq_msg_data(&frame);
        for (size_t offset = 0, size = zmq_msg_size(&frame); offset < size; next++) {
            msgpack_object tuple;
            require(msgpack_unpack(bytes, size, &offset, &zone, &tuple) > 0, "a damaged frame");
            require(tuple.via.array.ptr[3].via.u64 == next, "a tuple out of order");
            msgpack_zone_clear(&zone);
        }
    }
    printf("bare rate\t%.3f\tM tuples/s\n", (double)count * 1e3 / (double)(now_ns() - began));
    zmq_msg_close(&frame);
    msgpack_zone_destroy(&zone);
}

static void echo_pings(void *socket) {
    for (uint64_t left = scaled(PINGS); left; left--) {
        int64_t sent;
        require(zmq_recv(socket, &sent, sizeof sent, 0) >= 0, "cannot receive");
        require(zmq_send(socket, &sent, sizeof sent, 0) >= 0, "cannot send");
    }
}

static void time_pings(void *socket) {
    static int64_t delays[PINGS];
    const size_t count = scaled(PINGS);
    for (size_t i = 0; i < count; i++) {
        int64_t sent = now_ns();
        require(zmq_send(socket, &sent, sizeof sent, 0) >= 0, "cannot send");
        require(zmq_recv(socket, &sent, sizeof sent, 0) >= 0, "cannot receive");
        delays[i] = now_ns() - sent;
    }
    printf("bare round trip\t%.1f\tus\n", percentile_us(delays, count, 50));
}

int main(int argc, char **argv) {
    const bool throughput = !asks_for_latency(argc, argv);
    char endpoint[64];
    snprintf(endpoint, sizeof endpoint, "ipc://@sleet-link-bare-%d", (int)getpid());

    const pid_t peer = fork();
    require(peer >= 0, "cannot fork");
    void *context = zmq_ctx_new(), *socket = zmq_socket(context, ZMQ_PAIR);
    if (!peer) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        require(zmq_connect(socket, endpoint) == 0, "cannot connect");
        (throughput ? send_tuples : echo_pings)(socket);
        pause(); /* closing first could lose the last frames */
        return EXIT_FAILURE;
    }
    require(zmq_bind(socket, endpoint) == 0, "cannot bind");
    (throughput ? receive_tuples : time_pings)(socket);
    kill(peer, SIGKILL);
    waitpid(peer, NULL, 0);
    zmq_close(socket);
    zmq_ctx_term(context);
    return EXIT_SUCCESS;
}
