#include "state_home.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define IDENTITY_FILE "job"
enum { NAME_SHOWN_MAX = 40, LINE_BYTES_MAX = 2 * PATH_MAX };

static const char way_out[] = "give --state DIR, or --state none to keep no state";

/* The XDG specification has a relative path ignored. */
static const char *path_in(const char *variable) {
    const char *value = getenv(variable);
    return value && value[0] == '/' ? value : NULL;
}

static const char *find_parent(sleet_arena *arena) {
    /* systemd lists all of a unit's StateDirectory= here, with colons between them. */
    const char *listed = path_in("STATE_DIRECTORY");
    if (listed) return sleet_arena_printf(arena, "%.*s", (int)strcspn(listed, ":"), listed);
    const char *state_home = path_in("XDG_STATE_HOME");
    if (state_home) return sleet_arena_printf(arena, "%s/sleet", state_home);

    const char *home = path_in("HOME");
    const struct passwd *user = home ? NULL : getpwuid(geteuid());
    if (user) home = user->pw_dir;
    return home ? sleet_arena_printf(arena, "%s/.local/state/sleet", home) : NULL;
}

/* A job's identity: the lines of its file, each of which begins with one of these. */

#define PROGRAM "program "
#define NAME "name "
#define READS "reads "
#define FILLS "fills "

static const char *line_of(sleet_arena *arena, const char *kind, const char *first,
                           const char *second) {
    char line[LINE_BYTES_MAX];
    const char *raw =
        sleet_arena_printf(arena, "%s%s%s%s", kind, first, *second ? ": " : "", second);
    return raw ? sleet_arena_text(arena, sleet_printable(raw, line, sizeof line)) : NULL;
}

/* A source's name counts, since its session at the broker goes by that. */
static sleet_fields identity_of(const sleet_topology *topology, const sleet_outline *outlines,
                                const char *name, sleet_arena *arena) {
    const char **lines = sleet_arena_alloc(arena, topology->components.count + 2, sizeof *lines);
    if (!lines) return (sleet_fields){0};
    size_t count = 0;
    lines[count++] = line_of(arena, PROGRAM, program_invocation_short_name,
                             topology->name ? topology->name : "");
    if (name) lines[count++] = line_of(arena, NAME, name, "");
    for (size_t i = 0; i < topology->components.count; i++) {
        const sleet_component *component = &topology->components.items[i];
        if (!outlines[i].place) continue;
        lines[count++] = component->type->next
                             ? line_of(arena, READS, component->name, outlines[i].place)
                             : line_of(arena, FILLS, outlines[i].place, "");
    }
    return (sleet_fields){lines, arena->exhausted ? 0 : count};
}

/* No lines, if the folder has no such file. */
static sleet_fields identity_in(const char *folder, sleet_arena *arena) {
    const char *path = sleet_arena_printf(arena, "%s/" IDENTITY_FILE, folder);
    FILE *file = path ? fopen(path, "re") : NULL;
    if (!file) return (sleet_fields){0};
    char line[LINE_BYTES_MAX + 1];
    size_t most = 0, count = 0;
    while (fgets(line, sizeof line, file)) most++;
    const char **lines = sleet_arena_alloc(arena, most, sizeof *lines);
    const bool rereads = lines && fseek(file, 0, SEEK_SET) == 0;
    while (rereads && count < most && fgets(line, sizeof line, file))
        lines[count++] = sleet_arena_printf(arena, "%.*s", (int)strcspn(line, "\n"), line);
    fclose(file);
    return (sleet_fields){lines, arena->exhausted ? 0 : count};
}

/* How many lines of this kind `a` has that `b` has too. */
static size_t shared(const sleet_fields *a, const sleet_fields *b, const char *kind) {
    size_t count = 0;
    for (size_t i = 0; i < a->count; i++)
        count +=
            strncmp(a->names[i], kind, strlen(kind)) == 0 && sleet_fields_contains(b, a->names[i]);
    return count;
}

static bool has(const sleet_fields *identity, const char *kind) {
    return shared(identity, identity, kind) > 0;
}

static bool are_equal(const sleet_fields *a, const sleet_fields *b) {
    return shared(a, b, "") == a->count && shared(b, a, "") == b->count;
}

/* Finding its folder */

typedef struct search {
    sleet_fields identity;
    const char *own;        /* a folder with the job's name, or with just its places */
    const char *changed[2]; /* those of unnamed jobs that it may be a change of */
    const char *neighbour;  /* that of another job with one of its sources */
} search;

static void consider(search *s, const char *folder, sleet_arena *arena) {
    const sleet_fields theirs = identity_in(folder, arena), *ours = &s->identity;
    if (!shared(ours, &theirs, PROGRAM)) return;
    if (shared(ours, &theirs, NAME) || are_equal(ours, &theirs))
        s->own = folder;
    else if (shared(ours, &theirs, READS) && shared(ours, &theirs, FILLS) && !has(&theirs, NAME))
        s->changed[s->changed[0] != NULL] = folder;
    else if (shared(ours, &theirs, READS))
        s->neighbour = folder;
}

static void look_through(search *s, const char *parent, sleet_arena *arena) {
    DIR *listing = opendir(parent);
    if (!listing) return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const char *folder = sleet_arena_printf(arena, "%s/%s", parent, entry->d_name);
        if (folder && entry->d_name[0] != '.') consider(s, folder, arena);
    }
    closedir(listing);
}

