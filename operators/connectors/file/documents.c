/* Takes the records of any format but CSV from the read buffer. JSON is cut into values, which may
 * span lines, and other formats into lines.
 *
 * A JSON array that spans lines or is past the size limit is entered, and its elements are taken
 * one by one. So is the array that `records` names in a document that is too long, or is broken.
 * The wanted members around that array are gathered first, by a second cursor that reads ahead, and
 * each element is then read as a document that has only those members and itself. */
#include "cursor.h"
#include "operators/formats/json/pieces.h"

#include <sleet/json.h>
#include <stdlib.h>

/* Where the position is among the brackets. A file's `wrapper` is empty, or holds these bytes and
 * then any outline: `{"device":"a","readings":[`. Checkpoints keep it as it is. */
typedef struct nesting {
    uint8_t lists;         /* the plain arrays that have been entered */
    uint8_t objects;       /* those around the array of `records`, while the position is in it */
    bracket_count passing; /* of a value that is being passed over */
} nesting;

typedef struct document_reader {
    sleet_buffer text;
    sleet_buffer padded;

    /* The look-ahead, and the document that it is for. It is not saved, but made again. */
    cursor *ahead;
    nesting ahead_nesting;
    const input_file *file;
    uint64_t offset;
} document_reader;

void documents_free(document_reader *d) {
    if (!d) return;
    cursor_free(d->ahead);
    sleet_buffer_release(&d->text);
    sleet_buffer_release(&d->padded);
    free(d);
}

static size_t bytes_max(const cursor *c) {
    return c->scanner.limits.bytes_max;
}

static void pass(cursor *c, size_t size, size_t lines) {
    c->file->line += lines;
    read_buffer_consume(&c->buffer, size);
}

static sleet_status refuse(cursor *c, sleet_str text, bool is_cut, const char *detail) {
    c->records->line = c->file->line + 1;
    c->records->text = text;
    c->records->is_cut = is_cut;
    return reader_reject(c->records, detail);
}

static sleet_status refuse_long(cursor *c, sleet_str text) {
    const bool may_wrap =
        c->config->format == &sleet_json_format && !c->config->records && text.data[0] == '{';
    return refuse(
        c, str_cut(str_cut(text, bytes_max(c)), READER_EXCERPT_BYTES), true,
        READER_FAULT(c->records, "longer than %zu bytes: raise `record_bytes_max`%s", bytes_max(c),
                     may_wrap ? ", or if it wraps an array of readings, name that in `records`"
                              : ""));
}

static bool is_cut_off(const cursor *c, sleet_str text) {
    const csv_text *unread = &c->buffer.text;
    return unread->cut && text.data + text.size == unread->bytes.data + unread->bytes.size;
}

static sleet_status refuse_cut_off(cursor *c, sleet_str text) {
    return refuse(c, text, true, "the input was cut off in the middle of this line");
}

static sleet_status read_text(cursor *c, sleet_str text) {
    c->records->line = c->file->line + 1;
    return payload_take(c->records, &(sleet_payload){.bytes = text});
}

/* Formats with a record on each line */

static sleet_status take_line(cursor *c) {
    const csv_result result = csv_scan_line(&c->scanner, &c->buffer.text);
    if (result == CSV_PARTIAL) return SLEET_AGAIN;
    const sleet_str bytes = c->buffer.text.bytes;
    if (result != CSV_RECORD) {
        c->file->skipping = true;
        return refuse_long(c, bytes);
    }
    const sleet_str line = str_cut(bytes, c->scanner.text_size);
    if (str_trim(line).size)
        SLEET_TRY(is_cut_off(c, line) ? refuse_cut_off(c, line) : read_text(c, str_trim(line)));
    pass(c, c->scanner.size, c->scanner.lines);
    return SLEET_OK;
}

/* JSON: the state */

static nesting load_nesting(const input_file *file) {
    nesting n = {0};
    if (file->wrapper.size >= sizeof n) memcpy(&n, file->wrapper.data, sizeof n);
    return n;
}

