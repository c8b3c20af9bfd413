#include "scanner.h"

/* Blanks, strings and words. Each stops at the line feed that stands at the end. */

static const char *pass_spaces(json_scanner *s, const char *at) {
    for (; json_is_space(*at) && at < s->end; at++) s->crossed_line |= *at == '\n' || *at == '\r';
    return at;
}

static inline const char *skip_spaces(json_scanner *s, const char *at) {
    if (*at > ' ') return at;
    return *at == ' ' && at[1] > ' ' ? at + 1 : pass_spaces(s, at);
}

/* The high bit of the first byte that is below `limit`, and perhaps of later ones (SWAR). */
static inline uint64_t bytes_below(uint64_t word, uint8_t limit) {
    return (word - EACH_BYTE(limit)) & ~word & EACH_BYTE(0x80);
}

/* The next quote, backslash or control character. */
static inline const char *find_string_mark(const char *at) {
    for (;; at += 8) {
        const uint64_t word = load_word(at);
        /* Flipping bit 1 puts the quote just above the control characters. */
        const uint64_t marks =
            bytes_below(word ^ EACH_BYTE(2), ' ' + 1) | bytes_below(word ^ EACH_BYTE('\\'), 1);
        if (marks) return at + __builtin_ctzll(marks) / 8;
    }
}

static inline bool ends_word(char c) {
    return c == ',' || (c | ' ') == '}' || (uint8_t)c <= ' ' || c == '"' || (c | ' ') == '{';
}

static inline const char *find_word_end(const char *at) {
    for (;; at += 8) {
        /* Numbers are made of the bytes from '-' to '9'. */
        const uint64_t word = load_word(at);
        const uint64_t others = ((word - EACH_BYTE('-')) | word << 1) & EACH_BYTE(0x80);
        if (!others) continue;
        at += __builtin_ctzll(others) / 8;
        while (!ends_word(*at)) at++;
        return at;
    }
}

/* Escapes */

static bool read_hex(const char *at, const char *end, uint32_t *out) {
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u') return false;
    *out = 0;
    for (size_t i = 2; i < 6; i++) {
        const char c = to_lower(at[i]);
        if (!is_digit(c) && (c < 'a' || c > 'f')) return false;
        *out = *out << 4 | (uint32_t)(is_digit(c) ? c - '0' : c - 'a' + 10);
    }
    return true;
}

static char *put_utf8(char *out, uint32_t code) {
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    const unsigned more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    *out++ = (char)(leads[more] | code >> 6 * more);
    for (unsigned i = more; i-- > 0;) *out++ = (char)(0x80 | (code >> 6 * i & 0x3f));
    return out;
}

/* Reads one escape, or a pair of surrogates. Returns its size, or 0 if it is none. */
static size_t read_escape(const char *at, const char *end, uint32_t *code) {
    static const char letters[] = "\"\\/'bfnrt", meanings[] = "\"\\/'\b\f\n\r\t";
    const char *letter = memchr(letters, at[1], sizeof letters - 1);
    if (letter) *code = (uint8_t)meanings[letter - letters];
    if (letter) return 2;
    if (!read_hex(at, end, code)) return 0;
    if (*code >> 11 != 0xd800 >> 11) return 6;
    uint32_t low;
    if (*code >= 0xdc00 || !read_hex(at + 6, end, &low) || low >> 10 != 0xdc00 >> 10) return 0;
    *code = 0x10000 + ((*code & 0x3ff) << 10 | (low & 0x3ff));
    return 12;
}

/* SLEET_ERR_INVALID, with the text as it was, if an escape is wrong. */
static sleet_status unescape(tape *t, sleet_str *text) {
    char *const begin = tape_text(t, text->size), *out = begin;
    if (!begin) return SLEET_ERR_MEMORY;
    for (const char *at = text->data, *end = at + text->size; at < end;) {
        if (*at != '\\') {
            *out++ = *at++;
            continue;
        }
        uint32_t code;
        const size_t size = read_escape(at, end, &code);
        if (!size) return SLEET_ERR_INVALID;
        out = put_utf8(out, code);
        at += size;
    }
    *text = (sleet_str){begin, (size_t)(out - begin)};
    return SLEET_OK;
}

static sleet_status stop(json_scanner *s, const char *at, const char *cause) {
    s->at = at;
    s->cause = cause;
    return at >= s->end ? SLEET_AGAIN : SLEET_ERR_MALFORMED;
}

/* Scans a string that has more than plain characters, and leaves `at` after it. */
__attribute__((noinline)) static sleet_status scan_rare_string(json_scanner *s, const char *quote,
                                                               sleet_str *out) {
    const char *at = find_string_mark(quote + 1);
    while (*at != '"') {
        if (*at == '\n' || *at == '\r') return stop(s, at, "a string is not closed on its line");
        at = find_string_mark(at + (*at == '\\' && (at[1] == '"' || at[1] == '\\') ? 2 : 1));
    }
    s->at = at + 1;
    *out = (sleet_str){quote + 1, (size_t)(at - quote - 1)};
    return unescape(s->tape, out);
}

/* Values. These take the place to scan from and give the next, or NULL and a status. */

static inline const char *scan_string(json_scanner *s, const char *quote, sleet_str *out,
                                      sleet_status *status) {
    const char *mark = find_string_mark(quote + 1);
    *out = (sleet_str){quote + 1, (size_t)(mark - quote - 1)};
    if (*mark == '"') return mark + 1;
    sleet_str rare = *out;
    *status = scan_rare_string(s, quote, &rare);
    *out = rare;
    return *status == SLEET_OK || *status == SLEET_ERR_INVALID ? s->at : NULL;
}

