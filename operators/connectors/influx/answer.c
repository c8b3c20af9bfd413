#include "answer.h"

#include <stdbool.h>
#include <string.h>

/* InfluxDB has no codes for these. It says "partial write" of its limits on series too, and those
 * are the set-up's: they refuse every reading of each new device. */
static bool blames_a_point(const char *body) {
    static const char *const causes[] = {
        "unable to parse",         "failed to parse line protocol", "field type conflict",
        "beyond retention policy", "outside retention policy",
    };
    for (size_t i = 0; i < sizeof causes / sizeof *causes; i++)
        if (strstr(body, causes[i])) return true;
    return false;
}

/* Only 204 is success: a 200 comes from something else, such as a login page. */
sleet_status influx_answer_status(long http_status, const char *body) {
    switch (http_status) {
    case 204: return SLEET_OK;
    case 400:
    case 422: return blames_a_point(body) ? SLEET_NACK : SLEET_ERR_INVALID;
    case 413: return SLEET_NACK; /* too large, so fewer lines at a time may pass */
    case 500: return strstr(body, "retention policy not found") ? SLEET_ERR_INVALID : SLEET_ERR_IO;
    case 408:
    case 429:
    case 502:
    case 503:
    case 504: return SLEET_ERR_IO;
    default: return SLEET_ERR_INVALID;
    }
}

const char *influx_answer_hint(long http_status) {
    switch (http_status / 100) {
    case 2: return " (InfluxDB answers 204; check the URL)";
    case 3: return " (a redirect is not followed; put its target in the URL)";
    default: break;
    }
    if (http_status == 401 || http_status == 403) return " (check the token)";
    return http_status == 404 ? " (check the URL, and that the database or bucket exists)" : "";
}
