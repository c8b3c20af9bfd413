/* A sink's record in a checkpoint: the numbers below, the database that the sealed spool is for,
 * and the name and the rules of each field that its rows have. The job may have another database
 * and other fields by the time it is restored. */
#include "sink.h"

#include <sleet/codec.h>

/* Layouts 1 and 2 end before GENERATION. Spools of layout 1 have only the row marks for wanted and
 * refused, which mean the same later. */
enum { LAYOUT_VERSION = 3 };
enum {
    VERSION,
    SPOOL_NUMBER,
    SPOOL_SIZE,
    GENERATION,
    FINGERPRINT,
    KEY_IS_STATED,
    DATABASE,
    FIELDS
};

enum { IN_KEY = 1 << 0, IS_TIME = 1 << 1, IS_ADDED = 1 << 2, TYPE_SHIFT = 3 };

static uint64_t pack_rules(field_rules rules) {
    return (uint64_t)rules.type << TYPE_SHIFT | (rules.in_key ? IN_KEY : 0U) |
           (rules.is_time ? IS_TIME : 0U) | (rules.is_added ? IS_ADDED : 0U);
}

static field_rules unpack_rules(uint64_t bits) {
    return (field_rules){.type = (sleet_column_type)(bits >> TYPE_SHIFT),
                         .in_key = bits & IN_KEY,
                         .is_time = bits & IS_TIME,
                         .is_added = bits & IS_ADDED};
}

/* A table may have as many columns as a record has values, so the fields go in as one binary. */
static sleet_status pack_fields(const row_shape *shape, sleet_buffer *out) {
    for (size_t i = 0; i < shape->fields->count; i++)
        SLEET_TRY(sleet_values_encode(SLEET_VALUES(sleet_text(shape->fields->names[i]),
                                                   sleet_u64(pack_rules(shape->rules[i]))),
                                      out));
    return SLEET_OK;
}

sleet_status saved_write_sink(sleet_context *ctx, const database_sink *self) {
    sleet_buffer fields = {0};
    sleet_status status = pack_fields(self->sealed_shape, &fields);
    const sleet_value record[] = {
        [VERSION] = sleet_u64(LAYOUT_VERSION),
        [SPOOL_NUMBER] = sleet_u64(self->sealed.number),
        [SPOOL_SIZE] = sleet_u64(self->sealed.size),
        [GENERATION] = sleet_u64(self->generation),
        [FINGERPRINT] = sleet_u64(self->sealed_fingerprint),
        [KEY_IS_STATED] = sleet_u64(self->sealed_shape->key_is_stated),
        [DATABASE] = sleet_binary(self->sealed_for, strlen(self->sealed_for)),
        [FIELDS] = sleet_binary(fields.data, fields.size),
    };
    if (status == SLEET_OK)
        status = sleet_save(ctx, sleet_home_group(ctx), (sleet_values){record, FIELDS + 1});
    sleet_buffer_release(&fields);
    return status;
}

static sleet_status unpack_fields(sleet_str packed, sleet_arena *arena, row_shape *out) {
    const size_t most = packed.size / 3; /* a field takes at least that many bytes */
    const char **names = sleet_arena_alloc(arena, most, sizeof *names);
    field_rules *rules = sleet_arena_alloc(arena, most, sizeof *rules);
    size_t count = 0;
    for (; packed.size && !arena->exhausted; count++) {
        sleet_value field[2];
        size_t size;
        uint64_t bits;
        if (sleet_values_decode(&packed, field, 2, &size) != SLEET_OK || size != 2 ||
            field[0].type != SLEET_STRING || sleet_get_u64(&field[1], &bits) != SLEET_OK ||
            bits >> TYPE_SHIFT > SLEET_COLUMN_BOOL)
            return SLEET_ERR_STATE;
        names[count] = sleet_arena_printf(arena, "%.*s", (int)field[0].size, field[0].data);
        rules[count] = unpack_rules(bits);
        out->has_key |= rules[count].in_key;
    }
    out->fields = sleet_arena_copy(arena, &(sleet_fields){names, count}, sizeof *out->fields);
    out->rules = rules;
    return arena->exhausted ? SLEET_ERR_MEMORY : count ? SLEET_OK : SLEET_ERR_STATE;
}