/* The workers of a job that was just killed hold its lock for a moment more. */
static bool is_in_use(const char *folder) {
    enum { TRIES = 100, PAUSE_MS = 10 };
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/lock", folder);
    const int fd = open(path, O_RDWR | O_CLOEXEC);
    int tries = 0;
    while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && ++tries < TRIES) poll(NULL, 0, PAUSE_MS);
    if (fd >= 0) close(fd);
    return tries == TRIES;
}

/* A path that no other job has. The sum makes the order of the components of no account. */
static const char *new_folder(const search *s, const char *parent, const char *name,
                              sleet_arena *arena) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
    uint64_t sum = 0;
    for (size_t i = 0; i < s->identity.count; i++)
        sum += sleet_values_hash(SLEET_VALUES(sleet_text(s->identity.names[i])));
    if (!name || name[strspn(name, plain)]) name = sleet_arena_printf(arena, "%016" PRIx64, sum);
    const char *stem = name
                           ? sleet_arena_printf(arena, "%s/%.*s-%.*s", parent, NAME_SHOWN_MAX,
                                                program_invocation_short_name, NAME_SHOWN_MAX, name)
                           : NULL;
    const char *folder = stem;
    for (unsigned number = 2; folder && identity_in(folder, arena).count; number++)
        folder = sleet_arena_printf(arena, "%s-%u", stem, number);
    return folder;
}

static sleet_status choose(const search *s, const char *parent, sleet_options *options,
                           sleet_arena *arena, sleet_error *err) {
    options->state = s->own;
    if (s->own) return SLEET_OK;
    if (s->changed[1])
        return sleet_error_set(err, SLEET_ERR_INVALID,
                               "this job may be a change of the one in %s or of the one in %s; "
                               "say which with --state",
                               s->changed[0], s->changed[1]);
    const bool runs = options->action == SLEET_RUN;
    if (s->changed[0] && !(runs && is_in_use(s->changed[0]))) {
        options->state = s->changed[0];
        return SLEET_OK;
    }
    if (s->changed[0] && !options->name)
        return sleet_error_set(err, SLEET_ERR_STATE,
                               "the job in %s is running, and shares a source and an output with "
                               "this one; stop it to change it, or give this one a --name",
                               s->changed[0]);
    if (s->neighbour && runs && !options->name) {
        sleet_error note;
        sleet_error_set(
            &note, SLEET_OK,
            "this is a new job: it does not get what the broker has queued for the one "
            "in %s, which reads the same. --state with that folder would change that job",
            s->neighbour);
        sleet_options_log(options, SLEET_LOG_WARNING, note.message);
    }
    options->state = new_folder(s, parent, options->name, arena);
    return SLEET_OK;
}

/* Making it */

/* A disk that is full, or not mounted yet, is no usage error: trying again may mend it. */
static sleet_status cannot_make(const char *path, sleet_error *err) {
    return sleet_error_set(err, errno == ENOTDIR ? SLEET_ERR_INVALID : SLEET_ERR_IO,
                           "cannot make %s for the job's state: %s; %s", path, strerror(errno),
                           way_out);
}

static sleet_status make_folder(const char *path, sleet_error *err) {
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        char part[PATH_MAX];
        snprintf(part, sizeof part, "%.*s", (int)(end - path), path);
        if (mkdir(part, S_IRWXU) != 0 && errno != EEXIST) return cannot_make(part, err);
    }
    return SLEET_OK;
}

/* The new name reaches the disk with the job's next checkpoint, which syncs the folder. */
static sleet_status write_identity(const sleet_fields *identity, const char *folder,
                                   sleet_error *err) {
    char path[PATH_MAX], draft[PATH_MAX];
    snprintf(path, sizeof path, "%s/" IDENTITY_FILE, folder);
    snprintf(draft, sizeof draft, "%s/" IDENTITY_FILE ".new", folder);
    FILE *file = fopen(draft, "we");
    for (size_t i = 0; file && i < identity->count; i++) fprintf(file, "%s\n", identity->names[i]);
    const bool is_written =
        file && fflush(file) == 0 && fsync(fileno(file)) == 0 && rename(draft, path) == 0;
    const sleet_status status = is_written ? SLEET_OK : cannot_make(path, err);
    if (file) fclose(file);
    return status;
}

sleet_status state_home_settle(const sleet_topology *topology, const sleet_outline *outlines,
                               sleet_options *options, sleet_arena *arena, sleet_error *err) {
    search s = {.identity = identity_of(topology, outlines, options->name, arena)};
    if (!has(&s.identity, FILLS)) return SLEET_OK;
    const char *parent = find_parent(arena);
    if (!parent)
        return sleet_error_set(err, SLEET_ERR_INVALID, "there is no home for the job's state; %s",
                               way_out);
    look_through(&s, parent, arena);
    SLEET_TRY(choose(&s, parent, options, arena, err));
    if (arena->exhausted) return SLEET_ERR_MEMORY;
    if (options->action != SLEET_RUN) return SLEET_OK;

    SLEET_TRY(make_folder(options->state, err));
    const sleet_fields before = identity_in(options->state, arena);
    return are_equal(&before, &s.identity) ? SLEET_OK
                                           : write_identity(&s.identity, options->state, err);
}