static sleet_status store_nesting(input_file *file, nesting n) {
    sleet_buffer *wrapper = &file->wrapper;
    if (!n.objects) wrapper->size = 0;
    if (!n.objects && !n.lists && !n.passing.depth) return SLEET_OK;
    if (wrapper->size == 0) return sleet_buffer_append(wrapper, &n, sizeof n);
    memcpy(wrapper->data, &n, sizeof n);
    return SLEET_OK;
}

static sleet_status find_piece(const cursor *c, const cursor *from, nesting n, piece *out) {
    _Static_assert((int)CSV_PADDING >= JSON_PADDING, "the scanner reads past the end");
    const piece_rules rules = {
        .bytes_max = bytes_max(c),
        .in_array = n.lists || n.objects,
        .opens_lists = !n.objects && c->config->format == &sleet_json_format,
    };
    SLEET_TRY(piece_find(&c->records->tape, &from->buffer.text, rules, out));
    return out->kind == PIECE_PARTIAL ? SLEET_AGAIN : SLEET_OK;
}

/* The bytes to pass of a value that is too long. A line end is not split. */
static size_t measure_passing(const cursor *from, bracket_count *count) {
    sleet_str bytes = from->buffer.text.bytes;
    if (bytes.size && bytes.data[bytes.size - 1] == '\r' && !from->buffer.text.last) bytes.size--;
    return brackets_pass(count, bytes);
}

/* The array that `records` names, if the piece on the tape has one. */
static const token *find_records(const cursor *c, size_t *objects) {
    if (!c->config->records || c->config->format != &sleet_json_format) return NULL;
    tape_end_all(&c->records->tape);
    return payload_find_records(c->records, objects);
}

/* What follows the array of `records`, from its closing bracket to the document's. If that is not
 * there within the limit, it is the bracket alone. */
static sleet_status find_tail(const cursor *c, const cursor *from, nesting n, piece *p) {
    const csv_text *unread = &from->buffer.text;
    const sleet_str rest = str_after(str_cut(unread->bytes, bytes_max(c) + 1), p->size);
    bracket_count count = {.depth = n.objects};
    const size_t size = brackets_pass(&count, rest);
    if (count.depth && !unread->last && unread->bytes.size <= bytes_max(c)) return SLEET_AGAIN;
    if (count.depth && unread->bytes.size > bytes_max(c)) return SLEET_OK;
    p->text.size += size;
    p->size += size;
    p->lines = csv_count_lines(p->text);
    return SLEET_OK;
}

/* JSON: entering a document */

/* Moves the look-ahead past one element. SLEET_END after the last, with `*tail` set, or if the
 * document breaks off. */
static sleet_status pass_ahead(cursor *c, sleet_str *tail) {
    cursor *ahead = c->documents->ahead;
    nesting *n = &c->documents->ahead_nesting;
    if (!ahead->buffer.text.bytes.size) return ahead->buffer.text.last ? SLEET_END : SLEET_AGAIN;
    piece p = {0};
    if (n->passing.depth) {
        p.size = measure_passing(ahead, &n->passing);
        if (!p.size) return SLEET_AGAIN;
    } else {
        SLEET_TRY(find_piece(c, ahead, *n, &p));
    }
    if (p.kind == PIECE_CLOSE) {
        SLEET_TRY(find_tail(c, ahead, *n, &p));
        *tail = p.text;
        return SLEET_END;
    }
    if (p.kind >= PIECE_VALUE && find_records(c, &(size_t){0})) return SLEET_END;
    if (p.kind == PIECE_LONG && json_opens(p.text.data[0])) {
        n->passing = (bracket_count){.depth = 1};
        p.size -= p.text.size - 1;
    }
    read_buffer_consume(&ahead->buffer, p.size);
    return SLEET_OK;
}

