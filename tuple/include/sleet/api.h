/* Compiler plumbing shared by every public header. */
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
