/* An update lists the names that are on disk, as sightings, and gives each file of the set the one
 * that holds what was read from it. A sighting that is left over is a new file, unless it is a copy
 * of a known one. Names beside a log that `path` does not match, such as log.csv.2.gz, are looked
 * at only when something has happened to that log. */
#include "file_set.h"

#include "operators/formats/spelling.h"
#include "probe.h"

#include <stdlib.h>

/* A followed file that comes back within this time goes on from its position. */
#define LOST_FILE_KEPT SLEET_MINUTES(1)

typedef struct sighting {
    const char *path;
    const char *origin; /* the path itself, if the spout's `path` matches it; or the log's */
    bool is_listed;     /* it does match */
    file_stamp stamp;
    input_file *file; /* the one that it was found to be */
    file_head head;
    bool is_spent; /* all that it holds has been read from its original */
    bool is_new;
} sighting;

typedef struct update {
    file_set *set;
    sleet_context *ctx;
    bool follows;
    size_t known; /* how many of the set's files were there before */
    size_t lost;  /* how many of those have not been found */
    uint64_t digest;
    sleet_buffer sightings;
    sleet_arena arena;

    sleet_str folder; /* the last that was listed, and its files in the order of strcmp */
    const char **neighbours;
    size_t neighbour_count;
} update;

sleet_status file_set_add(file_set *set, const char *path, const char *origin, input_file **out) {
    SLEET_TRY(sleet_buffer_reserve(&set->storage, sizeof *set->files));
    set->files = (input_file **)set->storage.data;
    SLEET_TRY(input_file_new(set->cursor->ctx, set->inputs, path, origin, out));
    set->files[set->count++] = *out;
    set->storage.size = set->count * sizeof *set->files;
    return SLEET_OK;
}

void file_set_release(file_set *set) {
    for (size_t i = 0; i < set->count; i++) input_file_free(set->files[i]);
    sleet_buffer_release(&set->storage);
}

/* The order of files */

static bool is_current(const input_file *file) {
    return !file->lost && str_equal(str_of(file->path), file->stem);
}

/* Loggers number their old files either way, so for those that are followed the times decide. */
static int compare_files(const void *left, const void *right, void *by_time) {
    const input_file *a = *(input_file *const *)left, *b = *(input_file *const *)right;
    const int order = str_compare(a->stem, b->stem);
    if (order) return order;
    if (is_current(a) != is_current(b)) return is_current(a) ? 1 : -1;
    if (*(const bool *)by_time && a->stamp.modified != b->stamp.modified)
        return a->stamp.modified < b->stamp.modified ? -1 : 1;
    return a->lost != b->lost ? b->lost - a->lost : path_compare(a->path, b->path);
}

static void sort_files(update *u) {
    file_set *set = u->set;
    if (set->count > 1)
        qsort_r(set->files, set->count, sizeof *set->files, compare_files, &u->follows);
}

/* The known files with one stem: a log, and what rotation has made of it. */
typedef struct family {
    input_file *const *files;
    size_t count;
} family;

static family family_of(const update *u, const char *origin) {
    const sleet_str stem = path_stem(origin);
    input_file *const *files = u->set->files;
    size_t begin = 0, count = 0;
    for (size_t end = u->known; begin < end;) {
        const size_t middle = begin + (end - begin) / 2;
        if (str_compare(files[middle]->stem, stem) < 0)
            begin = middle + 1;
        else
            end = middle;
    }
    while (begin + count < u->known && str_equal(files[begin + count]->stem, stem)) count++;
    return (family){count ? files + begin : NULL, count};
}

/* Sightings */

static sighting *sightings_of(const update *u, size_t *count) {
    *count = u->sightings.size / sizeof(sighting);
    return (sighting *)u->sightings.data;
}

static int compare_sightings(const void *a, const void *b) {
    return strcmp(((const sighting *)a)->path, ((const sighting *)b)->path);
}

static void sort_sightings(update *u) {
    size_t count;
    sighting *all = sightings_of(u, &count);
    if (count > 1) qsort(all, count, sizeof *all, compare_sightings);
}

