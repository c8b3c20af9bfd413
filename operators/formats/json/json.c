/* The JSON format, on yajl. Numbers are taken as digits, so that 64-bit integers stay exact. */
#include <sleet/buffer.h>
#include <sleet/json.h>
#include <yajl/yajl_parse.h>

typedef struct json_state {
    yajl_handle parser; /* kept from one payload to the next, until one fails */
    sleet_record_reader *reader;
    sleet_status status; /* of the last call to the reader */
    size_t depth;
    size_t values; /* the outermost ones so far */
    bool is_plain; /* one of those is neither an object nor an array */
    sleet_buffer mended;
} json_state;

static int went_well(json_state *json, sleet_status status) {
    json->status = status;
    return status == SLEET_OK;
}

/* Objects and arrays may follow one another, but a plain value must be the whole payload. yajl
 * needs no blank between values, so it would read `truefalse` and `{}-05` as several. */
static bool may_begin(json_state *json, bool is_plain) {
    if (json->depth) return true;
    json->is_plain |= is_plain;
    return json->values++ == 0 || !json->is_plain;
}

static int on_plain(json_state *json, sleet_value value) {
    return may_begin(json, true) && went_well(json, sleet_record_value(json->reader, value));
}

static int on_null(void *state) {
    return on_plain(state, sleet_null());
}

static int on_boolean(void *state, int truth) {
    return on_plain(state, sleet_bool(truth));
}

static int on_string(void *state, const unsigned char *text, size_t size) {
    return on_plain(state, sleet_string((const char *)text, size));
}

static int on_number(void *state, const char *digits, size_t size) {
    json_state *json = state;
    return may_begin(json, true) &&
           went_well(json, sleet_record_number(json->reader, (sleet_str){digits, size}));
}

static int on_key(void *state, const unsigned char *name, size_t size) {
    json_state *json = state;
    return went_well(json, sleet_record_key(json->reader, (sleet_str){(const char *)name, size}));
}

static int on_map(void *state) {
    json_state *json = state;
    if (!may_begin(json, false)) return false;
    json->depth++;
    return went_well(json, sleet_record_begin_map(json->reader));
}

static int on_array(void *state) {
    json_state *json = state;
    if (!may_begin(json, false)) return false;
    json->depth++;
    return went_well(json, sleet_record_begin_array(json->reader));
}

static int on_end(void *state) {
    json_state *json = state;
    json->depth--;
    return went_well(json, sleet_record_end(json->reader));
}

static const yajl_callbacks callbacks = {
    .yajl_null = on_null,
    .yajl_boolean = on_boolean,
    .yajl_number = on_number,
    .yajl_string = on_string,
    .yajl_start_map = on_map,
    .yajl_map_key = on_key,
    .yajl_end_map = on_end,
    .yajl_start_array = on_array,
    .yajl_end_array = on_end,
};

static sleet_status make_parser(json_state *json) {
    json->parser = yajl_alloc(&callbacks, NULL, json);
    if (!json->parser) return SLEET_ERR_MEMORY;
    yajl_config(json->parser, yajl_allow_multiple_values, 1);
    /* The reader checks the strings it uses, and more strictly. */
    yajl_config(json->parser, yajl_dont_validate_strings, 1);
    return SLEET_OK;
}

static void drop_parser(json_state *json) {
    if (json->parser) yajl_free(json->parser);
    json->parser = NULL;
}

/* Python writes NaN, Infinity and -Infinity bare. In quotes the reader knows them. */
static size_t bare_word_size(const char *text, size_t size) {
    static const char *const words[] = {"NaN", "Infinity", "-Infinity"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        const size_t length = strlen(words[i]);
        if (length <= size && memcmp(text, words[i], length) == 0) return length;
    }
    return 0;
}

