#include "graph/fine_tune.h"

#include "graph/tensor_names.h"
#include "runtime/text.h"

#include <math.h>
#include <string.h>

enum { MOST_PATTERNS = 1000 };

static Selection read_words(Settings *train, const char *key, const char *separators) {
    const Setting *setting = settings_find(train, key);
    Selection words = {0};
    if (setting)
        words.patterns = split_words(train->pool, setting->value, separators, &words.count);
    if (words.count > MOST_PATTERNS)
        settings_reject(train, key, "has more than %d words", MOST_PATTERNS);
    // "layer1." means what "layer1" does.
    for (int i = 0; i < words.count; i++) {
        const char *word = words.patterns[i];
        int length = (int)strlen(word);
        words.patterns[i] =
            pool_format(train->pool, "%.*s", length - (word[length - 1] == '.'), word);
    }
    return words;
}

static Selection read_patterns(Settings *train, const char *key) {
    Selection words = read_words(train, key, " \t,");
    if (words.count)
        settings_record(train, key, join_words(train->pool, words.patterns, words.count, " "));
    return words;
}

static Selection read_scales(Settings *train) {
    Selection words = read_words(train, "lr_scale", " \t,:=");
    int count = words.count / 2;
    Selection scaled = {words.patterns, POOL_NEW(train->pool, float, count), count};
    const char **pairs = POOL_NEW(train->pool, const char *, count);
    bool valid = words.count % 2 == 0;
    for (int i = 0; i < count; i++) {
        valid &= parse_float(words.patterns[2 * i + 1], &scaled.scales[i]) && scaled.scales[i] >= 0;
        scaled.patterns[i] = words.patterns[2 * i];
        pairs[i] = pool_format(train->pool, "%s:%s", scaled.patterns[i],
                               float_text(scaled.scales[i]).text);
    }
    if (!valid)
        settings_reject(train, "lr_scale",
                        "expected names with factors of 0 or more, such as layer1:0.1 head:10");
    if (count)
        settings_record(train, "lr_scale", join_words(train->pool, pairs, count, " "));
    return scaled;
}

FineTuneOptions read_fine_tune_options(Settings *train) {
    FineTuneOptions options = {.init = settings_path(train, "init")};
    const Setting *digest = settings_find(train, "init_digest");
    options.init_digest = digest ? digest->value : NULL;
    options.skip = read_patterns(train, "init_skip");
    options.freeze = read_patterns(train, "freeze");
    options.lr_scale = read_scales(train);
    // Model files may name what to skip, ready for an init on the command line.
    if (!options.init && !digest)
        settings_forget(train, "init_skip");
    if (digest)
        settings_record(train, "init_digest", digest->value);
    return options;
}

static void record_choices(const Graph *graph, const FineTuneOptions *options, Settings *train) {
    float *frozen = POOL_NEW(train->pool, float, graph->tensor_count);
    float *scales = POOL_NEW(train->pool, float, graph->tensor_count);
    for (int i = 0; i < graph->tensor_count; i++) {
        const Tensor *tensor = graph->tensors[i];
        frozen[i] = tensor->statistic ? NAN : (float)!tensor->trained;
        scales[i] = tensor->trained ? tensor->rate_scale : NAN;
    }
    if (options->freeze.count)
        record_tensor_names(train, "freeze", graph, frozen, 0, false);
    if (options->lr_scale.count)
        record_tensor_names(train, "lr_scale", graph, scales, 1, true);
}

bool choose_trained_tensors(Graph *graph, const FineTuneOptions *options, Settings *train,
                            Error *error) {
    Matcher frozen = open_matcher(train, "freeze", &options->freeze);
    Matcher scaled = open_matcher(train, "lr_scale", &options->lr_scale);
    bool any_trained = false;
    for (int i = 0; i < graph->tensor_count; i++) {
        Tensor *tensor = graph->tensors[i];
        if (tensor->statistic)
            continue;
        int scale = match_name(&scaled, tensor->name);
        tensor->rate_scale = scale < 0 ? 1 : options->lr_scale.scales[scale];
        tensor->trained = match_name(&frozen, tensor->name) < 0;
        any_trained |= tensor->trained;
    }
    reject_unused_patterns(&frozen);
    reject_unused_patterns(&scaled);
    if (options->freeze.count && !any_trained)
        settings_reject(train, "freeze", "that leaves nothing to train");
    record_choices(graph, options, train);
    graph_find_gradients(graph);
    return settings_finish(train, error);
}
