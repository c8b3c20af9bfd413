/* The file sink where its path has strftime fields: each row goes to the file of its event time.
 *
 * It keeps a table of the files that it has in use, a few of which are open. A checkpoint saves the
 * mark of each, and the undo log has those of files that were taken into use since, so a restart
 * can cut them all back. A live job forgets the files that it has not written lately. A job over
 * finished input writes each file anew, and so must remember them all. */
#include "operators/connectors/path.h"
#include "period.h"
#include "rotation.h"
#include "sink_config.h"
#include "takeover.h"
#include "undo_log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sleet/table.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LAYOUT = 1, OPEN_FILES_MAX = 32 };

typedef struct period_file {
    output out; /* its path is the entry's key, which ends in a NUL */
    output_mark mark;
    uint64_t style;  /* of the rows that this job has written to it; 0 before the first */
    bool is_unsaved; /* it has grown since `mark` */
} period_file;

typedef struct period_sink {
    row_text rows;
    sleet_table *files;
    size_t open_count;
    sleet_duration step;
    bool replaces; /* whether a file that is not in the table loses what it holds */

    uint64_t undo_until; /* the checkpoint that ends the need for the undo log; 0 if it is empty */
    sleet_time newest;   /* of the rows in this run */
    sleet_time next_removal;

    sleet_buffer text;
    sleet_batch part; /* the rows of a batch that go to one file */
} period_sink;

static sleet_status period_declare(sleet_context *ctx) {
    SLEET_TRY(sink_check(ctx));
    const sleet_file_sink_config *config = sleet_config(ctx);
    if (config->bytes_max)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "a file for each period takes no `bytes_max`");
    if (config->keep < 0 || (config->keep && !period_is_dated(config->path)))
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "`keep` needs a time above zero, and a path that tells each file's date, "
                          "as %%Y-%%m-%%d does");
    row_text rows;
    SLEET_TRY(sink_init_rows(ctx, &rows));
    return sink_takes_rejects(ctx) ? SLEET_OK
                                   : sleet_declare_place(ctx, path_canonical(ctx, config->path));
}

/* The table of files */

static sleet_status make_folders_of(sleet_context *ctx, const char *path) {
    char folder[PATH_MAX];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        if (access(folder, F_OK) != 0 &&
            ((mkdir(folder, 0777) != 0 && errno != EEXIST) || !output_sync_folder_of(folder)))
            return sleet_fail(ctx, SLEET_ERR_IO, "cannot make %s: %s", folder, strerror(errno));
    }
    return SLEET_OK;
}

static period_file *find_file(period_sink *sink, const char *path, bool *is_new) {
    const sleet_values key = SLEET_VALUES(sleet_string(path, strlen(path) + 1));
    period_file *file = sleet_table_insert(sink->files, key, sleet_values_hash(key));
    *is_new = file && !file->out.path;
    if (*is_new) file->out = output_at(sleet_table_key(sink->files, file).items[0].data);
    return file;
}

#define FOR_EACH_FILE(file, sink) \
    for (period_file * (file) = NULL; ((file) = sleet_table_next((sink)->files, file));)

static void close_file(period_sink *sink, period_file *file) {
    sink->open_count -= file->out.fd >= 0;
    output_close(&file->out);
}

/* Closes the files that were not written since the last checkpoint, or all if too many are open. */
static sleet_status make_room(sleet_context *ctx, period_sink *sink, const period_file *wanted) {
    const bool is_crowded = sink->open_count >= OPEN_FILES_MAX;
    FOR_EACH_FILE(file, sink) {
        if (file == wanted || (file->is_unsaved && !is_crowded)) continue;
        if (file->is_unsaved && file->out.fd >= 0)
            SLEET_TRY(output_get_mark(&file->out, &file->mark, sleet_context_error(ctx)));
        close_file(sink, file);
        if (!sink->replaces && !(file->is_unsaved && sleet_state_id(ctx)))
            sleet_table_remove(sink->files, file);
    }
    return SLEET_OK;
}

/* Logs where this job's rows begin, before any is written. */
static sleet_status begin_rows(sleet_context *ctx, period_sink *sink, period_file *file) {
    sleet_error *err = sleet_context_error(ctx);
    if (sleet_state_id(ctx)) {
        SLEET_TRY(output_get_mark(&file->out, &file->mark, err));
        SLEET_TRY(undo_log_append(ctx, file->out.path, file->mark));
        sink->undo_until = sleet_checkpoint_number(ctx) + 1;
    }
    return rotation_write_header(&file->out, &sink->rows, err);
}

