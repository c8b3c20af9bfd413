/* Slots of 8 bytes, probed linearly, point to nodes that never move. A node holds a header, the
 * entry and the key. Nodes are cut from chunks in a few sizes, each with its own free list. */
#include <sleet/table.h>

#include <stdlib.h>

enum {
    GRAIN = 16,           /* nodes are sized and placed in these units */
    INLINE_KEY_MAX = 256, /* a larger key has an allocation of its own */
    SIZE_CLASSES = INLINE_KEY_MAX / GRAIN + 1,

    OFFSET_BITS = 12,
    CHUNK_BYTES_MIN = 512,
    CHUNK_BYTES_MAX = GRAIN << OFFSET_BITS,
    CHUNKS_MAX = (1 << (32 - OFFSET_BITS)) - 1,

    CACHE_LINE = 64,
    SLOTS_MIN = 8,
};

/* One more than a node's chunk number and its offset there, so that 0 is no node. */
typedef uint32_t node_ref;

typedef struct slot {
    uint32_t hash; /* the low half: the high bits pick the task, so its keys share them */
    node_ref node;
} slot;

typedef enum node_state { NODE_FREE, NODE_INLINE_KEY, NODE_OUTSIDE_KEY } node_state;

typedef struct node {
    union {
        uint64_t hash;
        node_ref next_free;
    };
    node_ref self;
    uint16_t key_count;
    uint8_t size_class; /* the grains that it has beyond those of a node with an empty key */
    uint8_t state;
} node;
_Static_assert(sizeof(node) == GRAIN && GRAIN % _Alignof(max_align_t) == 0, "entries are aligned");

typedef struct chunk {
    char *bytes;
    uint32_t used, size;
} chunk;

struct sleet_table {
    slot *slots;
    size_t mask, count;
    chunk *chunks;
    uint32_t chunk_count, chunk_capacity;
    size_t entry_size;
    size_t key_offset, bare_size; /* within a node; of a node with an empty key */
    size_t node_bytes;            /* chunks and outside keys */
    size_t outside_keys;
    node_ref free_nodes[SIZE_CLASSES];
};

static size_t round_up(size_t size, size_t unit) {
    return (size + unit - 1) / unit * unit;
}

/* Nodes */

static inline node *node_at(const sleet_table *table, node_ref ref) {
    const size_t place = ref - 1, offset = place % (1 << OFFSET_BITS) * GRAIN;
    return (node *)(table->chunks[place >> OFFSET_BITS].bytes + offset);
}

static inline node *node_of(const void *entry) {
    return (node *)entry - 1;
}

static inline size_t node_size(const sleet_table *table, size_t size_class) {
    return table->bare_size + size_class * GRAIN;
}

/* Holds the key's cells and data, or a pointer to them. */
static inline void *key_room(const sleet_table *table, const node *of) {
    return (char *)of + table->key_offset;
}

static inline sleet_value *key_cells(const sleet_table *table, const node *of) {
    void *room = key_room(table, of);
    return of->state == NODE_OUTSIDE_KEY ? *(sleet_value **)room : room;
}

static inline sleet_values key_of(const sleet_table *table, const node *of) {
    return (sleet_values){key_cells(table, of), of->key_count};
}

/* Chunks grow with the table. A node that is larger than any chunk has one to itself. */
static bool add_chunk(sleet_table *table, size_t least) {
    if (table->chunk_count == CHUNKS_MAX) return false;
    if (table->chunk_count == table->chunk_capacity) {
        const uint32_t capacity = 2 * table->chunk_capacity + 4;
        chunk *chunks = realloc(table->chunks, capacity * sizeof *chunks);
        if (!chunks) return false;
        table->chunks = chunks;
        table->chunk_capacity = capacity;
    }
    size_t size = table->node_bytes / 2 + CHUNK_BYTES_MIN;
    if (size > CHUNK_BYTES_MAX) size = CHUNK_BYTES_MAX;
    size = size < least ? least : size - size % least;
    void *bytes; /* aligned, so that nodes of a cache line's size each take just one */
    if (posix_memalign(&bytes, CACHE_LINE, size)) return false;
    table->chunks[table->chunk_count++] = (chunk){.bytes = bytes, .size = (uint32_t)size};
    table->node_bytes += size;
    return true;
}

