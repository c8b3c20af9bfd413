/* An update goes in three steps. It lists the files that are on disk. It finds each known file
 * among those by its content: under its old name, or else by its inode, or else by its first bytes.
 * A file on disk that is left over is then added as new, unless it is a copy of a known one.
 *
 * The rotated names beside a log, such as log.csv.2.gz, need not match `path`. They are listed only
 * when something has happened to that log. */
#include "file_set.h"

#include "listing.h"
#include "probe.h"

#include <stdlib.h>

/* A followed file that comes back within this time goes on from its position. */
#define LOST_FILE_KEPT SLEET_MINUTES(1)

typedef struct update {
    file_set *set;
    sleet_context *ctx;
    bool follows;
    size_t known; /* how many of the set's files were there before */
    size_t lost;  /* how many of those have not been found */
    listing disk;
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

/* Orders by stem, and within a stem the oldest first. Loggers number their old files in either
 * direction, so for followed files the times of modification decide. */
static int compare_ages(const void *left, const void *right, void *by_time) {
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
        qsort_r(set->files, set->count, sizeof *set->files, compare_ages, &u->follows);
}

/* The known files with one stem: a log, and what rotation has made of it. */
typedef struct stem_files {
    input_file *const *files;
    size_t count;
} stem_files;

static stem_files files_of_stem(const update *u, const char *origin) {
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
    return (stem_files){count ? files + begin : NULL, count};
}

/* Listing */

/* Lists what `path` matches, and the names that the set's files had last time. */
static sleet_status list_names(update *u) {
    file_set *set = u->set;
    SLEET_TRY(listing_add_matches(&u->disk, &set->inputs->pattern));
    listing_sort(&u->disk);
    set->present = u->disk.sorted;
    for (size_t i = 0; i < set->count; i++) SLEET_TRY(listing_add_known(&u->disk, set->files[i]));
    listing_sort(&u->disk);
    return SLEET_OK;
}

static bool is_wanted(const update *u, const input_file *file) {
    sleet_str parts[PATTERN_NAMES_MAX];
    return pattern_match(&u->set->inputs->pattern, file->origin, parts, NULL) !=
           SLEET_ERR_NOT_FOUND;
}

/* Lists the siblings of each log that has lost a file, or has a new one under its name. A listing
 * can miss a file that is being renamed, so after a change the next update looks once more. */
static sleet_status list_siblings(update *u) {
    const input_file *last = NULL;
    for (size_t i = 0; i < u->known; i++) {
        const input_file *file = u->set->files[i];
        const disk_file *named = listing_find(&u->disk, file->origin);
        if (!file->lost && !file->just_changed && (!named || named->file)) continue;
        if ((last && str_equal(last->stem, file->stem)) || !is_wanted(u, file)) continue;
        SLEET_TRY(listing_add_siblings(&u->disk, file));
        last = file;
    }
    listing_sort(&u->disk);
    return SLEET_OK;
}

/* Finding the known files */

static bool is_own(const update *u, const disk_file *found) {
    return sleet_owns_group(u->ctx, stem_group(path_stem(found->origin)));
}

static sleet_status claim(update *u, disk_file *found, input_file *file, file_head head) {
    if (found->matches_pattern && !is_own(u, found))
        return sleet_fail(u->ctx, SLEET_ERR_STATE,
                          "%s was read by another task, as %s; run the job once with one worker "
                          "and a `parallelism` of 1, which moves its position",
                          found->path, file->path);
    found->file = file;
    found->head = head;
    if (!file->stamp.modified) file->stamp.modified = found->stamp.modified;
    file->lost = false;
    u->lost--;
    return SLEET_OK;
}

/* Whether the new name gives the same fields as the old. If it does not, equal content is another
 * device's file. */
static sleet_status is_named_alike(update *u, const disk_file *found, const input_file *file,
                                   bool *out) {
    *out = true;
    if (!file->given || !found->matches_pattern) return SLEET_OK;
    input_file *named;
    SLEET_TRY(input_file_new(u->ctx, u->set->inputs, found->path, found->path, &named));
    *out = input_files_give_alike(file, named, u->set->inputs->columns->count);
    input_file_free(named);
    return SLEET_OK;
}

static sleet_status claim_if_held(update *u, disk_file *found, file_probe *probe,
                                  input_file *file) {
    const probe_match match = probe_compare(probe, file);
    const bool is_same_name = strcmp(found->path, file->path) == 0;
    /* Lines that come while a log is copied and truncated may be read, and not be in the copy. */
    const bool is_spent = match == PROBE_HOLDS_PART && !is_same_name && (u->follows || file->ended);
    if (match != PROBE_HOLDS && !is_spent) return SLEET_OK;
    if (!is_same_name && !is_own(u, found) && file->position.offset && file->line <= 1)
        return SLEET_OK;
    bool is_alike;
    SLEET_TRY(is_named_alike(u, found, file, &is_alike));
    if (!is_alike) return SLEET_OK;
    found->is_spent = is_spent;
    return claim(u, found, file, probe_head(probe));
}

/* Looks for a known file under its last name. One that is there and cannot be read is an error, and
 * is not taken for gone. */
static sleet_status find_in_place(update *u, input_file *file, bool any_inode) {
    disk_file *found = listing_find(&u->disk, file->path);
    if (!file->lost || !found || found->file ||
        (found->stamp.inode != file->stamp.inode) != any_inode)
        return SLEET_OK;
    if (stamps_equal(found->stamp, file->stamp)) return claim(u, found, file, file->head);
    file_probe probe;
    sleet_status status = probe_open(&probe, found->path, found->stamp.inode);
    if (status == SLEET_OK)
        status = claim_if_held(u, found, &probe, file);
    else if (status == SLEET_ERR_NOT_FOUND || (any_inode && u->follows && status == SLEET_ERR_IO))
        status = SLEET_OK;
    else
        sleet_fail(u->ctx, status, "%s %s", found->path, probe.content.fault.message);
    probe_close(&probe);
    return status;
}

/* The rounds of the search for a file that has lost its name. An archive comes last, since it may
 * still be in the making from a plain file. */
typedef enum search_round { SAME_INODE, ANY_PLAIN, ANY_FILE } search_round;

static sleet_status try_lost_files(update *u, disk_file *found, input_file *const *lost,
                                   size_t count, search_round round) {
    size_t first = 0;
    while (round == SAME_INODE && first < count && lost[first]->stamp.inode != found->stamp.inode)
        first++;
    if (first == count) return SLEET_OK;
    file_probe probe;
    sleet_status status = SLEET_OK;
    const bool is_eligible = probe_open(&probe, found->path, found->stamp.inode) == SLEET_OK &&
                             (round == ANY_FILE || !probe.content.unpacker);
    for (size_t i = first; is_eligible && i < count && !found->file && status == SLEET_OK; i++)
        if (lost[i]->lost && (round != SAME_INODE || lost[i]->stamp.inode == found->stamp.inode))
            status = claim_if_held(u, found, &probe, lost[i]);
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
    input_file **lost = sleet_arena_alloc(&u->disk.arena, u->lost, sizeof *lost);
    if (!lost) return SLEET_ERR_MEMORY;
    size_t lost_count = 0, count;
    for (size_t i = 0; i < u->known; i++)
        if (u->set->files[i]->lost) lost[lost_count++] = u->set->files[i];
    qsort(lost, lost_count, sizeof *lost, compare_lengths);
    disk_file *all = listing_files(&u->disk, &count);
    for (size_t i = 0; i < count && u->lost; i++)
        if (!all[i].file) SLEET_TRY(try_lost_files(u, &all[i], lost, lost_count, round));
    return SLEET_OK;
}

/* Under their old names the newest files are looked for first, since a file that was lost earlier
 * still has on record a name that a newer one has taken. */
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

/* Whether this is a file of a known log that was both written and rotated away between two updates.
 * Files that were seen stay in the set while they exist, so any other is new if it is newer than
 * the oldest. For an empty log an old checkpoint has no time, and the inode tells. */
static bool was_missed(const update *u, const disk_file *found) {
    if (!str_equal(path_stem(found->path), str_of(found->origin))) return false;
    const stem_files known = files_of_stem(u, found->origin);
    for (size_t i = 0; i < known.count; i++) {
        const input_file *file = known.files[i];
        if (file->stamp.modified
                ? file->stamp.modified < found->stamp.modified
                : !file->fingerprint.size && file->stamp.inode == found->stamp.inode)
            return true;
    }
    return false;
}

static void mark_new(const update *u) {
    size_t count;
    disk_file *all = listing_files(&u->disk, &count);
    for (disk_file *found = all; count && found < all + count; found++)
        found->is_new =
            !found->file && (found->matches_pattern ? is_own(u, found) : was_missed(u, found));
}

/* Rotation may go on during an update. If the original has been moved or emptied since it was seen,
 * or has turned up only now, the next update will tell what is what. */
static bool is_copy_of(const update *u, file_probe *probe, const input_file *file) {
    if (file->lost) return u->follows && probe_compare(probe, file) == PROBE_HOLDS;
    file_probe original;
    const sleet_status status = probe_open(&original, file->path, file->stamp.inode);
    bool is_copy = status == SLEET_ERR_NOT_FOUND;
    if (status == SLEET_OK)
        is_copy = probe_is_copy(probe, &original, u->follows) ||
                  (file->head.size && !stamps_equal(original.content.stamp, file->stamp) &&
                   probe_compare(&original, file) != PROBE_HOLDS);
    probe_close(&original);
    return is_copy;
}

/* Whether it is a copy of a known file, or of one that has just been added. A first run over whole
 * files takes none for a copy. */
static bool is_copy(const update *u, const disk_file *found, file_probe *probe) {
    if (probe->size == 0 || (!u->follows && !u->known)) return false;
    const stem_files known = files_of_stem(u, found->origin);
    for (size_t i = 0; i < known.count; i++)
        if (is_copy_of(u, probe, known.files[i])) return true;
    input_file *const *files = u->set->files;
    const sleet_str stem = path_stem(found->origin);
    for (size_t i = u->set->count; i-- > u->known && str_equal(files[i]->stem, stem);)
        if (is_copy_of(u, probe, files[i])) return true;
    return false;
}

/* Within a stem, a file comes before any that may be its copy. */
static int compare_originals(const void *left, const void *right) {
    const disk_file *a = left, *b = right;
    const int order = str_compare(path_stem(a->origin), path_stem(b->origin));
    if (order) return order;
    if (path_is_packed(a->path) != path_is_packed(b->path)) return path_is_packed(a->path) ? 1 : -1;
    if (a->stamp.size != b->stamp.size) return a->stamp.size < b->stamp.size ? 1 : -1;
    return path_compare(b->path, a->path);
}

static sleet_status inherit(const update *u, input_file *file) {
    const stem_files known = files_of_stem(u, file->origin);
    const input_file *best = NULL;
    for (size_t i = 0; i < known.count; i++)
        if (!best || known.files[i]->line || !best->line) best = known.files[i];
    return best ? input_file_inherit(file, best, u->set->inputs->columns->count) : SLEET_OK;
}

static sleet_status add_new(update *u, const disk_file *found, file_head head) {
    input_file *file;
    SLEET_TRY(file_set_add(u->set, found->path, found->origin, &file));
    file->stamp = found->stamp;
    file->head = head;
    file->just_changed = u->known > 0;
    u->set->has_changed |= file->just_changed;
    return u->follows ? inherit(u, file) : SLEET_OK;
}

/* A file that will not be looked for again needs no head. */
static sleet_status add_unless_copy(update *u, const disk_file *found) {
    if (!u->follows && sleet_job_mode(u->ctx) != SLEET_CHECKPOINTED)
        return add_new(u, found, (file_head){0});
    file_probe probe;
    sleet_status status = probe_open(&probe, found->path, found->stamp.inode);
    const char *fault = probe.content.fault.message;
    if (status == SLEET_OK) {
        if (!is_copy(u, found, &probe)) status = add_new(u, found, probe_head(&probe));
    } else if (u->follows && (status == SLEET_ERR_IO || status == SLEET_ERR_NOT_FOUND)) {
        if (status == SLEET_ERR_IO)
            sleet_log(u->ctx, SLEET_LOG_WARNING, "%s %s; waiting for it", found->path, fault);
        status = SLEET_OK;
    } else {
        sleet_fail(u->ctx, status, "%s %s", found->path, fault);
    }
    probe_close(&probe);
    return status;
}

/* Putting it into effect */

static sleet_status release_cursor(const update *u, const input_file *file) {
    cursor *c = u->set->cursor;
    return c->file == file ? cursor_move(c, NULL) : SLEET_OK;
}

static sleet_status move_to(const update *u, const disk_file *found) {
    input_file *file = found->file;
    file->just_changed = strcmp(found->path, file->path) != 0;
    u->set->has_changed |= file->just_changed;
    if (found->stamp.inode != file->stamp.inode) SLEET_TRY(release_cursor(u, file));
    if (!stamps_equal(found->stamp, file->stamp)) file->ended = file->caught_up = found->is_spent;
    file->stamp = found->stamp;
    file->head = found->head;
    if (strcmp(found->path, file->path) == 0 &&
        !(found->matches_pattern && strcmp(found->path, file->origin) != 0))
        return SLEET_OK;
    return input_file_rename(file, found->path,
                             found->matches_pattern ? found->path : file->origin);
}

static bool has_rotated(const update *u, const input_file *file) {
    size_t count;
    const disk_file *all = listing_files(&u->disk, &count);
    for (size_t i = 0; i < count; i++)
        if (strlen(all[i].path) > file->stem.size &&
            str_equal(path_stem(all[i].path), file->stem) && (all[i].is_new || all[i].file))
            return true;
    return false;
}

/* Decides whether a job over whole files can go on without a file that was not found. Other content
 * under its name is refused, since an edited file would give rows twice. */
static sleet_status check_loss(const update *u, const input_file *file) {
    const disk_file *found = listing_find(&u->disk, file->path);
    const bool has_given = file->position.offset || file->sort.rows || file->sort.rejects;
    if (found && found->matches_pattern && !found->file) {
        if (!has_given || (file->ended && has_rotated(u, file))) return SLEET_OK;
        return disk_refuse_changed(u->ctx, file, found->stamp.size < file->fingerprint.size);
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
    disk_file *all = listing_files(&u->disk, &count);
    for (size_t i = 0; i < count; i++)
        if (all[i].file) SLEET_TRY(move_to(u, &all[i]));
    sort_files(u);
    if (count > 1) qsort(all, count, sizeof *all, compare_originals);
    for (size_t i = 0; i < count; i++)
        if (all[i].is_new) SLEET_TRY(add_unless_copy(u, &all[i]));
    sort_files(u);
    return SLEET_OK;
}

/* Forgets the lost files whose time is up, and closes them. While nothing matches `path` the whole
 * folder may be away, so they are then closed but kept. */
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
        if (is_overdue && status == SLEET_OK) status = release_cursor(u, file);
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

/* A file is superseded once a newer one of its log has some bytes. An empty one is not enough,
 * since a writer goes on with the old file until it opens the new. */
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
                .disk.digest = 1};
    cursor_note(set->cursor);
    sleet_status status = list_names(&u);
    if (status == SLEET_OK && (u.disk.digest != set->digest || set->has_changed)) {
        set->digest = u.disk.digest;
        set->has_changed = false;
        status = match_files(&u);
        mark_superseded(set);
    }
    if (status == SLEET_OK) status = forget_lost(&u);
    listing_release(&u.disk);
    return status;
}