/* Among the first `sorted`. */
static sighting *find_sighting(const update *u, size_t sorted, const char *path) {
    if (sorted == 0) return NULL;
    return bsearch(&(sighting){.path = path}, u->sightings.data, sorted, sizeof(sighting),
                   compare_sightings);
}

static sleet_status add_sighting(update *u, const char *path, const char *origin, bool is_listed) {
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode)) return SLEET_OK;
    const sighting s = {.path = is_listed ? path : sleet_arena_text(&u->arena, path),
                        .origin = is_listed ? path : sleet_arena_text(&u->arena, origin),
                        .is_listed = is_listed,
                        .stamp = stamp_of(&info)};
    if (u->arena.exhausted) return SLEET_ERR_MEMORY;
    u->digest += sleet_values_hash(
        SLEET_VALUES(sleet_text(path), sleet_u64(s.stamp.inode), sleet_u64(s.stamp.size),
                     sleet_i64(s.stamp.modified), sleet_u64(info.st_mode), sleet_u64(info.st_uid)));
    return sleet_buffer_append(&u->sightings, &s, sizeof s);
}

static void drop_repeated_sightings(update *u) {
    size_t count, kept = 0;
    sighting *all = sightings_of(u, &count);
    sort_sightings(u);
    for (size_t i = 0; i < count; i++)
        if (!kept || compare_sightings(&all[kept - 1], &all[i]) != 0) all[kept++] = all[i];
    u->sightings.size = kept * sizeof *all;
}

/* What `path` matches, and the names that the set's files had last time. */
static sleet_status list_names(update *u) {
    const file_set *set = u->set;
    sleet_fields paths;
    SLEET_TRY(pattern_list(&set->inputs->pattern, &u->arena, &paths));
    for (size_t i = 0; i < paths.count; i++) SLEET_TRY(add_sighting(u, paths.names[i], NULL, true));
    sort_sightings(u);
    const size_t listed = u->set->present = u->sightings.size / sizeof(sighting);
    for (size_t i = 0; i < set->count; i++) {
        const input_file *file = set->files[i];
        if (strcmp(file->path, file->origin) != 0 && !find_sighting(u, listed, file->path))
            SLEET_TRY(add_sighting(u, file->path, file->origin, false));
    }
    drop_repeated_sightings(u);
    return SLEET_OK;
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static sleet_status list_folder(update *u, const char *path) {
    const sleet_str folder = {path, (size_t)(basename(path) - path)};
    if (u->neighbours && str_equal(folder, u->folder)) return SLEET_OK;
    sleet_fields paths;
    SLEET_TRY(folder_list(folder, &u->arena, &paths));
    u->folder = folder;
    u->neighbour_count = paths.count;
    u->neighbours = sleet_arena_alloc(&u->arena, paths.count, sizeof *u->neighbours);
    if (!u->neighbours) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < paths.count; i++) u->neighbours[i] = paths.names[i];
    qsort(u->neighbours, paths.count, sizeof *u->neighbours, compare_texts);
    return SLEET_OK;
}

/* The names that go on from a file's stem. */
static sleet_status list_siblings_of(update *u, const input_file *file, size_t sorted) {
    SLEET_TRY(list_folder(u, file->origin));
    size_t at = 0;
    for (size_t end = u->neighbour_count; at < end;) {
        const size_t middle = at + (end - at) / 2;
        if (strncmp(u->neighbours[middle], file->stem.data, file->stem.size) < 0)
            at = middle + 1;
        else
            end = middle;
    }
    for (; at < u->neighbour_count; at++) {
        if (strncmp(u->neighbours[at], file->stem.data, file->stem.size) != 0) break;
        if (!find_sighting(u, sorted, u->neighbours[at]))
            SLEET_TRY(add_sighting(u, u->neighbours[at], file->origin, false));
    }
    return SLEET_OK;
}

static bool is_wanted(const update *u, const input_file *file) {
    sleet_str parts[PATTERN_NAMES_MAX];
    return pattern_match(&u->set->inputs->pattern, file->origin, parts, NULL) !=
           SLEET_ERR_NOT_FOUND;
}

/* Of each log that has lost a file, or has a new one under its name. A listing can miss a file that
 * is being renamed, so after a change the next update looks once more. */
