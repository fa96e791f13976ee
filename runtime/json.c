#include "runtime/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void *allocate_or_exit(size_t bytes) { return reallocate(NULL, 1, bytes); }

__attribute__((constructor)) static void install_allocator(void) {
    json_set_alloc_funcs(allocate_or_exit, free);
}

json_t *json_text(const char *text) {
    json_t *value = json_string(text);
    if (value)
        return value;
    char *ascii = allocated(strdup(text));
    for (char *at = ascii; *at; at++)
        if ((unsigned char)*at > 127)
            *at = '?';
    value = json_string(ascii);
    free(ascii);
    return value;
}

json_t *json_finite(double value) { return isfinite(value) ? json_real(value) : json_null(); }

void json_print(json_t *value) {
    json_dumpf(value, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(value);
}