static sleet_status quote_bare_words(json_state *json, sleet_str *bytes) {
    const char *text = bytes->data;
    if (!memchr(text, 'N', bytes->size) && !memchr(text, 'I', bytes->size)) return SLEET_OK;
    SLEET_TRY(sleet_buffer_reserve(&json->mended, 2 * bytes->size));
    char *out = json->mended.data;
    bool in_string = false, escaped = false;
    for (size_t i = 0; i < bytes->size;) {
        const size_t word = in_string ? 0 : bare_word_size(text + i, bytes->size - i);
        if (word) {
            *out++ = '"';
            out = mempcpy(out, text + i, word);
            *out++ = '"';
            i += word;
            continue;
        }
        in_string ^= text[i] == '"' && !escaped;
        escaped = text[i] == '\\' && !escaped;
        *out++ = text[i++];
    }
    *bytes = (sleet_str){json->mended.data, (size_t)(out - json->mended.data)};
    return SLEET_OK;
}

static sleet_status explain(json_state *json, sleet_error *err) {
    if (json->status != SLEET_OK) return json->status;
    if (json->is_plain && json->values > 1)
        return sleet_error_set(err, SLEET_ERR_MALFORMED,
                               "a plain value stands beside another value");
    unsigned char *message = yajl_get_error(json->parser, 0, NULL, 0);
    if (!message) return SLEET_ERR_MEMORY;
    const char *text = (const char *)message;
    sleet_error_set(err, SLEET_ERR_MALFORMED, "%.*s", (int)strcspn(text, "\n"), text);
    yajl_free_error(json->parser, message);
    return SLEET_ERR_MALFORMED;
}

static sleet_status feed(json_state *json, sleet_str bytes, sleet_error *err) {
    if (yajl_parse(json->parser, (const unsigned char *)bytes.data, bytes.size) != yajl_status_ok)
        return explain(json, err);
    if (json->depth)
        return sleet_error_set(err, SLEET_ERR_MALFORMED,
                               "it is cut short (in a file, each record must be on one line)");
    /* A line end completes a bare number, and shows up any other token that is left open. */
    if (yajl_parse(json->parser, (const unsigned char *)"\n", 1) != yajl_status_ok)
        return explain(json, err);
    return json->values ? SLEET_OK : sleet_error_set(err, SLEET_ERR_MALFORMED, "it is blank");
}

static bool is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

/* Sensors write a lone number as their display would: -05.5, +3.5, 1 013 or 12,5. So one line that
 * begins like a number is not given to yajl, and the reader makes of it what it would of a cell. */
static bool find_bare_number(sleet_str text, sleet_str *number) {
    static const char blanks[] = " \t\r\n";
    while (text.size && is_one_of(text.data[0], blanks)) text.data++, text.size--;
    if (!text.size || !is_one_of(text.data[0], "0123456789+-.")) return false;
    while (is_one_of(text.data[text.size - 1], blanks)) text.size--;
    *number = text;
    for (size_t i = 0; i < text.size; i++)
        if ((unsigned char)text.data[i] < ' ') return false;
    return true;
}

static sleet_status parse_json(void *state, sleet_str bytes, sleet_record_reader *reader,
                               sleet_error *err) {
    json_state *json = state;
    json->reader = reader;
    json->status = SLEET_OK;
    json->depth = json->values = 0;
    json->is_plain = false;
    /* An array with one record a line leaves a comma after each, and C senders a NUL. */
    if (bytes.size > 1 && (bytes.data[bytes.size - 1] == ',' || !bytes.data[bytes.size - 1]))
        bytes.size--;
    sleet_str number;
    if (find_bare_number(bytes, &number)) return sleet_record_number(reader, number);
    SLEET_TRY(quote_bare_words(json, &bytes));
    if (!json->parser) SLEET_TRY(make_parser(json));
    const sleet_status status = feed(json, bytes, err);
    if (status != SLEET_OK) drop_parser(json);
    return status;
}

static void close_json(void *state) {
    json_state *json = state;
    drop_parser(json);
    sleet_buffer_release(&json->mended);
}

const sleet_format sleet_json_format = {
    .name = "JSON",
    .state_size = sizeof(json_state),
    .parse = parse_json,
    .close = close_json,
};
