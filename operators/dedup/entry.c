/* A value's tag holds its kind and the length of a number, which follows without its leading zero
 * bytes. For a string or a binary the number is its size, and its bytes come next. */
#include "entry.h"

#include <math.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are written as they lie");

/* The kinds are the types, with SLEET_I64 for negative integers and SLEET_U64 for the others. After
 * them come the decimals: whole hundredths, ten-thousandths and millionths. */
enum { KIND_DECIMAL = SLEET_BINARY + 1, KIND_SHIFT = 4, LENGTH_MASK = 15 };
static const double decimal_scales[] = {1e2, 1e4, 1e6};

enum { NUMBER_ROOM = 1 + sizeof(uint64_t), TOO_LONG = ENTRY_BYTES_MAX + 1 };

static unsigned length_of(uint64_t number) {
    return (71 - (unsigned)__builtin_clzll(number | 1)) / 8 - !number;
}

static char *put_number(char *out, unsigned kind, uint64_t number) {
    const unsigned length = length_of(number);
    *out = (char)(kind << KIND_SHIFT | length);
    memcpy(out + 1, &number, sizeof number);
    return out + 1 + length;
}

static char *put_integer(char *out, int64_t number) {
    return number < 0 ? put_number(out, SLEET_I64, ~(uint64_t)number)
                      : put_number(out, SLEET_U64, (uint64_t)number);
}

/* Sensors mostly report a few decimals. Such a double is a small count of them, and it is written
 * so only if dividing gives that very double back, so no two doubles are written alike. */
static inline char *put_double(char *out, double number) {
    const double magnitude = fabs(number);
    if (number >= -0x1p63 && number < 0x1p63 && (double)(int64_t)number == number)
        return put_integer(out, (int64_t)number);
    for (unsigned i = 0; magnitude < 1e9 && i < sizeof decimal_scales / sizeof(double); i++) {
        const int64_t count = (int64_t)(magnitude * decimal_scales[i] + 0.5);
        if ((double)count / decimal_scales[i] == magnitude)
            return put_number(out, KIND_DECIMAL + i, (uint64_t)count << 1 | (number < 0));
    }
    if (number >= 0x1p63 && number < 0x1p64) return put_number(out, SLEET_U64, (uint64_t)number);
    return put_number(out, SLEET_F64, isnan(number) ? 0 : sleet_f64(number).u64);
}

/* No value's bytes begin another's. */
static inline char *put_value(char *out, sleet_value value) {
    if (value.type == SLEET_F64) return put_double(out, value.f64);
    if (value.type == SLEET_I64) return put_integer(out, value.i64);
    if (value.type == SLEET_NULL) return put_number(out, SLEET_NULL, 0);
    if (!sleet_value_has_data(&value)) return put_number(out, value.type, value.u64);
    return sleet_copy_short(put_number(out, value.type, value.size), value.data, value.size);
}

static uint64_t millis_in(sleet_duration window) {
    return (uint64_t)(window / SLEET_MILLIS(1)) + 1;
}

/* The milliseconds count for less than their fractions, so that the usual time is a small number.
 * Being last, it needs no tag. Returns the end without the zeros that it wrote. */
static char *put_time(char *out, uint64_t offset, uint64_t millis_in_window) {
    const uint64_t milli = SLEET_MILLIS(1),
                   time = offset / milli + offset % milli * millis_in_window;
    memcpy(out, &time, sizeof time);
    return out + length_of(time);
}

/* A key that outgrows its draft is written again, in full. */
static sleet_status fingerprint(const sleet_batch *batch, sleet_key_columns columns, size_t row,
                                uint64_t offset, uint64_t millis_in_window, sleet_buffer *scratch,
                                dedup_entry *out) {
    size_t size = 0;
    for (size_t i = 0; i < columns.count; i++) {
        const sleet_value value =
            sleet_batch_get(batch, sleet_batch_column(batch, columns.items[i]), row);
        SLEET_TRY(sleet_buffer_reserve(scratch, size + value.size + 2 * (size_t)NUMBER_ROOM));
        size = (size_t)(put_value(scratch->data + size, value) - scratch->data);
    }
    size = (size_t)(put_time(scratch->data + size, offset, millis_in_window) - scratch->data);
    const XXH128_hash_t hash = XXH3_128bits(scratch->data, size);
    *out = (dedup_entry){hash.low64, hash.high64};
    return SLEET_OK;
}

/* The entries are written a column at a time, in drafts that have room for the value which shows
 * that a key is too long. */
