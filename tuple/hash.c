/* Checkpoints depend on every constant and step here. */
#include <sleet/value.h>

#include <math.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Values of different kinds are never equal, so each kind has its own salt. */
typedef enum kind {
    KIND_NULL = 1,
    KIND_BOOL,
    KIND_NATURAL,
    KIND_NEGATIVE,
    KIND_OTHER_DOUBLE,
    KIND_NAN,
    KIND_TIME,
    KIND_STRING,
    KIND_BINARY,
} kind;

static inline uint64_t salted(uint64_t hash, kind of) {
    return hash + (uint64_t)of * UINT64_C(0x9e3779b97f4a7c15);
}

/* A bijection in which each bit of the input flips half of the output, with the constants of Pelle
 * Evensen's Moremur. */
static inline uint64_t hash_word(uint64_t hash, kind of, uint64_t word) {
    uint64_t bits = salted(hash, of) ^ word;
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x3c79ac492ba7b653);
    bits = (bits ^ (bits >> 33)) * UINT64_C(0x1c69b3f74ac4ae35);
    return bits ^ (bits >> 27);
}

static inline uint64_t hash_signed(uint64_t hash, int64_t number) {
    return hash_word(hash, number < 0 ? KIND_NEGATIVE : KIND_NATURAL, (uint64_t)number);
}

/* A double that equals an integer hashes as that integer. */
static inline uint64_t hash_double(uint64_t hash, const sleet_value *value) {
    const double number = value->f64;
    if (number >= -0x1p63 && number < 0x1p63) {
        if ((double)(int64_t)number == number) return hash_signed(hash, (int64_t)number);
    } else if (number > 0 && number < 0x1p64) {
        return hash_word(hash, KIND_NATURAL, (uint64_t)number);
    } else if (isnan(number)) {
        return hash_word(hash, KIND_NAN, 0);
    }
    return hash_word(hash, KIND_OTHER_DOUBLE, value->u64);
}

__attribute__((noinline)) static uint64_t hash_any_data(const sleet_value *value, uint64_t seed) {
    return XXH3_64bits_withSeed(value->data, value->size, seed);
}

/* One function either way. Knowing the size, the compiler inlines just its case for short keys. */
static inline uint64_t hash_string(const sleet_value *value, uint64_t seed) {
    return value->size <= 16 ? XXH3_64bits_withSeed(value->data, value->size, seed)
                             : hash_any_data(value, seed);
}

__attribute__((flatten)) uint64_t sleet_value_hash(const sleet_value *value, uint64_t hash_so_far) {
    if (value->type == SLEET_STRING) return hash_string(value, salted(hash_so_far, KIND_STRING));
    if (value->type == SLEET_TIME) return hash_word(hash_so_far, KIND_TIME, value->u64);
    if (value->type == SLEET_F64) return hash_double(hash_so_far, value);
    switch (value->type) {
    case SLEET_BOOL: return hash_word(hash_so_far, KIND_BOOL, value->u64);
    case SLEET_I64: return hash_signed(hash_so_far, value->i64);
    case SLEET_U64: return hash_word(hash_so_far, KIND_NATURAL, value->u64);
    case SLEET_BINARY: return hash_any_data(value, salted(hash_so_far, KIND_BINARY));
    default: return hash_word(hash_so_far, KIND_NULL, 0);
    }
}

__attribute__((flatten)) uint64_t sleet_values_hash(sleet_values values) {
    if (!values.count) return 0;
    uint64_t hash = sleet_value_hash(values.items, 0); /* a known seed folds into constants */
    for (size_t i = 1; i < values.count; i++) hash = sleet_value_hash(&values.items[i], hash);
    return hash;
}