static node *take_node(sleet_table *table, size_t size_class) {
    if (table->free_nodes[size_class]) {
        node *reused = node_at(table, table->free_nodes[size_class]);
        table->free_nodes[size_class] = reused->next_free;
        return reused;
    }
    const size_t size = node_size(table, size_class);
    chunk *last = table->chunk_count ? &table->chunks[table->chunk_count - 1] : NULL;
    if (!last || last->size - last->used < size) {
        if (!add_chunk(table, size)) return NULL;
        last = &table->chunks[table->chunk_count - 1];
    }
    node *cut = (node *)(last->bytes + last->used);
    cut->self = ((table->chunk_count - 1) << OFFSET_BITS) + last->used / GRAIN + 1;
    cut->size_class = (uint8_t)size_class;
    last->used += (uint32_t)size;
    return cut;
}

static node *new_node(sleet_table *table, sleet_values key, uint64_t hash) {
    if (key.count > UINT16_MAX) return NULL;
    const size_t footprint = sleet_values_footprint(key);
    sleet_value *outside = NULL;
    if (footprint > INLINE_KEY_MAX && !(outside = malloc(footprint))) return NULL;
    const size_t size = round_up(table->key_offset + (outside ? sizeof outside : footprint), GRAIN);
    node *made = take_node(table, (size - table->bare_size) / GRAIN);
    if (!made) {
        free(outside);
        return NULL;
    }
    made->hash = hash;
    made->key_count = (uint16_t)key.count;
    made->state = outside ? NODE_OUTSIDE_KEY : NODE_INLINE_KEY;
    if (outside) {
        *(sleet_value **)key_room(table, made) = outside;
        table->node_bytes += footprint;
        table->outside_keys++;
    }
    sleet_values_copy_to(key, key_cells(table, made));
    memset(made + 1, 0, table->entry_size);
    return made;
}

static void release_node(sleet_table *table, node *old) {
    if (old->state == NODE_OUTSIDE_KEY) {
        table->node_bytes -= sleet_values_footprint(key_of(table, old));
        free(key_cells(table, old));
        table->outside_keys--;
    }
    old->state = NODE_FREE;
    old->next_free = table->free_nodes[old->size_class];
    table->free_nodes[old->size_class] = old->self;
}

/* Slots */

static inline slot *vacancy(slot *slots, size_t mask, uint32_t hash) {
    size_t at = hash & mask;
    while (slots[at].node) at = (at + 1) & mask;
    return &slots[at];
}

static bool grow_slots(sleet_table *table) {
    if (table->mask > UINT32_MAX / 4) return false;
    const size_t mask = 2 * table->mask + 1;
    slot *slots = calloc(mask + 1, sizeof *slots);
    if (!slots) return false;
    for (size_t i = 0; i <= table->mask; i++)
        if (table->slots[i].node) *vacancy(slots, mask, table->slots[i].hash) = table->slots[i];
    free(table->slots);
    table->slots = slots;
    table->mask = mask;
    return true;
}

/* Later slots move back into the gap, so there are no tombstones to lengthen probes. */
static void vacate(sleet_table *table, size_t gap) {
    slot *const slots = table->slots;
    const size_t mask = table->mask;
    for (size_t at = (gap + 1) & mask; slots[at].node; at = (at + 1) & mask) {
        const size_t from_home = (at - slots[at].hash) & mask;
        if (from_home < ((at - gap) & mask)) continue;
        slots[gap] = slots[at];
        gap = at;
    }
    slots[gap] = (slot){0};
}

/* The table */

sleet_status sleet_table_new(size_t entry_size, sleet_table **out) {
    *out = NULL;
    if (entry_size > UINT32_MAX / 2) return SLEET_ERR_LIMIT;
    sleet_table *table = malloc(sizeof *table);
    slot *slots = calloc(SLOTS_MIN, sizeof *slots);
    if (!table || !slots) {
        free(table);
        free(slots);
        return SLEET_ERR_MEMORY;
    }
    const size_t key_offset = sizeof(node) + round_up(entry_size, _Alignof(sleet_value));
    *table = (sleet_table){.slots = slots,
                           .mask = SLOTS_MIN - 1,
                           .entry_size = entry_size,
                           .key_offset = key_offset,
                           .bare_size = round_up(key_offset, GRAIN)};
    *out = table;
    return SLEET_OK;
}

