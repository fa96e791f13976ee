#include "tools/dettrain/run/row.h"

#include "runtime/text.h"

#include <stdlib.h>

bool row_prepare(Row *row, Experiment *experiment, Error *error) {
    Pool *pool = &experiment->pool;
    const TrainOptions *train = &experiment->train;
    *row = (Row){0};
    for (Split split = SPLIT_TRAIN; split <= SPLIT_VAL; split++)
        for (int i = -1; i < train->metrics.count && experiment->info->counts[split]; i++)
            row->names[row->count++] =
                pool_format(pool, "%s_%s", split_name(split),
                            i < 0 ? "loss" : metric_name(train->metrics.wanted[i]));
    row->best = train->best ? find_word(train->best, row->names, row->count) : -1;
    if (train->best && row->best < 0)
        return fail_at(error, settings_place(&experiment->file.train, "best"),
                       "best=%s: this run measures only %s", train->best,
                       join_words(pool, row->names, row->count, ", "));
    return check_split(experiment, SPLIT_VAL, error);
}

static double as_written(double value) {
    char text[32];
    snprintf(text, sizeof text, "%.9g", value);
    return strtod(text, NULL);
}

bool row_measure(Row *row, Experiment *experiment, double train_loss, Visitor onlooker,
                 Error *error) {
    bool validates = experiment->info->counts[SPLIT_VAL] > 0;
    Scores training = {.count = 1};
    if ((experiment->train.metrics.count || (onlooker.visit && !validates)) &&
        !evaluate_split(experiment, SPLIT_TRAIN, validates ? (Visitor){0} : onlooker, &training,
                        error))
        return false;
    if (validates && !evaluate_split(experiment, SPLIT_VAL, onlooker, &row->validation, error))
        return false;
    training.scores[TRAIN_LOSS_COLUMN].overall = train_loss;
    for (int i = 0; i < row->count; i++)
        row->values[i] =
            as_written(i < training.count ? training.scores[i].overall
                                          : row->validation.scores[i - training.count].overall);
    return true;
}

bool is_better(const char *column, double value, double rival) {
    if (isnan(rival))
        return !isnan(value);
    return strstr(column, "_loss") ? value < rival : value > rival;
}
