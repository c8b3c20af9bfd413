#include "pattern.h"

#include "stem.h"

#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

/* Parsing */

/* The size of the name in the braces that `text` begins with; 0 if they hold something else. */
static size_t name_size(const char *text) {
    if (text[0] != '{') return 0;
    const size_t size = strcspn(text + 1, "{},/*?[\\");
    return text[1 + size] == '}' ? size : 0;
}

/* Spells one character of a glob for fnmatch, which has {a,b} as @(a|b). Returns the new end. */
static char *spell(char c, size_t *depth, char *to) {
    if (c == '{') return ++*depth, mempcpy(to, "@(", 2);
    if (*depth && c == ',') return mempcpy(to, "|", 1);
    if (*depth && c == '}') return --*depth, mempcpy(to, ")", 1);
    if (strchr("(|)", c)) *to++ = '\\';
    *to = c;
    return to + 1;
}

sleet_status pattern_parse(const char *text, bool is_literal, sleet_arena *arena, path_pattern *out,
                           sleet_error *err) {
    *out = (path_pattern){.text = text};
    if (is_literal) return SLEET_OK;
    char *glob = sleet_arena_alloc(arena, strlen(text) + 1, 1);
    char *piece = sleet_arena_alloc(arena, strlen(text) + 1, 2);
    const char **names = sleet_arena_alloc(arena, PATTERN_NAMES_MAX, sizeof *names);
    if (!glob || !piece || !names) return SLEET_ERR_MEMORY;
    *out = (path_pattern){text, glob, {names, 0}, {piece}};

    size_t depth = 0;
    for (const char *at = text; *at;) {
        const size_t size = depth ? 0 : name_size(at);
        if (size && out->names.count == PATTERN_NAMES_MAX)
            return sleet_error_set(err, SLEET_ERR_INVALID, "%s names more than %d fields", text,
                                   PATTERN_NAMES_MAX);
        if (size) {
            names[out->names.count++] = sleet_arena_printf(arena, "%.*s", (int)size, at + 1);
            out->pieces[out->names.count] = ++piece;
            *glob++ = '*';
            at += size + 2;
        } else if (at[0] == '\\' && at[1]) {
            piece = mempcpy(piece, at, 2);
            glob = mempcpy(glob, at, 2);
            at += 2;
        } else {
            piece = spell(*at, &depth, piece);
            *glob++ = *at++;
        }
    }
    return arena->exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

/* Matching */

typedef struct match_search {
    const path_pattern *pattern;
    sleet_str parts[PATTERN_NAMES_MAX], first[PATTERN_NAMES_MAX];
    bool found;
    size_t in_doubt; /* a name for which two matches differ, or SLEET_NO_FIELD */
} match_search;

static bool piece_matches(const char *piece, const char *text, size_t size) {
    char part[PATH_MAX];
    if (size >= sizeof part) return false;
    *(char *)mempcpy(part, text, size) = '\0';
    return fnmatch(piece, part, FNM_PATHNAME | FNM_EXTMATCH) == 0;
}

static void note_match(match_search *s) {
    if (!s->found) memcpy(s->first, s->parts, sizeof s->first);
    s->found = true;
    for (size_t i = s->pattern->names.count; i-- > 0;)
        if (s->first[i].data != s->parts[i].data || s->first[i].size != s->parts[i].size)
            s->in_doubt = i;
}

/* Tries every way to read `text` as the piece with this index and all that follows it. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the pattern has names */
static void match_from(match_search *s, size_t index, const char *text) {
    const char *piece = s->pattern->pieces[index];
    if (index == s->pattern->names.count) {
        if (piece_matches(piece, text, strlen(text))) note_match(s);
        return;
    }
    for (const char *part = text; *part; part++) {
        if (!piece_matches(piece, text, (size_t)(part - text))) continue;
        for (size_t size = 1; size <= strcspn(part, "/"); size++) {
            s->parts[index] = (sleet_str){part, size};
            match_from(s, index + 1, part + size);
            if (s->in_doubt != SLEET_NO_FIELD) return;
        }
    }
}

sleet_status pattern_match(const path_pattern *pattern, const char *path,
                           sleet_str parts[PATTERN_NAMES_MAX], sleet_error *err) {
    if (!pattern->glob) return strcmp(pattern->text, path) == 0 ? SLEET_OK : SLEET_ERR_NOT_FOUND;
    match_search s = {.pattern = pattern, .in_doubt = SLEET_NO_FIELD};
    match_from(&s, 0, path);
    memcpy(parts, s.first, sizeof s.first);
    if (s.in_doubt == SLEET_NO_FIELD) return s.found ? SLEET_OK : SLEET_ERR_NOT_FOUND;
    const sleet_str one = s.first[s.in_doubt], other = s.parts[s.in_doubt];
    return sleet_error_set(err, SLEET_ERR_INVALID,
                           "in %s, {%s} may be \"%.*s\" or \"%.*s\"; spell out what stands beside "
                           "it in `path`, with ? or [0-9] in place of *",
                           path, pattern->names.names[s.in_doubt], (int)one.size, one.data,
                           (int)other.size, other.data);
}

/* Listing */

static int compare_listed(const void *a, const void *b) {
    return path_compare(*(const char *const *)a, *(const char *const *)b);
}

static sleet_status keep_files(const glob_t *found, sleet_arena *arena, sleet_fields *out) {
    const char **paths = sleet_arena_alloc(arena, found->gl_pathc, sizeof *paths);
    size_t count = 0;
    for (size_t i = 0; paths && i < found->gl_pathc; i++) {
        const char *path = found->gl_pathv[i];
        if (path[strlen(path) - 1] != '/') paths[count++] = sleet_arena_text(arena, path);
    }
    if (!paths || arena->exhausted) return SLEET_ERR_MEMORY;
    qsort(paths, count, sizeof *paths, compare_listed);

    /* The choices in braces may overlap. */
    *out = (sleet_fields){paths, 0};
    for (size_t i = 0; i < count; i++)
        if (i == 0 || strcmp(paths[i], paths[i - 1]) != 0) paths[out->count++] = paths[i];
    return SLEET_OK;
}

static sleet_status expand(const char *text, int flags, sleet_arena *arena, sleet_fields *out) {
    *out = (sleet_fields){0};
    glob_t found;
    const int result = glob(text, GLOB_MARK | GLOB_NOSORT | flags, NULL, &found);
    const sleet_status status = result == 0              ? keep_files(&found, arena, out)
                                : result == GLOB_NOSPACE ? SLEET_ERR_MEMORY
                                                         : SLEET_OK;
    globfree(&found);
    return status;
}

sleet_status pattern_list(const path_pattern *pattern, sleet_arena *arena, sleet_fields *out) {
    if (pattern->glob) return expand(pattern->glob, GLOB_BRACE, arena, out);
    *out = (sleet_fields){&pattern->text, access(pattern->text, F_OK) == 0};
    return SLEET_OK;
}

sleet_status folder_list(sleet_str folder, sleet_arena *arena, sleet_fields *out) {
    char *text = sleet_arena_alloc(arena, folder.size + 1, 2), *end = text;
    if (!text) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < folder.size; i++) {
        if (strchr("*?[\\", folder.data[i])) *end++ = '\\';
        *end++ = folder.data[i];
    }
    *end = '*';
    return expand(text, GLOB_PERIOD, arena, out);
}
