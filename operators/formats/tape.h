/* A tape is a parsed payload: its maps, arrays and plain values as one list of tokens, in the order
 * in which they were written. Every format fills one, and the reader looks names up on it. */
#ifndef FORMAT_TAPE_H
#define FORMAT_TAPE_H

#include "spelling.h"

#include <sleet/arena.h>

enum { TAPE_DEPTH_MAX = 32, TAPE_TOKENS_MAX = 1 << 20 };

typedef enum token_kind {
    TOKEN_VALUE,
    TOKEN_DIGITS,  /* as for sleet_record_number */
    TOKEN_DAMAGED, /* it could not be parsed, and its value says why */
    TOKEN_MAP,
    TOKEN_ARRAY,
} token_kind;

typedef struct token {
    sleet_value value; /* for a map or an array of JSON, `data` points at its bracket */
    const char *name;  /* in a map */
    uint32_t span;     /* the tokens that it takes, its own included; 0 until it has ended */
    uint16_t name_size;
    uint8_t kind;
    bool is_label; /* it describes the readings and is none itself, so "*" passes over it */
} token;

/* All zeros is an empty tape. */
typedef struct tape {
    token *tokens;
    size_t count, capacity;

    sleet_str borrowed; /* bytes that outlast the tokens, and so need no copy */
    sleet_str name;     /* of the next token */
    size_t open[TAPE_DEPTH_MAX], depth;

    /* Text that is not in the payload as it stands. It never moves: a full block stays in the
     * arena, and one of twice the size follows. */
    sleet_arena blocks;
    char *block;
    size_t block_size, block_used;
} tape;

static inline sleet_str token_name(const token *t) {
    return (sleet_str){t->name, t->name_size};
}

static inline sleet_str token_text(const token *t) {
    return (sleet_str){t->value.data, t->value.size};
}

static inline bool token_is_nested(const token *t) {
    return t->kind >= TOKEN_MAP;
}

static inline bool token_is_plain(const token *t) {
    return t->kind < TOKEN_DAMAGED;
}

static inline void token_set_name(token *t, sleet_str name) {
    t->name = name.data;
    t->name_size = (uint16_t)(name.size < UINT16_MAX ? name.size : UINT16_MAX);
}

/* A map's members and an array's elements follow it, up to here. */
static inline const token *token_end(const token *t) {
    return t + t->span;
}

static inline void tape_clear(tape *t, sleet_str borrowed) {
    t->count = t->depth = t->block_used = 0;
    t->borrowed = borrowed;
    t->name = (sleet_str){"", 0};
}

void tape_release(tape *t);

/* Makes room for more tokens. SLEET_ERR_LIMIT past TAPE_TOKENS_MAX. */
sleet_status tape_grow(tape *t);

/* Room for text until the tape is cleared, or NULL if memory is out. */
char *tape_text(tape *t, size_t size);

/* Adds a token, or begins a map or an array. The name and the value are not copied. */
sleet_status tape_add(tape *t, sleet_str name, token_kind kind, sleet_value value);
sleet_status tape_add_label(tape *t, sleet_str name, sleet_str text);
sleet_status tape_end(tape *t);

/* Ends the maps and arrays that a parser has left open. */
void tape_end_all(tape *t);

#endif