static sleet_status list_siblings(update *u) {
    const size_t sorted = u->sightings.size / sizeof(sighting);
    const input_file *last = NULL;
    for (size_t i = 0; i < u->known; i++) {
        const input_file *file = u->set->files[i];
        const sighting *named = find_sighting(u, sorted, file->origin);
        if (!file->lost && !file->was_stirred && (!named || named->file)) continue;
        if ((last && str_equal(last->stem, file->stem)) || !is_wanted(u, file)) continue;
        SLEET_TRY(list_siblings_of(u, last = file, sorted));
    }
    drop_repeated_sightings(u);
    return SLEET_OK;
}

/* Finding the known files */

static bool is_own(const update *u, const sighting *s) {
    return sleet_owns_group(u->ctx, stem_group(path_stem(s->origin)));
}

static sleet_status claim(update *u, sighting *s, input_file *file, file_head head) {
    if (s->is_listed && !is_own(u, s))
        return sleet_fail(u->ctx, SLEET_ERR_STATE,
                          "%s was read by another task, as %s; run the job once with one worker "
                          "and a `parallelism` of 1, which moves its position",
                          s->path, file->path);
    s->file = file;
    s->head = head;
    if (!file->stamp.modified) file->stamp.modified = s->stamp.modified;
    file->lost = false;
    u->lost--;
    return SLEET_OK;
}

/* The same readings under a name that gives other fields are another device's. */
static sleet_status is_named_alike(update *u, const sighting *s, const input_file *file,
                                   bool *out) {
    *out = true;
    if (!file->given || !s->is_listed) return SLEET_OK;
    input_file *named;
    SLEET_TRY(input_file_new(u->ctx, u->set->inputs, s->path, s->path, &named));
    *out = input_files_give_alike(file, named, u->set->inputs->columns->count);
    input_file_free(named);
    return SLEET_OK;
}

static sleet_status claim_if_held(update *u, sighting *s, file_probe *probe, input_file *file) {
    const probe_verdict verdict = probe_judge(probe, file);
    const bool is_same_name = strcmp(s->path, file->path) == 0;
    /* Lines that come while a log is copied and truncated may be read, and not be in the copy. */
    const bool is_spent =
        verdict == PROBE_HOLDS_PART && !is_same_name && (u->follows || file->ended);
    if (verdict != PROBE_HOLDS && !is_spent) return SLEET_OK;
    if (!is_same_name && !is_own(u, s) && file->position.offset && file->line <= 1) return SLEET_OK;
    bool is_alike;
    SLEET_TRY(is_named_alike(u, s, file, &is_alike));
    if (!is_alike) return SLEET_OK;
    s->is_spent = is_spent;
    return claim(u, s, file, probe_head(probe));
}

/* A file that is there and cannot be read is not to be taken for gone. */
static sleet_status find_in_place(update *u, input_file *file, bool any_inode) {
    sighting *s = find_sighting(u, u->sightings.size / sizeof *s, file->path);
    if (!file->lost || !s || s->file || (s->stamp.inode != file->stamp.inode) != any_inode)
        return SLEET_OK;
    if (stamps_equal(s->stamp, file->stamp)) return claim(u, s, file, file->head);
    file_probe probe;
    sleet_status status = probe_open(&probe, s->path, s->stamp.inode);
    if (status == SLEET_OK)
        status = claim_if_held(u, s, &probe, file);
    else if (status == SLEET_ERR_NOT_FOUND || (any_inode && u->follows && status == SLEET_ERR_IO))
        status = SLEET_OK;
    else
        sleet_fail(u->ctx, status, "%s %s", s->path, probe.content.fault.message);
    probe_close(&probe);
    return status;
}

/* The very file is best. An archive is last, since it may be half made from a plain one. */
typedef enum search_round { SAME_INODE, ANY_PLAIN, ANY_FILE } search_round;