/* Reads ahead for a while. SLEET_END once the tail is known; it is lent by the second cursor. */
static sleet_status look_ahead(cursor *c, size_t head_size, nesting n, sleet_str *tail) {
    enum { BLOCKS_PER_CALL = 256 };
    document_reader *d = c->documents;
    if (d->file != c->file || d->offset != c->buffer.position.offset) {
        SLEET_TRY(cursor_fork(c, &d->ahead));
        d->file = c->file;
        d->offset = c->buffer.position.offset;
        d->ahead_nesting = n;
        while (d->ahead->buffer.text.bytes.size < head_size && !d->ahead->buffer.text.last)
            SLEET_TRY(cursor_fill(d->ahead));
        if (d->ahead->buffer.text.bytes.size < head_size) return SLEET_END;
        read_buffer_consume(&d->ahead->buffer, head_size);
    }
    for (size_t blocks = 0; blocks < BLOCKS_PER_CALL;) {
        const sleet_status status = pass_ahead(c, tail);
        if (status != SLEET_OK && status != SLEET_AGAIN) return status;
        if (status == SLEET_AGAIN) SLEET_TRY(cursor_fill(d->ahead));
        blocks += status == SLEET_AGAIN;
    }
    return SLEET_OK;
}

/* `head` is the text from the front of the buffer to just inside the array. Nothing is taken while
 * the look-ahead goes on, which uses up the budget. */
static sleet_status enter_document(cursor *c, sleet_str head, nesting n, size_t *budget) {
    document_reader *d = c->documents;
    sleet_str tail = str_of("]");
    const sleet_status status =
        c->kind == INPUT_FILES ? look_ahead(c, head.size, n, &tail) : SLEET_END;
    if (status == SLEET_OK) *budget = 1;
    if (status != SLEET_END) return status;

    d->text.size = 0;
    const char *const start = memchr(head.data, '{', head.size);
    SLEET_TRY(sleet_buffer_append(&d->text, start, (size_t)(head.data + head.size - start)));
    SLEET_TRY(sleet_buffer_append(&d->text, tail.data, tail.size));
    d->file = NULL;

    /* A tail that is missing or broken leaves what stands before the fault. */
    tape *t = &c->records->tape;
    const sleet_str text = {d->text.data, d->text.size};
    tape_clear(t, text);
    if (json_scan_text(t, text, &d->padded, &(sleet_error){0}) == SLEET_ERR_MEMORY)
        return SLEET_ERR_MEMORY;
    tape_end_all(t);
    c->file->wrapper.size = 0;
    SLEET_TRY(store_nesting(c->file, n));
    SLEET_TRY(payload_outline(c->records, &c->file->wrapper));
    pass(c, head.size, csv_count_lines(head));
    return SLEET_OK;
}

static sleet_status leave_document(cursor *c, nesting n, piece *p) {
    SLEET_TRY(find_tail(c, c, n, p));
    if (c->kind != INPUT_FILES && memchr(p->text.data, ':', p->text.size))
        SLEET_TRY(refuse(c, p->text, true,
                         "these members follow an array that a live input had to give record by "
                         "record, so its records were read without them"));
    n.objects = 0;
    pass(c, p->size, p->lines);
    return store_nesting(c->file, n);
}

/* JSON: pieces */

static sleet_status read_element(cursor *c, sleet_str element) {
    sleet_buffer *text = &c->documents->text;
    const sleet_buffer *wrapper = &c->file->wrapper;
    text->size = 0;
    SLEET_TRY(sleet_buffer_append(text, wrapper->data + sizeof(nesting),
                                  wrapper->size - sizeof(nesting)));
    SLEET_TRY(sleet_buffer_append(text, element.data, element.size));
    SLEET_TRY(sleet_buffer_append(text, "]}", 2));
    return read_text(c, (sleet_str){text->data, text->size});
}

static sleet_status read_piece(cursor *c, nesting n, const piece *p) {
    if (p->kind == PIECE_BROKEN && is_cut_off(c, p->text)) return refuse_cut_off(c, p->text);
    /* An empty object among streamed records holds nothing that could be lost. */
    if ((n.lists || n.objects) && str_is(p->text, "{}")) return SLEET_OK;
    if (n.objects) return read_element(c, p->text);
    if (p->kind == PIECE_BROKEN || c->config->format != &sleet_json_format)
        return read_text(c, str_trim(p->text));
    c->records->line = c->file->line + 1;
    return payload_take_tape(c->records, &(sleet_payload){.bytes = p->text});
}

