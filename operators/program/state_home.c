#include "state_home.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NAME_SHOWN_MAX = 40 };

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

/* A job is known by its program, what it reads and what it fills. Its other settings are left out:
 * with a new folder it would have a new session at the broker, and so lose its backlog in silence.
 * The sum makes the order of the components of no account. */
static uint64_t identity_of(const sleet_topology *topology, const sleet_outline *outlines) {
    uint64_t sum =
        sleet_values_hash(SLEET_VALUES(sleet_text(program_invocation_short_name),
                                       sleet_text(topology->name ? topology->name : "")));
    for (size_t i = 0; i < topology->components.count; i++)
        if (outlines[i].place)
            sum += sleet_values_hash(SLEET_VALUES(sleet_text(outlines[i].place)));
    return sum;
}

sleet_status state_home_choose(const sleet_topology *topology, const sleet_outline *outlines,
                               sleet_arena *arena, const char **out, sleet_error *err) {
    bool fills_store = false;
    for (size_t i = 0; i < topology->components.count; i++)
        fills_store |= outlines[i].place && !topology->components.items[i].type->next;
    *out = NULL;
    if (!fills_store) return SLEET_OK;

    const char *parent = find_parent(arena);
    if (!parent)
        return sleet_error_set(err, SLEET_ERR_INVALID, "there is no home for the job's state; %s",
                               way_out);
    *out = sleet_arena_printf(arena, "%s/%.*s-%016" PRIx64, parent, NAME_SHOWN_MAX,
                              program_invocation_short_name, identity_of(topology, outlines));
    return *out ? SLEET_OK : sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
}

sleet_status state_home_make(const char *path, sleet_error *err) {
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        char part[PATH_MAX];
        snprintf(part, sizeof part, "%.*s", (int)(end - path), path);
        if (mkdir(part, S_IRWXU) != 0 && errno != EEXIST)
            return sleet_error_set(err, SLEET_ERR_INVALID,
                                   "cannot make %s for the job's state: %s; %s", part,
                                   strerror(errno), way_out);
    }
    return SLEET_OK;
}
