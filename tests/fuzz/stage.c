#include "fuzz/stage.h"

#include "fuzz/fuzz.h"
#include <sleet/sleet.h>

#define READINGS .fields = SLEET_FIELDS("device", "ts", "value"), .time = "ts", SLEET_INLET(0)

static const sleet_topology topology = {
    .workers = 2,
    .components = SLEET_COMPONENTS(
        {.name = "a", READINGS}, {.name = "b", READINGS},
        {.name = "bloom",
         .inputs = SLEET_INPUTS({.from = "a"}),
         SLEET_DEDUP(.key = SLEET_FIELDS("device", "ts"))},
        {.name = "exact",
         .inputs = SLEET_INPUTS({.from = "b"}),
         SLEET_DEDUP(.key = SLEET_FIELDS("device", "ts"), .mode = SLEET_DEDUP_EXACT)},
        {.name = "rows",
         .inputs = SLEET_INPUTS({.from = "bloom"}, {.from = "exact"}),
         SLEET_TIME_JOIN(.key = SLEET_FIELDS("device"))}),
};

void stage_open(stage *s) {
    static const sleet_time clock;
    static plan *shared;
    sleet_error err;
    if (!shared)
        REQUIRE(plan_new(&topology, &(sleet_options){.clock = &clock}, &shared, &err) == SLEET_OK);
    REQUIRE(transport_new_pair(&s->near_end, &s->far_end) == SLEET_OK);
    REQUIRE(peer_links_init(&s->peers, s->near_end, 0, 2, 0, &err) == SLEET_OK);
    REQUIRE(worker_new(shared, &s->peers, &s->worker, &err) == SLEET_OK);
    REQUIRE(worker_start(s->worker, &err) == SLEET_OK);
}

void stage_close(stage *s) {
    worker_free(s->worker);
    peer_links_release(&s->peers);
    transport_free(s->near_end);
    transport_free(s->far_end);
}