static sleet_status open_file(sleet_context *ctx, period_sink *sink, period_file *file,
                              bool is_new) {
    SLEET_TRY(make_room(ctx, sink, file));
    SLEET_TRY(make_folders_of(ctx, file->out.path));
    SLEET_TRY(output_open(&file->out, ctx, 0));
    sink->open_count++;
    if (is_new && sink->replaces) SLEET_TRY(output_empty(&file->out, sleet_context_error(ctx)));
    const uint64_t style = rotation_style(&sink->rows);
    if (file->out.size && file->style && file->style != style)
        SLEET_TRY(rotation_set_aside(&file->out, ctx));
    file->style = style;
    SLEET_TRY(rotation_adopt(&file->out, &sink->rows, ctx));
    const bool is_as_left = !is_new && file->out.size == file->mark.size;
    return is_as_left ? SLEET_OK : begin_rows(ctx, sink, file);
}

/* Writing */

static sleet_status write_rows(sleet_context *ctx, period_sink *sink, sleet_time time,
                               sleet_batch *rows) {
    char path[PATH_MAX];
    if (!period_path(sink->rows.style.path, time, path))
        return sleet_fail(ctx, SLEET_ERR_IO, "%s gives too long a path", sink->rows.style.path);
    bool is_new;
    period_file *file = find_file(sink, path, &is_new);
    if (!file) return SLEET_ERR_MEMORY;
    if (file->out.fd < 0) {
        SLEET_TRY(open_file(ctx, sink, file, is_new));
    } else {
        if (access(path, F_OK) != 0) SLEET_TRY(make_folders_of(ctx, path));
        SLEET_TRY(rotation_follow(&file->out, &sink->rows, ctx, &is_new));
        if (is_new) SLEET_TRY(begin_rows(ctx, sink, file));
    }
    file->is_unsaved = true;
    sink->text.size = 0;
    SLEET_TRY(row_text_encode(&sink->rows, rows, &sink->text));
    return output_write(&file->out, &(sleet_str){sink->text.data, sink->text.size},
                        sleet_context_error(ctx));
}

/* Age counts from the newest row, but not from one that is ahead of the wall clock. So neither a
 * device's wrong clock nor the gateway's removes a file early. */
static void remove_old_files(sleet_context *ctx, period_sink *sink) {
    const sleet_duration keep = sink->rows.style.keep;
    const sleet_time wall = sleet_wall_time(ctx), now = sink->newest < wall ? sink->newest : wall;
    if (!keep || now == SLEET_TIME_MIN || now < sink->next_removal) return;
    period_remove_before(ctx, sink->rows.style.path, sleet_time_sub(now, keep));
    sink->next_removal = sleet_time_add(now, keep / 16 < sink->step ? keep / 16 : sink->step);
}

/* Writes the rows from `first` on that lie in its step, and marks them as done. */
static sleet_status write_step(sleet_context *ctx, period_sink *sink, sleet_batch *in,
                               const sleet_time *times, bool *done, size_t first) {
    const sleet_duration into = (times[first] % sink->step + sink->step) % sink->step;
    const sleet_time start = sleet_time_sub(times[first], into);
    uint16_t rows[SLEET_BATCH_ROWS_MAX];
    size_t count = 0;
    for (size_t row = first; row < in->count; row++) {
        if (times[row] < start || (uint64_t)times[row] - (uint64_t)start >= (uint64_t)sink->step)
            continue;
        done[row] = true;
        rows[count++] = (uint16_t)row;
    }
    if (count == in->count) return write_rows(ctx, sink, times[first], in);

    for (size_t written = 0, taken; written < count; written += taken) {
        SLEET_TRY(sleet_batch_start(&sink->part, in->width, count - written));
        SLEET_TRY(
            sleet_batch_append_rows(&sink->part, in, rows + written, count - written, &taken));
        SLEET_TRY(write_rows(ctx, sink, times[first], &sink->part));
    }
    return SLEET_OK;
}

