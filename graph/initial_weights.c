#include "graph/initial_weights.h"

#include "graph/tensor_names.h"
#include "runtime/half.h"
#include "runtime/text.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { MOST_BLOCKS_SHOWN = 12 };

static const char *block_of(Pool *pool, const char *name) {
    return pool_format(pool, "%.*s", (int)strcspn(name, "."), name);
}

// Tensors by what becomes of them. `blocks` maps each outermost block to its first tensor.
typedef struct {
    int count;
    json_t *blocks;
} Group;

typedef struct {
    Group loaded, fresh, unused;
    Group unmatched; // those of the last two that init_skip does not excuse
} Outcome;

static void add_to(Group *group, Pool *pool, const char *name) {
    const char *block = block_of(pool, name);
    group->count++;
    if (!json_object_get(group->blocks, block))
        json_object_set_new(group->blocks, block, json_string(name));
}

static const char *describe_group(Pool *pool, const Group *group) {
    const char *text = pool_format(pool, "%d tensor%s", group->count, group->count == 1 ? "" : "s");
    const char *block = NULL;
    json_t *first = NULL;
    int shown = 0;
    json_object_foreach(group->blocks, block, first) {
        if (shown++ == MOST_BLOCKS_SHOWN)
            return pool_format(pool, "%s and %zu more", text,
                               json_object_size(group->blocks) - MOST_BLOCKS_SHOWN);
        text = pool_format(pool, "%s%s%s", text, shown == 1 ? " of " : ", ", block);
    }
    return text;
}

static bool is_bookkeeping(const char *name) {
    return fnmatch("optimizer.*", name, 0) == 0 || fnmatch("*.num_batches_tracked", name, 0) == 0;
}

static void match_tensors(InitialWeights *weights, const Graph *graph, Matcher *skipped,
                          Outcome *outcome) {
    const TensorFile *file = &weights->from.file;
    Pool *pool = skipped->train->pool;
    bool *taken = POOL_NEW(pool, bool, file->count);
    weights->sources = POOL_NEW(pool, const StoredTensor *, graph->tensor_count);
    float *fresh = POOL_NEW(pool, float, graph->tensor_count);
    for (int i = 0; i < graph->tensor_count; i++) {
        const char *name = graph->tensors[i]->name;
        bool skip = match_name(skipped, name) >= 0;
        const StoredTensor *source = weights->sources[i] =
            skip ? NULL : tensor_file_find(file, name);
        fresh[i] = (float)!source;
        add_to(source ? &outcome->loaded : &outcome->fresh, pool, name);
        if (source)
            taken[source - file->tensors] = true;
        else if (!skip)
            add_to(&outcome->unmatched, pool, name);
    }
    for (int i = 0; i < file->count; i++) {
        const char *name = file->tensors[i].name;
        if (taken[i] || is_bookkeeping(name))
            continue;
        add_to(&outcome->unused, pool, name);
        if (match_name(skipped, name) < 0)
            add_to(&outcome->unmatched, pool, name);
    }
    reject_unused_patterns(skipped);
    record_tensor_names(skipped->train, "init_skip", graph, fresh, 0, false);
}

// A block that is only partly in the file, or only partly in the model, is another architecture.
static void check_outcome(const Outcome *outcome, const TensorFile *file, Settings *train) {
    if (outcome->loaded.count == 0)
        settings_reject(train, "init", "nothing would be loaded: the file has %s, and the model %s",
                        describe_group(train->pool, &outcome->unused),
                        describe_group(train->pool, &outcome->fresh));
    const char *block = NULL;
    json_t *first = NULL;
    json_object_foreach(outcome->unmatched.blocks, block, first) {
        const char *name = json_string_value(first);
        if (json_object_get(outcome->loaded.blocks, block))
            settings_reject(train, "init",
                            "'%s' matches only in part: the %s has no '%s'; if that is intended, "
                            "add it or its block to init_skip",
                            block, tensor_file_find(file, name) ? "model" : "file", name);
    }
}

// Exact. The caller frees the result.
static float *read_values(const TensorFile *file, const StoredTensor *source, size_t count) {
    const unsigned char *bytes = file->data + source->offset;
    float *values = reallocate(NULL, count, sizeof *values);
    if (strcmp(source->dtype, "F32") == 0)
        return memcpy(values, bytes, source->bytes);
    bool half = strcmp(source->dtype, "F16") == 0;
    for (size_t i = 0; i < count; i++) {
        uint16_t bits = bytes[2 * i] | bytes[2 * i + 1] << 8;
        if (half)
            values[i] = half_to_float(bits);
        else
            memcpy(&values[i], &(uint32_t){(uint32_t)bits << 16}, sizeof *values);
    }
    return values;
}

static const char *extents_text(Pool *pool, const StoredTensor *tensor) {
    const char *words[MOST_STORED_AXES];
    for (int axis = 0; axis < tensor->rank; axis++)
        words[axis] = pool_format(pool, "%" PRId64, tensor->extents[axis]);
    return pool_format(pool, "[%s]", join_words(pool, words, tensor->rank, ", "));
}