sleet_status entries_make(const sleet_batch *batch, sleet_key_columns columns,
                          const uint64_t *offsets, sleet_duration window, sleet_buffer *scratch,
                          dedup_entry *entries) {
    const sleet_batch rows = *batch; /* a copy, which no store can alias */
    const uint64_t millis_in_window = millis_in(window);
    char drafts[SLEET_BATCH_ROWS_MAX][2 * ENTRY_BYTES_MAX];
    uint8_t sizes[SLEET_BATCH_ROWS_MAX];
    memset(drafts, 0, rows.count * sizeof *drafts);
    memset(sizes, 0, rows.count);
    for (size_t i = 0; i < columns.count; i++) {
        const sleet_column cells = sleet_batch_column(&rows, columns.items[i]);
        for (size_t row = 0; row < rows.count; row++) {
            const sleet_value value = sleet_batch_get(&rows, cells, row);
            sizes[row] = sizes[row] + (uint64_t)value.size > ENTRY_BYTES_MAX
                             ? TOO_LONG
                             : (uint8_t)(put_value(drafts[row] + sizes[row], value) - drafts[row]);
        }
    }
    for (size_t row = 0; row < rows.count; row++) {
        char *const draft = drafts[row];
        if (sizes[row] <= ENTRY_BYTES_MAX &&
            put_time(draft + sizes[row], offsets[row], millis_in_window) <= draft + ENTRY_BYTES_MAX)
            continue;
        SLEET_TRY(fingerprint(batch, columns, row, offsets[row], millis_in_window, scratch,
                              &entries[row]));
        memcpy(draft, &entries[row], sizeof *entries);
    }
    /* Reading a draft right after its short writes would stall, so this is a pass of its own. */
    for (size_t row = 0; row < rows.count; row++)
        memcpy(&entries[row], drafts[row], sizeof *entries);
    return SLEET_OK;
}

dedup_entry entry_stamp(dedup_entry values, sleet_time time) {
    return (dedup_entry){values.high ? XXH3_64bits(&values, sizeof values) : values.low,
                         (uint64_t)time};
}

/* The bytes that the values take, or TOO_LONG. */
static size_t values_size(dedup_entry entry, size_t value_count) {
    const char *const bytes = (const char *)&entry;
    size_t size = 0;
    for (; value_count && size < ENTRY_BYTES_MAX; value_count--) {
        const unsigned tag = (unsigned char)bytes[size], kind = tag >> KIND_SHIFT;
        const size_t length = tag & LENGTH_MASK;
        size += 1 + length;
        if (length && size <= ENTRY_BYTES_MAX && (kind == SLEET_STRING || kind == SLEET_BINARY))
            size += (unsigned char)bytes[size - 1];
    }
    return value_count || size > ENTRY_BYTES_MAX ? TOO_LONG : size;
}

bool entry_get_offset(dedup_entry entry, size_t value_count, sleet_duration window, uint64_t *out) {
    const size_t size = values_size(entry, value_count);
    if (size == TOO_LONG) return false;
    const dedup_entry time = entry_load((const char *)&entry + size, ENTRY_BYTES_MAX - size);
    const uint64_t milli = SLEET_MILLIS(1), fraction = time.low / millis_in(window);
    *out = time.low % millis_in(window) * milli + fraction;
    return !time.high && fraction < milli && *out < (uint64_t)window;
}

bool entry_set_offset(dedup_entry *entry, size_t value_count, sleet_duration window,
                      uint64_t offset) {
    char draft[2 * ENTRY_BYTES_MAX] = {0};
    const size_t size = values_size(*entry, value_count);
    if (size == TOO_LONG) return false;
    const char *end = put_time(mempcpy(draft, entry, size), offset, millis_in(window));
    memcpy(entry, draft, sizeof *entry);
    return end <= draft + ENTRY_BYTES_MAX;
}

dedup_entry entry_load(const char *bytes, size_t width) {
    dedup_entry entry = {0, 0};
    memcpy(&entry, bytes, width);
    return entry;
}

bool entry_take_value(sleet_str *bytes, sleet_value *out) {
    if (!bytes->size) return false;
    const unsigned tag = (unsigned char)*bytes->data, length = tag & LENGTH_MASK;
    *out = (sleet_value){.type = (sleet_type)(tag >> KIND_SHIFT)};
    if (tag >> KIND_SHIFT >= KIND_DECIMAL || length > sizeof out->u64 || length >= bytes->size)
        return false;
    memcpy(&out->u64, bytes->data + 1, length);
    size_t size = 1 + length;
    if (out->type == SLEET_I64) out->u64 = ~out->u64;
    if (out->type == SLEET_F64 && !out->u64) out->f64 = NAN;
    if (sleet_value_has_data(out)) {
        if (out->u64 > bytes->size - size) return false;
        *out = (sleet_value){out->type, (uint32_t)out->u64, {.data = bytes->data + size}};
        size += out->size;
    }
    *bytes = (sleet_str){bytes->data + size, bytes->size - size};
    return true;
}
