/* A database sink's settings, and its life as a task: opening, saving and closing. */
#include "sink.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum { DEFAULT_BATCH_SIZE = 5000 };
#define DEFAULT_DELAY SLEET_MILLIS(100)
#define DEFAULT_TIMEOUT SLEET_SECONDS(30)
#define DEFAULT_SPOOL_BYTES (UINT64_C(4) << 30)

void sink_keep_config(void *config, sleet_arena *arena) {
    sleet_database_sink_config *kept = config;
    kept->url = sleet_arena_text(arena, kept->url);
    kept->table = sleet_arena_text(arena, kept->table);
    kept->key = sleet_arena_fields(arena, kept->key);
    sleet_typed_column *types =
        sleet_arena_copy(arena, kept->types.items, kept->types.count * sizeof *types);
    for (size_t i = 0; types && i < kept->types.count; i++)
        types[i].name = sleet_arena_text(arena, types[i].name);
    kept->types.items = types;
}

static sleet_database_sink_config with_defaults(const sleet_context *ctx) {
    sleet_database_sink_config config = *(const sleet_database_sink_config *)sleet_config(ctx);
    if (!config.table) config.table = sleet_component_name(ctx);
    if (!config.batch_size) config.batch_size = DEFAULT_BATCH_SIZE;
    if (!config.spool_bytes_max) config.spool_bytes_max = DEFAULT_SPOOL_BYTES;
    config.delay = sleet_duration_or(config.delay, DEFAULT_DELAY);
    config.timeout = sleet_duration_or(config.timeout, DEFAULT_TIMEOUT);
    return config;
}

static const char *settings_fault(const sleet_context *ctx) {
    const sleet_database_sink_config *config = sleet_config(ctx);
    if (!config || !config->url || !*config->url)
        return "it needs a `path` (SQLite) or a `url` (PostgreSQL)";
    if (config->table && !*config->table) return "`table` is empty";
    if ((unsigned)config->time_unit > SLEET_UNIT_NS)
        return "`time_unit` must be SLEET_UNIT_S, _MS, _US or _NS";
    if (config->timeout < 0) return "`timeout` must be positive";
    if (config->delay < SLEET_NO_TIME || config->retry_for < SLEET_NO_TIME)
        return "`delay` and `retry_for` must be positive, or SLEET_NO_TIME";
    if ((unsigned)config->on_conflict > SLEET_CONFLICT_REJECT)
        return "`on_conflict` must be SLEET_CONFLICT_MERGE or SLEET_CONFLICT_REJECT";
    if (config->key && config->append_only) return "it has both a `key` and `append_only`";

    const sleet_fields *fields = sleet_input_schema(ctx, 0)->fields;
    for (size_t i = 1; i < sleet_input_count(ctx); i++)
        if (!sleet_fields_equal(fields, sleet_input_schema(ctx, i)->fields))
            return "its inputs must have the same fields, since they go to one table";
    return sleet_fields_count(fields) ? NULL : "its input has no fields";
}

/* The address is no setting: it may hold a password, and a database may move, or be replaced by
 * one at another address when it is dead. Nor are the fields, which a spool keeps. */
sleet_status sink_declare(sleet_context *ctx) {
    const char *fault = settings_fault(ctx);
    if (fault) return sleet_fail(ctx, SLEET_ERR_INVALID, "%s", fault);
    sleet_declare_traits(ctx, SLEET_ONE_TASK | SLEET_REPLAY_SAFE);

    const sleet_database_sink_config config = with_defaults(ctx);
    sink_target target;
    SLEET_TRY(target_plan(ctx, &config, &target));
    if (config.key && !target.shape.has_key)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "`key` is empty, and its input has no event time");

    char unit[SLEET_TIME_TEXT_MAX];
    sleet_duration_format(sleet_time_unit_length(config.time_unit), unit);
    SLEET_TRY(sleet_declare_setting(ctx, "time_unit", "%s", unit));
    return sleet_declare_setting(ctx, "table", "%s", config.table);
}

sleet_status sink_declare_place(sleet_context *ctx, const char *database) {
    sleet_arena *arena = sleet_context_arena(ctx);
    return sleet_declare_place(
        ctx,
        database ? sleet_arena_printf(arena, "%s %s", database, with_defaults(ctx).table) : NULL);
}