static sleet_status offer(update *u, sighting *s, input_file *const *lost, size_t count,
                          search_round round) {
    size_t first = 0;
    while (round == SAME_INODE && first < count && lost[first]->stamp.inode != s->stamp.inode)
        first++;
    if (first == count) return SLEET_OK;
    file_probe probe;
    sleet_status status = SLEET_OK;
    const bool is_eligible = probe_open(&probe, s->path, s->stamp.inode) == SLEET_OK &&
                             (round == ANY_FILE || !probe.content.unpacker);
    for (size_t i = first; is_eligible && i < count && !s->file && status == SLEET_OK; i++)
        if (lost[i]->lost && (round != SAME_INODE || lost[i]->stamp.inode == s->stamp.inode))
            status = claim_if_held(u, s, &probe, lost[i]);
    probe_close(&probe);
    return status;
}

/* A file of which only a header is known fits many others, so the longer ones choose first. */
static int compare_lengths(const void *left, const void *right) {
    const input_file *a = *(input_file *const *)left, *b = *(input_file *const *)right;
    const uint64_t a_size = a->head.size + a->fingerprint.size;
    const uint64_t b_size = b->head.size + b->fingerprint.size;
    return (a_size < b_size) - (a_size > b_size);
}

static sleet_status find_elsewhere(update *u, search_round round) {
    if (u->lost == 0) return SLEET_OK;
    input_file **lost = sleet_arena_alloc(&u->arena, u->lost, sizeof *lost);
    if (!lost) return SLEET_ERR_MEMORY;
    size_t lost_count = 0, count;
    for (size_t i = 0; i < u->known; i++)
        if (u->set->files[i]->lost) lost[lost_count++] = u->set->files[i];
    qsort(lost, lost_count, sizeof *lost, compare_lengths);
    sighting *all = sightings_of(u, &count);
    for (size_t i = 0; i < count && u->lost; i++)
        if (!all[i].file) SLEET_TRY(offer(u, &all[i], lost, lost_count, round));
    return SLEET_OK;
}

/* In place the newest come first, since files that were lost before still have their old names. */
static sleet_status find_known(update *u) {
    input_file *const *files = u->set->files;
    for (size_t i = 0; i < u->known; i++) files[i]->lost = true;
    for (size_t i = u->known; i-- > 0;) SLEET_TRY(find_in_place(u, files[i], false));
    SLEET_TRY(list_siblings(u));
    SLEET_TRY(find_elsewhere(u, SAME_INODE));
    for (size_t i = u->known; i-- > 0;) SLEET_TRY(find_in_place(u, files[i], true));
    SLEET_TRY(find_elsewhere(u, ANY_PLAIN));
    return find_elsewhere(u, ANY_FILE);
}

/* New files */

/* Whether a log was written, and rotated away, unseen. Those that were seen stay in the set while
 * they exist, so any other is new if it is newer than the oldest. A checkpoint that has no time for
 * an empty log has its inode. */
static bool was_missed(const update *u, const sighting *s) {
    if (!str_equal(path_stem(s->path), str_of(s->origin))) return false;
    const family known = family_of(u, s->origin);
    for (size_t i = 0; i < known.count; i++) {
        const input_file *file = known.files[i];
        if (file->stamp.modified ? file->stamp.modified < s->stamp.modified
                                 : !file->fingerprint.size && file->stamp.inode == s->stamp.inode)
            return true;
    }
    return false;
}

static void mark_new(const update *u) {
    size_t count;
    sighting *all = sightings_of(u, &count);
    for (sighting *s = all; count && s < all + count; s++)
        s->is_new = !s->file && (s->is_listed ? is_own(u, s) : was_missed(u, s));
}

/* Rotation may go on during an update. If the original has been moved or emptied since it was seen,
 * or has turned up only now, the next update will tell what is what. */
static bool is_copy_of(const update *u, file_probe *probe, const input_file *file) {
    if (file->lost) return u->follows && probe_judge(probe, file) == PROBE_HOLDS;
    file_probe original;
    const sleet_status status = probe_open(&original, file->path, file->stamp.inode);
    bool is_copy = status == SLEET_ERR_NOT_FOUND;
    if (status == SLEET_OK)
        is_copy = probe_repeats(probe, &original, u->follows) ||
                  (file->head.size && !stamps_equal(original.content.stamp, file->stamp) &&
                   probe_judge(&original, file) != PROBE_HOLDS);
    probe_close(&original);
    return is_copy;
}