static inline const char *scan_plain(json_scanner *s, const char *at, token *out,
                                     sleet_status *status) {
    sleet_str text;
    out->span = 1;
    if (*at == '"') {
        *status = SLEET_OK;
        at = scan_string(s, at, &text, status);
        out->kind = *status == SLEET_OK ? TOKEN_VALUE : TOKEN_DAMAGED;
        if (*status != SLEET_OK) text = str_of("has a backslash that begins no valid escape");
    } else {
        text = (sleet_str){at, (size_t)(find_word_end(at) - at)};
        out->kind = TOKEN_DIGITS;
        at += text.size;
    }
    out->value = (sleet_value){SLEET_STRING, (uint32_t)text.size, {.data = text.data}};
    if (out->kind != TOKEN_DIGITS || (text.size && text.data[0] < 'f')) return at;

    if (text.size == 0 || str_is(text, "null"))
        out->value = sleet_null();
    else if (str_is(text, "true") || str_is(text, "false"))
        out->value = sleet_bool(text.size == 4);
    if (out->value.type != SLEET_STRING) out->kind = TOKEN_VALUE;
    return at;
}

static const char *fail(json_scanner *s, const char *at, const char *cause, sleet_status *status) {
    *status = stop(s, at, cause);
    return NULL;
}

static inline const char *scan_name(json_scanner *s, const char *at, sleet_str *name,
                                    sleet_status *status) {
    if (*at != '"') return fail(s, at, "a member's name must stand in double quotes", status);
    at = scan_string(s, at, name, status);
    if (!at) return NULL;
    if (*at != ':') at = pass_spaces(s, at);
    if (*at != ':') return fail(s, at, "a colon must follow a member's name", status);
    return skip_spaces(s, at + 1);
}

static inline token *add_token(json_scanner *s, const char *at, sleet_str name,
                               sleet_status *status) {
    tape *t = s->tape;
    if (t->count == t->capacity) {
        s->at = at;
        if ((*status = tape_grow(t)) != SLEET_OK) return NULL;
    }
    token *added = &t->tokens[t->count++];
    token_set_name(added, name);
    added->is_label = false;
    return added;
}

/* NOLINTNEXTLINE(misc-no-recursion): it stops at TAPE_DEPTH_MAX levels */
static const char *scan_nested(json_scanner *s, const char *at, size_t depth,
                               sleet_status *status) {
    tape *t = s->tape;
    const size_t first = t->count - 1;
    const bool is_map = *at == '{';
    const char closer = is_map ? '}' : ']';
    t->tokens[first].kind = is_map ? TOKEN_MAP : TOKEN_ARRAY;
    t->tokens[first].value = (sleet_value){.data = at};
    t->tokens[first].span = 0;
    if (depth == TAPE_DEPTH_MAX) {
        s->at = at;
        *status = SLEET_ERR_LIMIT;
        return NULL;
    }
    /* A comma may follow the last value, and one that is left out is null. */
    for (at = skip_spaces(s, at + 1); *at != closer; at = skip_spaces(s, at + 1)) {
        sleet_str name = {"", 0};
        if (is_map && !(at = scan_name(s, at, &name, status))) return NULL;
        token *child = add_token(s, at, name, status);
        if (!child) return NULL;
        const bool is_nested = json_opens(*at);
        at = is_nested ? scan_nested(s, at, depth + 1, status) : scan_plain(s, at, child, status);
        if (at && *at != ',') at = skip_spaces(s, at);
        if (at && *at == ',') continue;
        if (at && *at == closer) break;
        t->count -= !is_nested; /* it may be only the beginning of a value */
        return at ? fail(s, at, "a comma or a closing bracket must follow a value", status) : NULL;
    }
    t->tokens[first].span = (uint32_t)(t->count - first);
    return at + 1;
}

sleet_status json_scan_value(json_scanner *s) {
    sleet_status status = SLEET_OK;
    token *root = add_token(s, s->at, (sleet_str){"", 0}, &status);
    if (!root) return status;
    const bool is_nested = json_opens(*s->at);
    const char *next =
        is_nested ? scan_nested(s, s->at, 0, &status) : scan_plain(s, s->at, root, &status);
    if (!next) s->tape->count -= !is_nested;
    if (!next) return status;
    s->at = next;
    return SLEET_OK;
}

static sleet_status scan_values(json_scanner *s) {
    s->at = pass_spaces(s, s->at);
    if (s->at == s->end) s->cause = "it is blank";
    if (s->at == s->end) return SLEET_ERR_MALFORMED;
    const bool is_nested = json_opens(*s->at);
    do {
        SLEET_TRY(json_scan_value(s));
        s->at = pass_spaces(s, s->at);
        if (*s->at == ',') s->at = pass_spaces(s, s->at + 1);
    } while (is_nested && json_opens(*s->at));
    if (s->at == s->end) return SLEET_OK;
    return stop(s, s->at,
                (*s->at | ' ') == '}' ? "a closing bracket has no opening one"
                                      : "a plain value stands beside another value");
}

sleet_status json_scan_text(tape *t, sleet_str bytes, sleet_buffer *padded, sleet_error *err) {
    padded->size = 0;
    SLEET_TRY(sleet_buffer_reserve(padded, bytes.size + JSON_PADDING));
    memcpy(padded->data, bytes.data, bytes.size);
    memset(padded->data + bytes.size, '\n', JSON_PADDING);
    json_scanner s = {.tape = t, .at = padded->data, .end = padded->data + bytes.size};
    const sleet_status status = scan_values(&s);
    if (status == SLEET_AGAIN) return sleet_error_set(err, SLEET_ERR_MALFORMED, "it is cut short");
    if (status != SLEET_ERR_MALFORMED) return status;
    return sleet_error_set(err, status, "%s, at byte %zu", s.cause,
                           (size_t)(s.at - padded->data) + 1);
}