sleet_status sink_open(sleet_context *ctx, const sink_driver *driver, const char *database) {
    database_sink *self = sleet_state(ctx);
    self->open.fd = self->sealed.fd = -1;
    self->driver = driver;
    self->database = self->sealed_for = database;
    self->sealed_shape = &self->target.shape;
    self->config = with_defaults(ctx);
    self->mode = sleet_job_mode(ctx);
    self->schema = sleet_input_schema(ctx, 0);
    SLEET_TRY(target_plan(ctx, &self->config, &self->target));
    sleet_arena *arena = sleet_context_arena(ctx);
    self->row = sleet_arena_alloc(arena, self->target.shape.fields->count, sizeof *self->row);
    self->last_rows = sleet_arena_alloc(arena, sleet_task_count_of(ctx, self->schema->component),
                                        sizeof *self->last_rows);
    if (!database || arena->exhausted) return SLEET_ERR_MEMORY;
    SLEET_TRY(sleet_counter(ctx, "failed_cells", &self->failed_cells));
    SLEET_TRY(sleet_counter(ctx, "retries", &self->retries));
    SLEET_TRY(sleet_gauge(ctx, "store_down", SLEET_GAUGE_MAX, &self->down));
    return sleet_gauge(ctx, "unwritten", SLEET_GAUGE_SUM, &self->unwritten);
}

static sleet_status open_spool(sleet_context *ctx, const char *folder, spool *file) {
    file->path =
        sleet_arena_printf(sleet_context_arena(ctx), "%s/spool-%" PRIu64, folder, file->number % 2);
    if (!file->path) return SLEET_ERR_MEMORY;
    return sleet_file_claim(ctx, file->path, O_CREAT, 0600, &file->fd);
}

static sleet_status open_spools(sleet_context *ctx, database_sink *self) {
    const char *folder;
    SLEET_TRY(sleet_state_folder(ctx, &folder));
    self->open.number = self->sealed.number + 1;
    SLEET_TRY(open_spool(ctx, folder, &self->sealed));
    SLEET_TRY(open_spool(ctx, folder, &self->open));
    SLEET_TRY(spool_empty(&self->open, sleet_context_error(ctx)));

    const int names = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const int code = names < 0 || fsync(names) != 0 ? errno : 0;
    if (names >= 0) close(names);
    return code ? sleet_fail(ctx, SLEET_ERR_IO, "cannot sync %s: %s", folder, strerror(code))
                : SLEET_OK;
}

static sleet_status start_writer(sleet_context *ctx, database_sink *self) {
    const char *name = sleet_component_name(ctx);
    if (!self->is_restored) self->generation = sleet_checkpoint_number(ctx);
    if (self->generation)
        name = sleet_arena_printf(sleet_context_arena(ctx), "%s@%" PRIu64, name, self->generation);
    if (!name) return SLEET_ERR_MEMORY;
    return writer_new(ctx, name, self->driver, &self->target, &self->config, &self->writer);
}

/* The check shows a wrong password or table before the first tuple. */
sleet_status sink_start(sleet_context *ctx) {
    database_sink *self = sleet_state(ctx);
    if (self->mode == SLEET_CHECKPOINTED) SLEET_TRY(open_spools(ctx, self));
    SLEET_TRY(start_writer(ctx, self));
    self->command = (sink_command){
        .step = SINK_CHECK, .batch = &self->writing.rows, .shape = &self->target.shape};
    self->busy = true;
    writer_submit(self->writer, self->command);
    return SLEET_OK;
}

/* Seals the open spool. `flush` has had its rows tried, which happens only after the last sealed
 * spool is committed, so that one's file is free. */
sleet_status sink_save(sleet_context *ctx) {
    database_sink *self = sleet_state(ctx);
    if (self->open.size) {
        const spool spent = self->sealed;
        self->sealed = self->open;
        self->open = (spool){.fd = spent.fd, .path = spent.path, .number = self->sealed.number + 1};
        self->sealed_shape = &self->target.shape;
        self->sealed_fingerprint = spool_fingerprint(&self->sealed);
        self->tried = 0;
        self->sealed_at = sleet_checkpoint_number(ctx);
        self->progress = SPOOL_SEALED;
        SLEET_TRY(sleet_save_file(ctx, self->sealed.fd, self->sealed.path));
    }
    return saved_write_sink(ctx, self);
}

void sink_close(sleet_context *ctx) {
    database_sink *self = sleet_state(ctx);
    writer_free(self->writer);
    sleet_buffer_release(&self->filling.rows);
    sleet_buffer_release(&self->writing.rows);
    holds_release(&self->holds);
    if (self->open.fd >= 0) close(self->open.fd);
    if (self->sealed.fd >= 0) close(self->sealed.fd);
}