/* Of a known file, or of one that has just been added. A first run over whole files reads all. */
static bool is_copy(const update *u, const sighting *s, file_probe *probe) {
    if (probe->size == 0 || (!u->follows && !u->known)) return false;
    const family known = family_of(u, s->origin);
    for (size_t i = 0; i < known.count; i++)
        if (is_copy_of(u, probe, known.files[i])) return true;
    input_file *const *files = u->set->files;
    const sleet_str stem = path_stem(s->origin);
    for (size_t i = u->set->count; i-- > u->known && str_equal(files[i]->stem, stem);)
        if (is_copy_of(u, probe, files[i])) return true;
    return false;
}

/* Within a stem, a file comes before any that may be its copy. */
static int compare_originals(const void *left, const void *right) {
    const sighting *a = left, *b = right;
    const int order = str_compare(path_stem(a->origin), path_stem(b->origin));
    if (order) return order;
    if (path_is_packed(a->path) != path_is_packed(b->path)) return path_is_packed(a->path) ? 1 : -1;
    if (a->stamp.size != b->stamp.size) return a->stamp.size < b->stamp.size ? 1 : -1;
    return path_compare(b->path, a->path);
}

static sleet_status inherit(const update *u, input_file *file) {
    const family known = family_of(u, file->origin);
    const input_file *best = NULL;
    for (size_t i = 0; i < known.count; i++)
        if (!best || known.files[i]->line || !best->line) best = known.files[i];
    return best ? input_file_inherit(file, best, u->set->inputs->columns->count) : SLEET_OK;
}

static sleet_status add_new(update *u, const sighting *s, file_head head) {
    input_file *file;
    SLEET_TRY(file_set_add(u->set, s->path, s->origin, &file));
    file->stamp = s->stamp;
    file->head = head;
    file->was_stirred = u->known > 0;
    u->set->is_stirred |= file->was_stirred;
    return u->follows ? inherit(u, file) : SLEET_OK;
}

/* A file that will not be looked for again needs no head. */
static sleet_status admit(update *u, const sighting *s) {
    if (!u->follows && sleet_job_mode(u->ctx) != SLEET_CHECKPOINTED)
        return add_new(u, s, (file_head){0});
    file_probe probe;
    sleet_status status = probe_open(&probe, s->path, s->stamp.inode);
    const char *fault = probe.content.fault.message;
    if (status == SLEET_OK) {
        if (!is_copy(u, s, &probe)) status = add_new(u, s, probe_head(&probe));
    } else if (u->follows && (status == SLEET_ERR_IO || status == SLEET_ERR_NOT_FOUND)) {
        if (status == SLEET_ERR_IO)
            sleet_log(u->ctx, SLEET_LOG_WARNING, "%s %s; waiting for it", s->path, fault);
        status = SLEET_OK;
    } else {
        sleet_fail(u->ctx, status, "%s %s", s->path, fault);
    }
    probe_close(&probe);
    return status;
}

/* Putting it into effect */

static sleet_status leave(const update *u, const input_file *file) {
    cursor *c = u->set->cursor;
    return c->file == file ? cursor_move(c, NULL) : SLEET_OK;
}

static sleet_status move_to(const update *u, const sighting *s) {
    input_file *file = s->file;
    file->was_stirred = strcmp(s->path, file->path) != 0;
    u->set->is_stirred |= file->was_stirred;
    if (s->stamp.inode != file->stamp.inode) SLEET_TRY(leave(u, file));
    if (!stamps_equal(s->stamp, file->stamp)) file->ended = file->caught_up = s->is_spent;
    file->stamp = s->stamp;
    file->head = s->head;
    if (strcmp(s->path, file->path) == 0 && !(s->is_listed && strcmp(s->path, file->origin) != 0))
        return SLEET_OK;
    return input_file_rename(file, s->path, s->is_listed ? s->path : file->origin);
}

static bool has_rotated(const update *u, const input_file *file) {
    size_t count;
    const sighting *all = sightings_of(u, &count);
    for (size_t i = 0; i < count; i++)
        if (strlen(all[i].path) > file->stem.size &&
            str_equal(path_stem(all[i].path), file->stem) && (all[i].is_new || all[i].file))
            return true;
    return false;
}