/* A stream without event time, such as that of rejects, goes by the wall clock. */
static sleet_status period_process(sleet_context *ctx, sleet_batch *in) {
    period_sink *sink = sleet_state(ctx);
    const size_t time_field = sleet_input_schema(ctx, 0)->time_field;
    const sleet_time wall = sleet_wall_time(ctx);
    sleet_time times[SLEET_BATCH_ROWS_MAX] = {0};
    bool done[SLEET_BATCH_ROWS_MAX] = {0};
    for (size_t row = 0; row < in->count; row++) {
        const sleet_value cell = time_field == SLEET_NO_FIELD
                                     ? sleet_null()
                                     : sleet_batch_get(in, sleet_batch_column(in, time_field), row);
        times[row] = cell.type == SLEET_TIME ? cell.time : wall;
        if (times[row] > sink->newest) sink->newest = times[row];
    }
    for (size_t row = 0; row < in->count; row++)
        if (!done[row]) SLEET_TRY(write_step(ctx, sink, in, times, done, row));
    remove_old_files(ctx, sink);
    return SLEET_OK;
}

static sleet_status period_end(sleet_context *ctx) {
    period_sink *sink = sleet_state(ctx);
    sink->next_removal = SLEET_TIME_MIN;
    remove_old_files(ctx, sink);
    return SLEET_OK;
}

/* After SIGHUP, so that no file that was moved away stays open. */
static sleet_status period_wake(sleet_context *ctx) {
    period_sink *sink = sleet_state(ctx);
    FOR_EACH_FILE(file, sink) {
        if (file->out.fd < 0 || access(file->out.path, F_OK) == 0) continue;
        fdatasync(file->out.fd);
        close_file(sink, file);
        sleet_table_remove(sink->files, file);
    }
    return SLEET_OK;
}

/* Beginning and resuming */

static sleet_status period_open(sleet_context *ctx) {
    period_sink *sink = sleet_state(ctx);
    SLEET_TRY(sink_init_rows(ctx, &sink->rows));
    sink->step = period_step(sink->rows.style.path);
    sink->newest = sink->next_removal = SLEET_TIME_MIN;
    return sleet_table_new(sizeof(period_file), &sink->files);
}

static void cut_back(const period_sink *sink, const char *path, output_mark mark) {
    if (!output_cut_back(AT_FDCWD, path, mark)) rotation_cut_moved(path, &sink->rows, mark);
}

/* The log's entries are undone from the newest, as a file may be in it more than once. */
static sleet_status undo(sleet_context *ctx, period_sink *sink) {
    sleet_buffer entries = {0};
    sleet_status status = undo_log_read(ctx, &sink->text);
    sleet_str rest = {sink->text.data, sink->text.size};
    for (undo_entry entry; status == SLEET_OK && undo_log_next(&rest, &entry);)
        if (entry.checkpoint >= sleet_checkpoint_number(ctx))
            status = sleet_buffer_append(&entries, &entry, sizeof entry);
    const undo_entry *logged = (const undo_entry *)entries.data;
    for (size_t i = entries.size / sizeof *logged; status == SLEET_OK && i-- > 0;)
        cut_back(sink, logged[i].path, logged[i].mark);
    sleet_buffer_release(&entries);
    SLEET_TRY(status);
    FOR_EACH_FILE(file, sink) cut_back(sink, file->out.path, file->mark);
    return SLEET_OK;
}

/* The path of the one takeover note for all of the files, in the folder before the first field. */
static const char *note_of(sleet_context *ctx, const char *pattern) {
    const char *const field = strchr(pattern, '%'),
                      *slash = memrchr(pattern, '/', (size_t)(field - pattern));
    const char *rest = slash ? slash + 1 : pattern;
    return sleet_arena_printf(sleet_context_arena(ctx), "%.*s.%016" PRIx64 ".sleet",
                              (int)(rest - pattern), pattern,
                              sleet_values_hash(SLEET_VALUES(sleet_text(rest))));
}

/* Files that a live job has written are an archive, which no later job replaces. And if another job
 * has added to them since this one stopped, cutting them back would take its rows too. */
