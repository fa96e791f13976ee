#include "tools/dettrain/run/identity.h"

#include "data/dataset.h"
#include "graph/model_file.h"
#include "runtime/text.h"

#include <string.h>

enum { MOST_LISTED = 10, LONGEST_SHOWN = 80 };

static void add_settings(Pool *pool, json_t *facts, const char *section, const Settings *settings) {
    for (int i = 0; i < settings->given_count; i++)
        json_object_set_new(facts, pool_format(pool, "%s.%s", section, settings->given[i].key),
                            json_text(settings->given[i].value));
}

static void add_model_file(Pool *pool, json_t *facts, const char *text) {
    ModelFile file;
    if (!model_file_parse(pool, "", text, &file, &(Error){0})) {
        json_object_set_new(facts, "the settings", json_text(text));
        return;
    }
    json_object_set_new(facts, "train.seed", json_string("1"));
    add_settings(pool, facts, "train", &file.train);
    add_settings(pool, facts, "data", &file.data);
    for (int i = 0; i < file.layer_text_count; i++) {
        const char *line = file.layer_text[i];
        const char *equals = strstr(line, " = ");
        if (equals)
            json_object_set_new(facts, pool_format(pool, "layer %.*s", (int)(equals - line), line),
                                json_text(equals + 3));
    }
}

static const char *text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

json_t *identity_of(json_t *metadata) {
    static const char *const others[][2] = {
        {"train_data", "the train data"},     {"val_data", "the val data"},
        {"test_data", "the test data"},       {"fitted", "the classes and fitted statistics"},
        {"input_shape", "the input's shape"}, {"label_shape", "the label's shape"}};
    Pool pool = {0};
    json_t *facts = json_object();
    if (text_at(metadata, "settings"))
        add_model_file(&pool, facts, text_at(metadata, "settings"));
    for (int i = 0; i < COUNT_OF(others); i++)
        if (text_at(metadata, others[i][0]))
            json_object_set(facts, others[i][1], json_object_get(metadata, others[i][0]));
    pool_release(&pool);
    return facts;
}

static const char *shown(Pool *pool, const char *name, const char *value) {
    if (!value)
        return strchr(name, ' ') ? "absent" : "the default";
    if (strlen(value) == sizeof(Sha256) - 1 && !value[strspn(value, "0123456789abcdef")])
        return pool_format(pool, "digest %.12s", value);
    return pool_format(pool, "%.*s%s", LONGEST_SHOWN, value,
                       strlen(value) > LONGEST_SHOWN ? "..." : "");
}

static bool same_text(const char *a, const char *b) { return a && b ? strcmp(a, b) == 0 : a == b; }

Differences compare_identities(Pool *pool, json_t *metadata_a, const char *where_a,
                               json_t *metadata_b, const char *where_b, const char *ignored) {
    json_t *a = identity_of(metadata_a);
    json_t *b = identity_of(metadata_b);
    json_t *either = json_copy(a);
    json_object_update_missing(either, b);
    Differences found = {0};
    int total = 0;
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(either, name, value) {
        if (!same_text(text_at(a, name), text_at(b, name)) && !same_text(name, ignored) &&
            total++ < MOST_LISTED)
            *POOL_PUSH(pool, found.lines, found.count) =
                pool_format(pool, "%s: %s %s, but %s %s", name, shown(pool, name, text_at(a, name)),
                            where_a, shown(pool, name, text_at(b, name)), where_b);
    }
    if (total > MOST_LISTED)
        *POOL_PUSH(pool, found.lines, found.count) =
            pool_format(pool, "and %d more differences", total - MOST_LISTED);
    if (!total && !ignored &&
        !same_text(text_at(metadata_a, "settings"), text_at(metadata_b, "settings")))
        *POOL_PUSH(pool, found.lines, found.count) = "the layers are in another order";
    json_decref(either);
    json_decref(a);
    json_decref(b);
    return found;
}

const char *differences_text(Pool *pool, Differences differences) {
    return pool_format(pool, "\n  %s",
                       join_words(pool, differences.lines, differences.count, "\n  "));
}