/* For whole files. Another file under a known name would give rows twice if it is an edit. */
static sleet_status check_loss(const update *u, const input_file *file) {
    const sighting *s = find_sighting(u, u->sightings.size / sizeof *s, file->path);
    const bool has_given = file->position.offset || file->sort.rows || file->sort.rejects;
    if (s && s->is_listed && !s->file) {
        if (!has_given || (file->ended && has_rotated(u, file))) return SLEET_OK;
        return disk_refuse_changed(u->ctx, file, s->stamp.size < file->fingerprint.size);
    }
    if (!is_wanted(u, file)) {
        if (u->set->present) return SLEET_OK;
        return sleet_fail(u->ctx, SLEET_ERR_NOT_FOUND, "no file matches %s",
                          u->set->inputs->pattern.text);
    }
    if (file->ended || (!has_given && !file->head.size)) return SLEET_OK;
    return sleet_fail(u->ctx, SLEET_ERR_STATE, "%s is gone, and was not read to its end",
                      file->path);
}

static sleet_status match_files(update *u) {
    file_set *set = u->set;
    sort_files(u);
    u->known = u->lost = set->count;
    SLEET_TRY(find_known(u));
    mark_new(u);
    for (size_t i = 0; i < u->known && !u->follows; i++)
        if (set->files[i]->lost) SLEET_TRY(check_loss(u, set->files[i]));

    size_t count;
    sighting *all = sightings_of(u, &count);
    for (size_t i = 0; i < count; i++)
        if (all[i].file) SLEET_TRY(move_to(u, &all[i]));
    sort_files(u);
    if (count > 1) qsort(all, count, sizeof *all, compare_originals);
    for (size_t i = 0; i < count; i++)
        if (all[i].is_new) SLEET_TRY(admit(u, &all[i]));
    sort_files(u);
    return SLEET_OK;
}

/* While nothing matches, the whole folder may be away. A deleted file is closed all the same. */
static sleet_status forget_lost(const update *u) {
    file_set *set = u->set;
    const sleet_time now = sleet_monotonic_time(u->ctx);
    size_t kept = 0;
    sleet_status status = SLEET_OK;
    for (size_t i = 0; i < set->count; i++) {
        input_file *file = set->files[i];
        if (!file->lost || !file->seen_at) file->seen_at = now;
        const bool is_overdue =
            file->lost && (!u->follows || now - file->seen_at >= LOST_FILE_KEPT);
        if (is_overdue && status == SLEET_OK) status = leave(u, file);
        if (!is_overdue || (u->follows && !set->present)) {
            set->files[kept++] = file;
            continue;
        }
        if (u->follows && !file->ended && file->position.offset < file->stamp.size)
            sleet_log(u->ctx, SLEET_LOG_WARNING, "%s went away before its end was read",
                      file->path);
        input_file_free(file);
    }
    set->count = kept;
    set->storage.size = kept * sizeof *set->files;
    return status;
}

/* A writer goes on with the old file until it opens the new one, so that must have some bytes. */
static void mark_superseded(const file_set *set) {
    const input_file *newer = NULL;
    for (size_t i = set->count; i-- > 0;) {
        input_file *file = set->files[i];
        const bool superseded = newer && str_equal(newer->stem, file->stem);
        if (superseded && !file->superseded) file->caught_up = file->ended;
        file->superseded = superseded;
        if (!file->lost && file->head.size) newer = file;
    }
}

sleet_status file_set_update(file_set *set) {
    update u = {.set = set,
                .ctx = set->cursor->ctx,
                .follows = set->inputs->kind == INPUT_FOLLOWED,
                .digest = 1};
    cursor_note(set->cursor);
    sleet_status status = list_names(&u);
    if (status == SLEET_OK && (u.digest != set->digest || set->is_stirred)) {
        set->digest = u.digest;
        set->is_stirred = false;
        status = match_files(&u);
        mark_superseded(set);
    }
    if (status == SLEET_OK) status = forget_lost(&u);
    sleet_buffer_release(&u.sightings);
    sleet_arena_release(&u.arena);
    return status;
}
