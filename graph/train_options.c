#include "graph/train_options.h"

#include "ops/product/product.h"

#include <inttypes.h>

enum { DEFAULT_BATCH = 32, DEFAULT_KEEP = 10, LARGEST_BATCH = 1 << 20, MOST_STEPS = INT32_MAX };

// On the command line, either key replaces the file's other one.
static void read_length(Settings *train, TrainOptions *options) {
    const Setting *steps = settings_find(train, "steps");
    const Setting *epochs = settings_find(train, "epochs");
    if (steps && epochs && (steps->place.line == 0) != (epochs->place.line == 0))
        settings_override(train,
                          (Setting){.key = steps->place.line ? "steps" : "epochs", .value = ""});
    else if (steps && epochs)
        settings_reject(train, "epochs", "give either steps or epochs, not both");
    else if (!steps && !epochs)
        settings_reject(train, "steps", "needs a value for 'steps' or 'epochs'");
    options->steps = settings_integer(train, "steps", -1, 0, MOST_STEPS);
    options->epochs = settings_float(train, "epochs", 0, 1e-6F, 1e9F);
    settings_forget(train, "epochs");
}

static int64_t read_interval(Settings *train, const char *key) {
    int64_t interval = settings_integer(train, key, 0, 0, MOST_STEPS);
    settings_forget(train, key);
    return interval;
}

bool read_train_options(Settings *train, TrainOptions *options, Error *error) {
    options->seed = settings_integer(train, "seed", 1, 0, INT64_MAX);
    options->batch = (int)settings_integer(train, "batch", DEFAULT_BATCH, 1, LARGEST_BATCH);
    read_length(train, options);
    options->optimizer = read_optimizer(train);
    options->fine_tune = read_fine_tune_options(train);
    options->bits = (int)settings_integer(train, "bits", DEFAULT_BITS, FEWEST_BITS, MOST_BITS);
    options->metrics = read_metric_options(train);
    options->eval_every = read_interval(train, "eval_every");
    options->save_every = read_interval(train, "save_every");
    options->keep = (int)settings_integer(train, "keep", DEFAULT_KEEP, 0, MOST_STEPS);
    settings_forget(train, "keep");
    const Setting *best = settings_find(train, "best");
    options->best = best ? best->value : NULL;
    return settings_finish(train, error);
}

static void count_steps(Settings *train, TrainOptions *options, int samples) {
    // To the nearest sample first, so that 0.1 epochs of 1000 samples are 100 and not 101.
    double seen = rint((double)options->epochs * samples);
    double steps = ceil(seen / options->batch);
    if (steps > MOST_STEPS)
        settings_reject(train, "epochs", "that is more than %d steps", MOST_STEPS);
    else
        options->steps = (int64_t)steps;
    settings_record(train, "steps", pool_format(train->pool, "%" PRId64, options->steps));
}

bool settle_steps(Settings *train, TrainOptions *options, int samples, Error *error) {
    if (options->epochs > 0)
        count_steps(train, options, samples);
    record_schedule(train, &options->optimizer.schedule, options->steps);
    return settings_finish(train, error);
}
