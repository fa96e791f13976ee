#include "graph/tensor_names.h"

#include "runtime/json.h"
#include "runtime/text.h"

#include <math.h>
#include <string.h>

// The list must read back, within the limits on a line and on a key's words.
enum { MOST_NAMES = 500, LONGEST_LIST = 16000 };

// The prefix of `name` that follows `previous`, or null. A pattern cannot end in a dot.
static const char *next_prefix(Pool *pool, const char *name, const char *previous) {
    for (int length = (int)strlen(previous); name[length++];)
        if ((!name[length] || name[length] == '.') && name[length - 1] != '.')
            return pool_format(pool, "%.*s", length, name);
    return NULL;
}

// Maps each prefix to the value that all its tensors share, or else to null.
static json_t *shared_values(Pool *pool, const Graph *graph, const float *values) {
    json_t *shared = allocated(json_object());
    for (int i = 0; i < graph->tensor_count; i++) {
        const char *prefix = "";
        while (!isnan(values[i]) && (prefix = next_prefix(pool, graph->tensors[i]->name, prefix))) {
            const json_t *seen = json_object_get(shared, prefix);
            if (!seen || json_real_value(seen) != (double)values[i])
                json_object_set_new(shared, prefix,
                                    seen ? json_null() : json_real((double)values[i]));
        }
    }
    return shared;
}

// Null if even the whole name selects a tensor of another value.
static const char *shortest_cover(Pool *pool, const json_t *shared, const char *name) {
    const char *prefix = next_prefix(pool, name, "");
    while (prefix && json_is_null(json_object_get(shared, prefix)))
        prefix = next_prefix(pool, name, prefix);
    return prefix;
}

void record_tensor_names(Settings *train, const char *key, const Graph *graph, const float *values,
                         float usual, bool with_values) {
    Pool pool = {0};
    json_t *shared = shared_values(&pool, graph, values);
    const char *words[MOST_NAMES];
    int count = 0;
    bool fits = true;
    for (int i = 0; i < graph->tensor_count && fits; i++) {
        if (isnan(values[i]) || values[i] == usual)
            continue;
        const char *word = shortest_cover(&pool, shared, graph->tensors[i]->name);
        if (word && with_values)
            word = pool_format(&pool, "%s:%s", word, float_text(values[i]).text);
        fits = word && count < MOST_NAMES;
        if (fits && find_word(word, words, count) < 0)
            words[count++] = word;
    }
    const char *list = join_words(&pool, words, count, " ");
    if (fits && !count)
        settings_forget(train, key);
    else if (fits && strlen(list) <= LONGEST_LIST)
        settings_record(train, key, list);
    json_decref(shared);
    pool_release(&pool);
}