void sleet_table_free(sleet_table *table) {
    if (!table) return;
    for (void *entry = NULL; table->outside_keys && (entry = sleet_table_next(table, entry));)
        release_node(table, node_of(entry));
    for (size_t i = 0; i < table->chunk_count; i++) free(table->chunks[i].bytes);
    free(table->chunks);
    free(table->slots);
    free(table);
}

void *sleet_table_find(const sleet_table *table, sleet_values key, uint64_t hash) {
    for (size_t at = (size_t)hash & table->mask; table->slots[at].node;
         at = (at + 1) & table->mask) {
        if (table->slots[at].hash != (uint32_t)hash) continue;
        node *candidate = node_at(table, table->slots[at].node);
        if (sleet_values_equal(key_of(table, candidate), key)) return candidate + 1;
    }
    return NULL;
}

static void *add(sleet_table *table, sleet_values key, uint64_t hash) {
    const bool crowded = table->count >= (table->mask + 1) / 2;
    if (crowded && !grow_slots(table)) return NULL;
    node *made = new_node(table, key, hash);
    if (!made) return NULL;
    *vacancy(table->slots, table->mask, (uint32_t)hash) = (slot){(uint32_t)hash, made->self};
    table->count++;
    return made + 1;
}

void *sleet_table_insert(sleet_table *table, sleet_values key, uint64_t hash) {
    void *entry = sleet_table_find(table, key, hash);
    return entry ? entry : add(table, key, hash);
}

/* Most keys lie in their own slot or the next, and choosing between those takes no branch. */
void *sleet_table_guess(const sleet_table *table, uint64_t hash) {
    const size_t home = (size_t)hash & table->mask;
    const slot likely =
        table->slots[(home + (table->slots[home].hash != (uint32_t)hash)) & table->mask];
    if (likely.hash != (uint32_t)hash || !likely.node) return NULL;
    node *candidate = node_at(table, likely.node);
    __builtin_prefetch(candidate);
    __builtin_prefetch((const sleet_value *)key_room(table, candidate) + 1);
    return candidate + 1;
}

void sleet_table_prefetch(const sleet_table *table, uint64_t hash) {
    __builtin_prefetch(&table->slots[(size_t)hash & table->mask]);
}

void sleet_table_remove(sleet_table *table, void *entry) {
    node *old = node_of(entry);
    size_t at = (size_t)old->hash & table->mask;
    while (table->slots[at].node != old->self) at = (at + 1) & table->mask;
    vacate(table, at);
    release_node(table, old);
    table->count--;
}

/* Walks the chunks, not the slots: that is the order of memory, and removal does not change it. */
void *sleet_table_next(const sleet_table *table, const void *entry) {
    size_t number = 0, offset = 0;
    if (entry) {
        const node *last = node_of(entry);
        number = (last->self - 1) >> OFFSET_BITS;
        offset = (size_t)((const char *)last - table->chunks[number].bytes) +
                 node_size(table, last->size_class);
    }
    for (; number < table->chunk_count; number++, offset = 0) {
        const chunk *in = &table->chunks[number];
        while (offset < in->used) {
            node *next = (node *)(in->bytes + offset);
            if (next->state != NODE_FREE) return next + 1;
            offset += node_size(table, next->size_class);
        }
    }
    return NULL;
}

sleet_values sleet_table_key(const sleet_table *table, const void *entry) {
    return key_of(table, node_of(entry));
}

uint64_t sleet_table_hash(const sleet_table *table, const void *entry) {
    (void)table;
    return node_of(entry)->hash;
}

size_t sleet_table_count(const sleet_table *table) {
    return table->count;
}

size_t sleet_table_bytes(const sleet_table *table) {
    return sizeof *table + (table->mask + 1) * sizeof(slot) +
           table->chunk_capacity * sizeof(chunk) + table->node_bytes;
}
