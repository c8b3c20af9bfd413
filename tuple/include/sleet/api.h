/* Compiler plumbing for every public header, and the rules that hold in all of them:
 *
 * - Initialize settings by member name. Zero selects the default, which a member's comment gives
 *   alone or after a colon. Times and durations are nanoseconds.
 * - What a `_new` gives is the caller's until `_free`, which accepts NULL. After a failure it is
 *   NULL. Getters lend.
 * - Structs gain members and enums gain values in later versions; see docs/api.md. */
#ifndef SLEET_API_H
#define SLEET_API_H

/* What stands between these two has C linkage, and is all that the shared library exports. */
#ifdef __cplusplus
#define SLEET_BEGIN_API \
    extern "C" { \
    _Pragma("GCC visibility push(default)")
#define SLEET_END_API \
    _Pragma("GCC visibility pop") \
    }
#else
#define SLEET_BEGIN_API _Pragma("GCC visibility push(default)")
#define SLEET_END_API _Pragma("GCC visibility pop")
#endif

#define SLEET_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* Initializes a {pointer, count} pair from a list of `type`, so that nobody counts by hand. */
#define SLEET_LIST(type, ...) \
    { (type const[]){__VA_ARGS__}, sizeof((type const[]){__VA_ARGS__}) / sizeof(type) }

#endif