/* Layouts 1 and 2 have their fields in the setting "columns", as "a", "b". Each is taken to have
 * the rules of today's field of that name. */
static sleet_status recall_fields(sleet_context *ctx, database_sink *self) {
    static const char between[] = "\", \"";
    const row_shape *today = &self->target.shape;
    const char *list = sleet_saved_setting(ctx, "columns");
    char same[4096]; /* a long list was cut to this size */
    if (!list || strlen(list) < 2 ||
        strcmp(list, sleet_fields_format(today->fields, same, sizeof same)) == 0)
        return SLEET_OK;

    sleet_arena *arena = sleet_context_arena(ctx);
    const char **names = sleet_arena_alloc(arena, strlen(list), sizeof *names);
    field_rules *rules = sleet_arena_alloc(arena, strlen(list), sizeof *rules);
    size_t count = 0;
    for (const char *at = list + 1; at && !arena->exhausted; count++) {
        const char *end = strstr(at, between);
        const size_t size = end ? (size_t)(end - at) : strlen(at) - (*at != '\0');
        names[count] = sleet_arena_printf(arena, "%.*s", (int)size, at);
        if (names[count] && sleet_fields_contains(today->fields, names[count]))
            rules[count] = today->rules[sleet_fields_index(today->fields, names[count])];
        at = end ? end + strlen(between) : NULL;
    }
    self->restored_shape = *today;
    self->restored_shape.fields =
        sleet_arena_copy(arena, &(sleet_fields){names, count}, sizeof(sleet_fields));
    self->restored_shape.rules = rules;
    self->sealed_shape = &self->restored_shape;
    return arena->exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

static sleet_status recall_database(sleet_context *ctx, database_sink *self,
                                    const sleet_value *saved) {
    if (saved->type != SLEET_BINARY) return SLEET_ERR_STATE;
    const char *before =
        sleet_arena_printf(sleet_context_arena(ctx), "%.*s", (int)saved->size, saved->data);
    if (!before) return SLEET_ERR_MEMORY;
    if (!self->sealed.number || strcmp(before, self->database) == 0) return SLEET_OK;
    sleet_log(ctx, SLEET_LOG_WARNING, "it now writes to %s; earlier rows went to %s",
              self->database, before);
    self->sealed_for = before;
    return SLEET_OK;
}

static sleet_status read_record(sleet_context *ctx, database_sink *self, sleet_values record) {
    uint64_t numbers[DATABASE] = {0};
    for (size_t i = 0; i < record.count && i < DATABASE; i++)
        if (sleet_get_u64(&record.items[i], &numbers[i]) != SLEET_OK) return SLEET_ERR_STATE;
    const bool has_fields = numbers[VERSION] == LAYOUT_VERSION;
    if (!numbers[VERSION] || numbers[VERSION] > LAYOUT_VERSION ||
        record.count != (has_fields ? FIELDS + 1 : GENERATION))
        return SLEET_ERR_STATE;
    self->sealed.number = numbers[SPOOL_NUMBER];
    self->sealed.size = numbers[SPOOL_SIZE];
    self->generation = numbers[GENERATION];
    self->sealed_fingerprint = numbers[FINGERPRINT];
    if (!has_fields) return recall_fields(ctx, self);
    SLEET_TRY(recall_database(ctx, self, &record.items[DATABASE]));

    const sleet_value *fields = &record.items[FIELDS];
    if (fields->type != SLEET_BINARY) return SLEET_ERR_STATE;
    self->restored_shape = (row_shape){.key_is_stated = numbers[KEY_IS_STATED]};
    self->sealed_shape = &self->restored_shape;
    return unpack_fields((sleet_str){fields->data, fields->size}, sleet_context_arena(ctx),
                         &self->restored_shape);
}

sleet_status sink_restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    (void)key_group;
    database_sink *self = sleet_state(ctx);
    const sleet_status status = read_record(ctx, self, record);
    if (status == SLEET_ERR_STATE)
        return sleet_fail(ctx, status, "its saved state is damaged, or of another version");
    self->is_restored = true;
    self->has_written = self->sealed.number > 0;
    self->progress = self->has_written ? SPOOL_DUE : SPOOL_COMMITTED;
    return status;
}
