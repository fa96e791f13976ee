// The runs with published hashes must use whatever can change a checkpoint.
#include "data/dataset.h"
#include "graph/train_options.h"
#include "runtime/text.h"
#include "tests/support/test.h"
#include "tools/dettrain/selftest_runs.h"

enum { FEWEST_STEPS = 200 };

// The keys that need files, and those that change no weight.
static const char unused_keys[] =
    "data.train data.val data.test data.train_labels data.val_labels data.test_labels "
    "data.test_samples data.val_split data.split data.split_seed data.ignore data.lookalikes "
    "data.mask_threshold data.label data.columns data.categorical data.missing data.header "
    "data.decimal data.shape data.channels_first train.init train.init_skip train.init_digest "
    "train.epochs train.metrics train.positive train.eval_every train.save_every train.keep "
    "train.best";

typedef struct {
    const char **words;
    int count;
} Words;

// Each word is an op, OWNER.KEY or OWNER.KEY=VALUE.
typedef struct {
    Words known, used;
} Coverage;

static void add_word(Words *words, const char *word) {
    *POOL_PUSH(test_pool(), words->words, words->count) = word;
}

static void add_keys(Coverage *coverage, const char *owner, const Settings *settings) {
    Pool *pool = test_pool();
    for (int i = 0; i < settings->known_count; i++)
        add_word(&coverage->known, pool_format(pool, "%s.%s", owner, settings->known[i]));
    for (int i = 0; i < settings->given_count; i++) {
        const Setting *given = &settings->given[i];
        add_word(&coverage->used, pool_format(pool, "%s.%s", owner, given->key));
        add_word(&coverage->used, pool_format(pool, "%s.%s=%s", owner, given->key, given->value));
    }
}

static void add_run(Coverage *coverage, ModelFile *file, const TrainOptions *train, Dataset *data) {
    const DatasetInfo *info = dataset_info(data);
    Error error = {0};
    OpContext context = {.pool = test_pool(),
                         .batch = train->batch,
                         .bits = train->bits,
                         .classes = info->classes,
                         .training = true,
                         .error = &error};
    const Graph *graph = graph_build(file, info->training.input, info->training.label, &context);
    if (!graph)
        ck_abort_msg("%s", error.message);
    add_keys(coverage, "data", &file->data);
    add_keys(coverage, "train", &file->train);
    for (int i = FIRST_OP_LAYER; i < graph->layer_count; i++) {
        const Layer *layer = graph->layers[i];
        if (layer->needs_gradient)
            add_word(&coverage->used, layer->op->name);
        add_keys(coverage, layer->op->name, &layer->options);
    }
}

static bool read_run(Coverage *coverage, int index, const char *override, Error *error) {
    ModelFile *file = POOL_NEW(test_pool(), ModelFile, 1);
    TrainOptions train;
    bool read = model_file_parse(test_pool(), selftest_runs[index].name, selftest_runs[index].text,
                                 file, error) &&
                (!override || model_file_override(file, override, error)) &&
                read_train_options(&file->train, &train, error);
    Dataset *data = read ? dataset_open(&file->data, (DatasetOptions){.quiet = true}, error) : NULL;
    if (data && train.steps >= FEWEST_STEPS)
        add_run(coverage, file, &train, data);
    if (data)
        dataset_close(data);
    return data != NULL;
}

// The message for a wrong value lists the right ones.
static void add_choices(Coverage *coverage, const char *key) {
    static const char lead[] = "expected one of ";
    Error error = {0};
    ck_assert(!read_run(coverage, 0, pool_format(test_pool(), "%s=???", key), &error));
    assert_contains(error.message, lead);
    int count = 0;
    const char **choices =
        split_words(test_pool(), strstr(error.message, lead) + strlen(lead), ", ", &count);
    ck_assert_int_ge(count, 3);
    for (int i = 0; i < count; i++)
        add_word(&coverage->known, pool_format(test_pool(), "%s=%s", key, choices[i]));
}

TEST(the_long_runs_use_every_op_key_and_choice) {
    Coverage coverage = {0};
    coverage.used.words = split_words(test_pool(), unused_keys, " ", &coverage.used.count);
    Error error = {0};
    for (int i = 0; i < COUNT_OF(selftest_runs); i++)
        ck_assert_msg(read_run(&coverage, i, NULL, &error), "%s", error.message);
    int op_count = 0;
    const char *const *ops = op_names(&op_count);
    for (int i = 0; i < op_count; i++)
        add_word(&coverage.known, ops[i]);
    add_choices(&coverage, "train.optimizer");
    add_choices(&coverage, "train.schedule");
    add_choices(&coverage, "data.generate");

    Words missing = {0};
    for (int i = 0; i < coverage.known.count; i++) {
        const char *word = coverage.known.words[i];
        if (find_word(word, coverage.used.words, coverage.used.count) < 0 &&
            find_word(word, missing.words, missing.count) < 0)
            add_word(&missing, word);
    }
    ck_assert_msg(missing.count == 0,
                  "no run of %d steps in tools/dettrain/selftest_runs.h uses %s; add one, as "
                  "docs/testing.md describes",
                  FEWEST_STEPS, join_words(test_pool(), missing.words, missing.count, ", "));
}
