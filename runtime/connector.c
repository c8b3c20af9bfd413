#include <sleet/connector.h>

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

/* A full path finds the connector that was built with this library, wherever the two were moved.
 * A run path would not do: under AddressSanitizer, dlopen does not search its caller's. */
static void *open_beside_core(const char *name) {
    static const char in_core = 0;
    Dl_info core;
    dladdr(&in_core, &core);
    const int folder_size = (int)(basename(core.dli_fname) - core.dli_fname);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*slibsleet_%s.so." SLEET_SOVERSION, folder_size, core.dli_fname,
             name);
    return dlopen(path, RTLD_LAZY | RTLD_LOCAL);
}

sleet_status sleet_connector_find(const sleet_connector *connector, const char *symbol,
                                  const void **out, sleet_error *err) {
    void *library = open_beside_core(connector->name);
    *out = library ? dlsym(library, symbol) : NULL;
    if (*out) return SLEET_OK;
    return sleet_error_set(err, SLEET_ERR_INVALID,
                           "cannot load sleet::%s, which is built where %s is installed: %s",
                           connector->name, connector->package, dlerror());
}