static sleet_status period_start(sleet_context *ctx) {
    period_sink *sink = sleet_state(ctx);
    const char *note = note_of(ctx, sink->rows.style.path);
    if (!note) return SLEET_ERR_MEMORY;
    const takeover last = takeover_read_note(note, ctx);
    bool *has_begun = sleet_run_flag(ctx);
    sink->replaces = !last.is_noted &&
                     !(sleet_job_traits(ctx) & (SLEET_LIVE | SLEET_PIPED | SLEET_REPLAYING)) &&
                     !(*has_begun && sleet_job_mode(ctx) == SLEET_ACKED);
    *has_begun = true;

    /* Marks that were saved before this job took the files back lie before the other's rows. */
    if (last.is_anothers || (last.is_ours && last.checkpoint >= sleet_checkpoint_number(ctx)))
        FOR_EACH_FILE(file, sink) sleet_table_remove(sink->files, file);
    if (sleet_state_id(ctx)) {
        if (!last.is_anothers) SLEET_TRY(undo(ctx, sink));
        SLEET_TRY(undo_log_clear(ctx));
    }
    SLEET_TRY(make_folders_of(ctx, note));
    const bool is_current = last.is_ours && last.checkpoint <= sleet_checkpoint_number(ctx);
    return sink->replaces || is_current ? SLEET_OK
                                        : takeover_write_note(note, ctx, (output_mark){0});
}

static void period_close(sleet_context *ctx) {
    period_sink *sink = sleet_state(ctx);
    if (sink->files) FOR_EACH_FILE(file, sink) close_file(sink, file);
    sleet_table_free(sink->files);
    sleet_buffer_release(&sink->text);
    sleet_batch_release(&sink->part);
}

/* A file that was closed to make room may have been moved away since, and is then not synced. */
static sleet_status save_rows(sleet_context *ctx, period_file *file) {
    file->is_unsaved = false;
    if (file->out.fd >= 0) {
        SLEET_TRY(output_get_mark(&file->out, &file->mark, sleet_context_error(ctx)));
        return sleet_save_file(ctx, file->out.fd, file->out.name);
    }
    const int fd = open(file->out.path, O_RDONLY | O_CLOEXEC);
    const int error = fd >= 0 && fdatasync(fd) == 0 ? 0 : errno;
    if (fd >= 0) close(fd);
    if (!error || error == ENOENT) return SLEET_OK;
    return sleet_fail(ctx, SLEET_ERR_IO, "cannot sync %s: %s", file->out.name, strerror(error));
}

static sleet_status period_save(sleet_context *ctx) {
    period_sink *sink = sleet_state(ctx);
    FOR_EACH_FILE(file, sink) {
        if (file->is_unsaved) SLEET_TRY(save_rows(ctx, file));
        SLEET_TRY(sleet_save(ctx, sleet_home_group(ctx),
                             SLEET_VALUES(sleet_u64(LAYOUT),
                                          sleet_binary(file->out.path, strlen(file->out.path) + 1),
                                          sleet_u64(file->mark.size), sleet_u64(file->mark.hash),
                                          sleet_u64(file->style))));
    }
    return SLEET_OK;
}

static sleet_status period_restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    (void)key_group;
    uint64_t layout = 0, style = 0;
    output_mark mark;
    const sleet_value *items = record.items;
    if (record.count != 5 || sleet_get_u64(&items[0], &layout) != SLEET_OK || layout != LAYOUT ||
        items[1].type != SLEET_BINARY || !items[1].size || items[1].data[items[1].size - 1] ||
        sleet_get_u64(&items[2], &mark.size) != SLEET_OK ||
        sleet_get_u64(&items[3], &mark.hash) != SLEET_OK ||
        sleet_get_u64(&items[4], &style) != SLEET_OK)
        return sleet_fail(ctx, SLEET_ERR_STATE, "its saved position is not in layout %d", LAYOUT);
    bool is_new;
    period_file *file = find_file(sleet_state(ctx), items[1].data, &is_new);
    if (!file) return SLEET_ERR_MEMORY;
    file->mark = mark;
    file->style = style;
    return SLEET_OK;
}

static sleet_status period_commit(sleet_context *ctx, uint64_t checkpoint) {
    period_sink *sink = sleet_state(ctx);
    if (!sink->undo_until || checkpoint < sink->undo_until) return SLEET_OK;
    sink->undo_until = 0;
    return undo_log_clear(ctx);
}

const sleet_operator period_sink_operator = {
    .name = "period_file_sink",
    .config_size = sizeof(sleet_file_sink_config),
    .keep_config = file_sink_keep_config,
    .declare = period_declare,
    .state_size = sizeof(period_sink),
    .open = period_open,
    .start = period_start,
    .close = period_close,
    .process_columns = period_process,
    .end = period_end,
    .wake = period_wake,
    .save = period_save,
    .restore = period_restore,
    .commit = period_commit,
};