static void check_form(const Tensor *tensor, const StoredTensor *source, Settings *train) {
    static const char *const types[] = {"F32", "F16", "BF16"};
    StoredTensor wanted = {.rank = tensor->rank};
    for (int axis = 0; axis < tensor->rank; axis++)
        wanted.extents[axis] = tensor->extents[axis];
    const char *theirs = extents_text(train->pool, source);
    const char *ours = extents_text(train->pool, &wanted);
    if (strcmp(theirs, ours) != 0)
        settings_reject(train, "init",
                        "'%s' is %s in the file, but %s in the model; to start it afresh, add "
                        "%.*s to init_skip",
                        tensor->name, theirs, ours,
                        (int)(strrchr(tensor->name, '.') - tensor->name), tensor->name);
    if (find_word(source->dtype, types, COUNT_OF(types)) < 0)
        settings_reject(train, "init", "'%s' is %s; expected F32, F16 or BF16", tensor->name,
                        source->dtype);
}

// The digest covers names and F32 values in graph order, so the file's type and layout are no part.
static Sha256 check_tensors(const InitialWeights *weights, const Graph *graph, Settings *train) {
    Sha256Stream *hash = sha256_begin();
    for (int i = 0; i < graph->tensor_count; i++) {
        const Tensor *tensor = graph->tensors[i];
        if (weights->sources[i])
            check_form(tensor, weights->sources[i], train);
        if (!weights->sources[i] || train->problem)
            continue;
        float *values = read_values(&weights->from.file, weights->sources[i], tensor->size);
        bool finite = true;
        for (size_t at = 0; at < tensor->size; at++)
            finite &= isfinite(values[at]) != 0;
        if (!finite)
            settings_reject(train, "init", "'%s' holds a NaN or an infinity", tensor->name);
        sha256_add(hash, tensor->name, strlen(tensor->name) + 1);
        sha256_add(hash, values, tensor->size * sizeof *values);
        free(values);
    }
    return sha256_end(hash);
}

// Our own checkpoints have a checksum to test.
static bool open_file(Checkpoint *from, const char *path, Settings *train, Error *error) {
    Error problem = {0};
    bool opened = tensor_file_open(&from->file, path, &problem);
    if (opened && is_checkpoint(&from->file)) {
        checkpoint_close(from);
        opened = checkpoint_open(from, path, &problem);
    }
    return opened || fail_at(error, settings_place(train, "init"), "init: %s", problem.message);
}

bool initial_weights_open(InitialWeights *weights, const Graph *graph,
                          const FineTuneOptions *options, Settings *train, Error *error) {
    if (!options->init)
        return !options->init_digest ||
               fail_at(error, settings_place(train, "init_digest"),
                       "this run starts from given weights; name their file with train.init=PATH");
    if (!open_file(&weights->from, options->init, train, error))
        return false;
    Outcome outcome = {0};
    Group *groups[] = {&outcome.loaded, &outcome.fresh, &outcome.unused, &outcome.unmatched};
    for (int i = 0; i < COUNT_OF(groups); i++)
        groups[i]->blocks = json_object();
    Matcher skipped = open_matcher(train, "init_skip", &options->skip);
    match_tensors(weights, graph, &skipped, &outcome);
    // A digest vouches for the match. A stored init_skip does not excuse the file's spare tensors.
    if (!options->init_digest)
        check_outcome(&outcome, &weights->from.file, train);
    Pool *pool = train->pool;
    weights->summary =
        pool_format(pool, "init: %s\n  loaded  %s\n  fresh   %s\n  unused  %s", options->init,
                    describe_group(pool, &outcome.loaded), describe_group(pool, &outcome.fresh),
                    describe_group(pool, &outcome.unused));
    for (int i = 0; i < COUNT_OF(groups); i++)
        json_decref(groups[i]->blocks);

    Sha256 digest = check_tensors(weights, graph, train);
    if (options->init_digest && strcmp(options->init_digest, digest.hex) != 0)
        settings_reject(train, "init",
                        "these are other weights than init_digest names: theirs is %s", digest.hex);
    settings_record(train, "init_digest", digest.hex);
    return settings_finish(train, error);
}

bool initial_weights_load(InitialWeights *weights, const Graph *graph, State *state, Error *error) {
    bool written = true;
    for (int i = 0; weights->sources && i < graph->tensor_count && written; i++) {
        if (!weights->sources[i])
            continue;
        const Tensor *tensor = graph->tensors[i];
        float *values = read_values(&weights->from.file, weights->sources[i], tensor->size);
        written = state_write(state, SECTION_WEIGHTS, tensor, values, error);
        free(values);
    }
    initial_weights_close(weights);
    return written;
}

void initial_weights_close(InitialWeights *weights) {
    checkpoint_close(&weights->from);
    weights->sources = NULL;
}
