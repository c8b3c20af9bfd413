#include "pieces.h"

/* A value that is being looked at. The text is read up to `end`, which is that of the bytes or, if
 * that comes sooner, just past the limit. */
typedef struct view {
    const char *start, *end;
    size_t indent;
    bool is_over_limit, is_last;
    piece_rules rules;
} view;

static bool ends_line(char c) {
    return c == '\n' || c == '\r';
}

static const char *pass_blanks(const char *at) {
    while (is_blank(*at)) at++;
    return at;
}

static void count_byte(bracket_count *count, char c) {
    const bool was_escaped = count->is_escaped;
    count->is_escaped = count->in_string && c == '\\' && !was_escaped;
    if (ends_line(c)) count->in_string = false;
    if (c == '"' && !was_escaped) count->in_string = !count->in_string;
    if (count->in_string) return;
    if (json_opens(c) && count->depth < UINT8_MAX) count->depth++;
    if ((c == '}' || c == ']') && count->depth) count->depth--;
}

size_t brackets_pass(bracket_count *count, sleet_str bytes) {
    size_t size = 0;
    while (size < bytes.size && count->depth) count_byte(count, bytes.data[size++]);
    return size;
}

/* Finding the end of a broken value. Each of these gives the view's `end` if it runs into that. */

static const char *find_line_end(const view *v, const char *at) {
    while (at < v->end && !ends_line(*at)) at++;
    return at;
}

/* Whether the value goes on in the next line that is not blank. One that began with a bracket on a
 * line of its own may be without indentation. */
static bool goes_on(const view *v, const char *line_end, bool is_tall) {
    const char *line = line_end, *first = line_end;
    for (; first < v->end && json_is_space(*first); first++)
        if (ends_line(*first)) line = first + 1;
    if (first >= v->end) return !v->is_last;
    const size_t indent = (size_t)(first - line);
    if (indent > v->indent) return true;
    if (is_tall) return !json_opens(*first) && !(*first == ']' && v->rules.in_array);
    return *first == '}' && indent == v->indent;
}

/* Whether a comma stands before another record of the list: an object that begins as this one does,
 * up to its first colon, or any object if this is none. */
static bool precedes_sibling(const view *v, const char *comma, size_t opening_size) {
    const char *next = pass_blanks(comma + 1);
    if (!opening_size) return next < v->end && *next == '{';
    return v->end - next >= (ptrdiff_t)opening_size && memcmp(next, v->start, opening_size) == 0;
}

static size_t measure_opening(const view *v, const char *fault) {
    const char *colon = *v->start == '{' ? memchr(v->start, ':', (size_t)(fault - v->start)) : NULL;
    return colon ? (size_t)(colon + 1 - v->start) : 0;
}

static const char *find_broken_end(const view *v, const char *fault) {
    const bool in_array = v->rules.in_array, is_nested = json_opens(*v->start);
    const bool is_tall = is_nested ? ends_line(*pass_blanks(v->start + 1)) : in_array;
    const char *const first_line_end = find_line_end(v, v->start);
    if (!in_array && !is_tall && fault <= first_line_end) return first_line_end;

    /* A string that is not closed swallows the beginning of the next record. */
    const ptrdiff_t swallowed = sizeof ", {\"" - 1;
    const size_t opening_size = measure_opening(v, fault);
    bracket_count count = {0};
    for (const char *at = v->start; at < v->end; at++) {
        const bool is_closed = count.depth == 0 && at > v->start;
        if (ends_line(*at) && ((is_closed && is_nested) || !goes_on(v, at, is_tall))) return at;
        if (in_array && is_closed && !count.in_string && (*at == ']' || (*at == ',' && is_nested)))
            return at;
        if (in_array && *at == ',' && fault - at <= swallowed && at > v->start &&
            at < first_line_end && precedes_sibling(v, at, opening_size))
            return at;
        count_byte(&count, *at);
    }
    return v->end;
}

/* Pieces */

static piece_kind cut_at(const view *v, const char *end, piece_kind kind, piece *out) {
    out->text = (sleet_str){v->start, (size_t)(end - v->start)};
    return kind;
}

static piece_kind cut_broken(const view *v, const char *fault, piece *out) {
    const char *end = find_broken_end(v, fault);
    if (end == v->end && !v->is_over_limit && !v->is_last) return PIECE_PARTIAL;
    const char *const line_end = find_line_end(v, v->start);
    out->spans_lines = line_end < end;
    if (end < v->end || !v->is_over_limit) return cut_at(v, end, PIECE_BROKEN, out);

    /* Its brackets cannot be trusted, so go on from the nearest place that may begin a record. */
    for (end = fault; v->rules.in_array && end < line_end; end++)
        if (*end == ',' && end > v->start && precedes_sibling(v, end, 0))
            return cut_at(v, end, PIECE_BROKEN, out);
    return line_end < v->end ? cut_at(v, line_end, PIECE_BROKEN, out)
                             : cut_at(v, v->end - 1, PIECE_LONG, out);
}