/* A line that is too long ends at its line end, whatever its brackets. */
static sleet_status drop_long(cursor *c, nesting n, const piece *p) {
    SLEET_TRY(refuse_long(c, p->text));
    if (!n.lists && !n.objects && !p->spans_lines) {
        c->file->skipping = true;
        return SLEET_OK;
    }
    const bool is_nested = json_opens(p->text.data[0]);
    pass(c, is_nested ? p->size - p->text.size + 1 : p->size, is_nested ? 0 : p->lines);
    n.passing = (bracket_count){.depth = is_nested};
    return store_nesting(c->file, n);
}

static sleet_status pass_long(cursor *c, nesting n) {
    const size_t size = measure_passing(c, &n.passing);
    if (size == 0) return SLEET_AGAIN;
    pass(c, size, csv_count_lines(str_cut(c->buffer.text.bytes, size)));
    return store_nesting(c->file, n);
}

/* Deals with a value that may be a document with `records`. SLEET_ERR_NOT_FOUND leaves it to be
 * read as it is. */
static sleet_status take_document(cursor *c, nesting n, const piece *p, size_t *budget) {
    size_t objects;
    const token *array = find_records(c, &objects);
    if (!array) return SLEET_ERR_NOT_FOUND;
    if (n.objects) { /* the document before this one broke off */
        n.objects = 0;
        return store_nesting(c->file, n);
    }
    const sleet_str front = c->buffer.text.bytes;
    const size_t head_size = (size_t)(array->value.data + 1 - front.data);
    if (p->kind == PIECE_VALUE || (p->kind == PIECE_BROKEN && !p->spans_lines) ||
        head_size > bytes_max(c))
        return SLEET_ERR_NOT_FOUND;
    n.objects = (uint8_t)objects;
    return enter_document(c, str_cut(front, head_size), n, budget);
}

static sleet_status take_piece(cursor *c, size_t *budget) {
    nesting n = load_nesting(c->file);
    if (n.passing.depth) return pass_long(c, n);
    piece p;
    SLEET_TRY(find_piece(c, c, n, &p));
    if (p.kind == PIECE_CLOSE && n.objects) return leave_document(c, n, &p);
    if (p.kind == PIECE_OPEN || p.kind == PIECE_CLOSE) {
        if (p.kind == PIECE_CLOSE) n.lists--;
        if (p.kind == PIECE_OPEN && n.lists < UINT8_MAX) n.lists++;
        SLEET_TRY(store_nesting(c->file, n));
    } else if (p.kind != PIECE_BLANK) {
        const sleet_status status =
            c->config->records ? take_document(c, n, &p, budget) : SLEET_ERR_NOT_FOUND;
        if (status != SLEET_ERR_NOT_FOUND) return status;
        if (p.kind == PIECE_LONG) return drop_long(c, n, &p);
        SLEET_TRY(read_piece(c, n, &p));
    }
    pass(c, p.size, p.lines);
    return SLEET_OK;
}

sleet_status documents_take(cursor *c, size_t reach, size_t *budget) {
    if (!c->documents) c->documents = calloc(1, sizeof *c->documents);
    if (!c->documents) return SLEET_ERR_MEMORY;
    const bool is_json = cursor_reads_json(c);
    const uint64_t first = c->buffer.position.offset;
    sleet_status status;
    do {
        status = is_json ? take_piece(c, budget) : take_line(c);
        *budget -= status == SLEET_OK;
    } while (status == SLEET_OK && *budget && !c->file->skipping && c->buffer.text.bytes.size &&
             c->buffer.position.offset - first < reach);
    if (status == SLEET_OK || status == SLEET_AGAIN) SLEET_TRY(reader_flush(c->records));
    return status;
}
