#include "data/loader.h"

#include "runtime/clock.h"

#include <math.h>
#include <stdarg.h>
#include <unistd.h>

void note(const Loader *loader, const char *format, ...) {
    if (loader->options.quiet)
        return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
}

bool reject_key(Loader *loader, const char *key, const char *format, ...) {
    char cause[sizeof loader->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    settings_reject(loader->settings, key, "%s", cause);
    return fail_input(loader->error, "%s", loader->settings->problem->message);
}

bool reject_fitted(Loader *loader) {
    return fail_input(loader->error, "what the checkpoint holds about its training data does not "
                                     "fit these [data] settings");
}

bool check_spellings(Loader *loader, const CodeSet *set, const char *file) {
    const char *pair[2];
    return loader->config.keep_lookalikes || !code_set_lookalikes(&loader->pool, set, pair) ||
           fail_input(loader->error,
                      "%s: '%s' and '%s' look like one value; spell them alike, or if they differ, "
                      "set lookalikes=yes",
                      file, pair[0], pair[1]);
}

bool loader_add(Loader *loader, Column *column, Stack stack, const void *values) {
    if (stack.count > MOST_SAMPLES - column->count)
        return fail_input(loader->error, "%s: more than %d samples", stack.file, MOST_SAMPLES);
    if (!store_put(loader->store, values, stack.count * format_bytes(stack.format), &stack.offset,
                   loader->error))
        return false;
    column_add(&loader->pool, column, stack);
    return true;
}

const char *floats_text(Pool *pool, const float *values, int count) {
    enum { MOST_LISTED = 12 };
    const char *text = "";
    for (int i = 0; i < min_int(count, MOST_LISTED); i++)
        text = pool_format(pool, "%s%s%.4g", text, i ? ", " : "", (double)values[i]);
    return count > MOST_LISTED ? pool_format(pool, "%s and %d more", text, count - MOST_LISTED)
                               : text;
}

void put_floats(json_t *object, const char *key, const float *values, int count) {
    json_t *array = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(array, json_real(values[i]));
    json_object_set_new(object, key, array);
}

float *get_floats(Pool *pool, const json_t *object, const char *key, int count) {
    const json_t *array = json_object_get(object, key);
    if (json_array_size(array) != (size_t)count)
        return NULL;
    float *values = POOL_NEW(pool, float, count);
    for (int i = 0; i < count; i++) {
        const json_t *number = json_array_get(array, i);
        values[i] = (float)json_number_value(number);
        if (!json_is_number(number) || !isfinite(values[i]))
            return NULL;
    }
    return values;
}

Progress progress_begin(const Loader *loader, const char *name) {
    return (Progress){.loader = loader, .name = name, .next_time = seconds_now() + 0.5};
}

void progress_show(Progress *progress, int done, int total) {
    if (progress->loader->options.quiet || seconds_now() < progress->next_time)
        return;
    progress->on_screen = isatty(STDERR_FILENO);
    progress->next_time = seconds_now() + (progress->on_screen ? 0.1 : 5);
    if (progress->on_screen)
        dprintf(STDERR_FILENO, "\r");
    fprintf(stderr, "Reading %s: %d", progress->name, done);
    if (total)
        fprintf(stderr, " of %d", total);
    fputs(progress->on_screen ? " samples" : " samples\n", stderr);
}

void progress_end(Progress *progress) {
    if (progress->on_screen)
        dprintf(STDERR_FILENO, "\r\033[K");
}