static bool may_follow_value(const view *v, char c) {
    return ends_line(c) || c == ',' || json_opens(c) || (c == ']' && v->rules.in_array) || !c;
}

static piece_kind cut_value(const view *v, const json_scanner *s, sleet_status status, piece *out) {
    out->spans_lines = s->crossed_line;
    const char *const next = status == SLEET_OK ? pass_blanks(s->at) : s->at;
    if ((next >= v->end && v->is_over_limit) || s->tape->count >= TAPE_TOKENS_MAX) {
        out->spans_lines = find_line_end(v, v->start) < v->end;
        return cut_at(v, v->end - 1, PIECE_LONG, out);
    }
    if (next >= v->end && !v->is_last) return PIECE_PARTIAL;
    if (status == SLEET_OK && s->at > v->start && may_follow_value(v, *next))
        return cut_at(v, s->at, PIECE_VALUE, out);
    return cut_broken(v, next, out);
}

/* A list that is a sound line stays whole, and so does one that was cut off. */
static bool should_open(const view *v, const json_scanner *s, piece_kind kind, const piece *found) {
    const tape *t = s->tape;
    if (!v->rules.opens_lists || *v->start != '[' || t->count < 2 ||
        !token_is_nested(&t->tokens[1]) || t->tokens[1].value.data >= v->end)
        return false;
    if (s->crossed_line || kind == PIECE_LONG) return true;
    const sleet_str text = str_trim(found->text);
    return kind == PIECE_BROKEN && text.data[text.size - 1] == ']' && s->cause;
}

static sleet_status cut_piece(tape *t, const view *v, const char *bytes_end, piece *out) {
    if (*v->start == ']' && v->rules.in_array) {
        out->kind = cut_at(v, v->start + 1, PIECE_CLOSE, out);
    } else if (!json_opens(*v->start) && !v->rules.in_array) {
        out->kind = cut_broken(v, v->start, out);
    } else {
        json_scanner s = {.tape = t, .at = v->start, .end = bytes_end};
        const sleet_status status = json_scan_value(&s);
        if (status == SLEET_ERR_MEMORY) return status;
        out->kind = cut_value(v, &s, status, out);
        if (should_open(v, &s, out->kind, out))
            out->kind = cut_at(v, v->start + 1, PIECE_OPEN, out);
    }
    return SLEET_OK;
}

static bool is_filler(char c) {
    return json_is_space(c) || c == ',' || c == '\0';
}

/* Blanks and commas make a piece up to their last line end, so that a value keeps its indentation,
 * unless that takes half of the limit. A carriage return at the very end waits, since a line feed
 * may follow. */
static size_t measure_blank(const csv_text *text, size_t bytes_max, size_t *filler) {
    const sleet_str bytes = text->bytes;
    size_t size = 0, lines_size = 0;
    while (size < bytes.size && is_filler(bytes.data[size]) && size - lines_size <= bytes_max / 2)
        if (ends_line(bytes.data[size++])) lines_size = size;
    *filler = size;
    if (size - lines_size > bytes_max / 2 || (size == bytes.size && text->last)) return size;
    return size == bytes.size && bytes.data[size - 1] == '\r' ? size - 1 : lines_size;
}

sleet_status piece_find(tape *t, const csv_text *text, piece_rules rules, piece *out) {
    const sleet_str bytes = text->bytes;
    tape_clear(t, bytes);
    *out = (piece){.text = str_cut(bytes, 0)};
    size_t indent = 0;
    if (is_filler(bytes.data[0])) out->size = measure_blank(text, rules.bytes_max, &indent);
    if (out->size || indent == bytes.size) {
        out->kind = out->size ? PIECE_BLANK : PIECE_PARTIAL;
        out->lines = csv_count_lines(str_cut(bytes, out->size));
        return SLEET_OK;
    }

    const bool is_over_limit = bytes.size > rules.bytes_max;
    const view v = {.start = bytes.data + indent,
                    .end = bytes.data + (is_over_limit ? rules.bytes_max + 1 : bytes.size),
                    .indent = indent,
                    .is_over_limit = is_over_limit,
                    .is_last = text->last && !is_over_limit,
                    .rules = rules};
    SLEET_TRY(cut_piece(t, &v, bytes.data + bytes.size, out));
    if (out->kind == PIECE_PARTIAL) return SLEET_OK;
    out->size = indent + out->text.size;
    if (out->spans_lines) out->lines = csv_count_lines(out->text);

    /* What as a rule follows is taken along, to save a piece. */
    if (out->kind != PIECE_VALUE) return SLEET_OK;
    out->size += bytes.data[out->size] == ',';
    const bool has_line_feed = out->size < bytes.size && bytes.data[out->size] == '\n';
    out->size += has_line_feed;
    out->lines += has_line_feed;
    return SLEET_OK;
}
