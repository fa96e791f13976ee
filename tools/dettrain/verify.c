// dettrain verify
#include "runtime/text.h"
#include "tools/dettrain/commands.h"
#include "tools/dettrain/compare.h"
#include "tools/dettrain/progress.h"
#include "tools/dettrain/run/folder.h"
#include "tools/dettrain/run/history.h"
#include "tools/dettrain/run/identity.h"
#include "tools/dettrain/run/row.h"
#include "tools/dettrain/run/samples.h"

#include <inttypes.h>
#include <stdarg.h>

typedef struct {
    // What was published.
    const char *folder;
    Checkpoint latest, start; // `start` is closed if the replay begins at step 0
    SavedStep *saved;
    int saved_count;
    Trace trace;
    Table rows;

    Experiment experiment;
    Step step;
    Row row;
    json_t *metadata;
    Progress progress;
    int64_t from, to, done;
    double loss_total; // since the last row

    const char **matched; // checkpoints
    int matched_count, matched_rows;
} Verification;

PRINTF_LIKE(3) static bool reject(Verification *check, Error *error, const char *format, ...) {
    progress_pause(&check->progress);
    va_list arguments;
    va_start(arguments, format);
    fputs("NOT verified: ", stdout);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
    return fail_silently(error);
}

// A checkpoint that is named alone is checked without its neighbours.
static bool read_published(Verification *check, const Arguments *arguments, Error *error) {
    Pool *pool = &check->experiment.pool;
    const char *given = arguments->files[0];
    const char *latest = checkpoint_of(pool, given, error);
    if (!latest || !checkpoint_open_unchecked(&check->latest, latest, error))
        return false;
    check->folder = latest == given ? parent_folder(pool, given) : given;
    int count = 0;
    const SavedStep *beside = latest != given || has_option(arguments, OPTION_FROM | OPTION_TO)
                                  ? list_checkpoints(pool, check->folder, &count, error)
                                  : NULL;
    if (error->kind)
        return false;
    const char *slash = strrchr(latest, '/');
    check->saved = POOL_NEW(pool, SavedStep, count + 1);
    for (int i = 0; i < count; i++) {
        if (beside[i].step == INT64_MAX)
            return reject(check, error, "%s is damaged, or not a checkpoint", beside[i].path);
        if (strcmp(strrchr(beside[i].path, '/') + 1, slash ? slash + 1 : latest) != 0)
            check->saved[check->saved_count++] = beside[i];
    }
    check->saved[check->saved_count++] = (SavedStep){latest, check->latest.step, false};
    if (latest == given && !exists_in(check->folder, "trace.txt"))
        return true;
    return trace_read(pool, check->folder, &check->trace, error) &&
           table_read(pool, check->folder, "metrics.csv", &check->rows, error);
}

// The replay starts from the last checkpoint that is not past --from.
static bool choose_steps(Verification *check, const Arguments *arguments, Error *error) {
    check->to = has_option(arguments, OPTION_TO) ? arguments->to : check->latest.step;
    if (has_option(arguments, OPTION_FROM) && arguments->from >= check->to)
        return fail_input(error, "--from %" PRId64 " leaves no steps to replay up to step %" PRId64,
                          arguments->from, check->to);
    const char *start = NULL;
    bool comparable = check->to > 0 && check->to <= check->trace.steps;
    for (const SavedStep *at = check->saved; at < check->saved + check->saved_count; at++) {
        comparable |= at->step == check->to;
        if (at->step > check->from && at->step <= arguments->from) {
            check->from = at->step;
            start = at->path;
        }
    }
    if (!comparable)
        return fail_input(error, "%s has no checkpoint and no line of trace.txt for step %" PRId64,
                          check->folder, check->to);
    if (start && !checkpoint_open_unchecked(&check->start, start, error))
        return false;
    if (start && (!checkpoint_is_intact(&check->start.file) || check->start.step != check->from))
        return reject(check, error,
                      "%s is damaged or was edited; --to %" PRId64 " without --from shows where",
                      start, check->from);
    check->done = check->from;
    return true;
}

// A replay from a checkpoint needs no file of initial weights, only their digest.
static bool open_experiment(Verification *check, Arguments arguments, Error *error) {
    Experiment *experiment = &check->experiment;
    Pool *pool = &experiment->pool;
    experiment->continues = check->from > 0;
    json_t *facts = identity_of(tensor_file_all_metadata(&check->start.file));
    const char *digest = json_string_value(json_object_get(facts, "train.init_digest"));
    if (digest)
        *POOL_PUSH(pool, arguments.overrides, arguments.override_count) =
            pool_format(pool, "train.init_digest=%s", digest);
    json_decref(facts);
    const char *model_path = path_in(pool, check->folder, "model.cfg");
    bool has_model_file = is_folder(arguments.files[0]) && is_regular_file(model_path);
    arguments.files = &model_path;
    if (has_model_file ? experiment_from_model_file(experiment, &arguments, error)
                       : experiment_for_replay(experiment, &check->latest.file, &arguments, error))
        return row_prepare(&check->row, experiment, error);
    if (experiment->device && !experiment->data)
        error_append(error, "\n  name your copy of the data as in data.train=PATH "
                            "data.train_labels=PATH");
    return false;
}

static bool check_identity(Verification *check, const TensorFile *file, Error *error) {
    Experiment *experiment = &check->experiment;
    Differences changes = compare_identities(&experiment->pool, tensor_file_all_metadata(file),
                                             "in the checkpoint", check->metadata, "here", NULL);
    return changes.count == 0 ||
           reject(check, error, "%s was not made from these settings and data%s%s", file->path,
                  differences_text(&experiment->pool, changes),
                  samples_compare(experiment, check->folder));
}

static bool prepare(Verification *check, const Arguments *arguments, Error *error) {
    Experiment *experiment = &check->experiment;
    if (!read_published(check, arguments, error) || !choose_steps(check, arguments, error) ||
        !open_experiment(check, *arguments, error))
        return false;
    check->metadata = experiment_metadata(experiment);
    if (!check_identity(check, &check->latest.file, error) ||
        (check->from && !check_identity(check, &check->start.file, error)))
        return false;
    if (check->to > experiment->train.steps)
        return reject(check, error, "step %" PRId64 " is past train.steps, which is %" PRId64,
                      check->to, experiment->train.steps);
    experiment_note_device(experiment);
    experiment_plan_training(experiment, &check->step);
    return experiment_start_training(experiment, &check->step, error) &&
           (!check->from || checkpoint_restore(&check->start, experiment->graph, &experiment->state,
                                               &experiment->train.optimizer, error));
}

static bool on_step(void *context, int64_t step, uint64_t digest, float loss, Error *error) {
    Verification *check = context;
    check->loss_total += loss;
    progress_step(&check->progress, step, loss);
    return step > check->trace.steps || check->trace.digests[step - 1] == digest ||
           reject(check, error,
                  "step %" PRId64 " is the first that differs: its digest is %016" PRIx64
                  " in trace.txt, but %016" PRIx64 " in the replay",
                  step, check->trace.digests[step - 1], digest);
}

static bool check_checkpoint(Verification *check, const char *path, Error *error) {
    TensorFile published = {0};
    TensorFile replayed = {0};
    if (tensor_file_open(&published, path, error) && check_identity(check, &published, error) &&
        experiment_snapshot(&check->experiment, check->done, &replayed, error) &&
        !same_contents(&published, &replayed)) {
        reject(check, error, "%s is not what step %" PRId64 " gives", path, check->done);
        explain_contents(&published, "in the checkpoint", &replayed, "in the replay");
    }
    tensor_file_close(&published);
    tensor_file_close(&replayed);
    *POOL_PUSH(&check->experiment.pool, check->matched, check->matched_count) = path;
    return !error->kind;
}

// train_loss covers the steps since the row before, so it is checked if those were all replayed.
static bool check_row(Verification *check, size_t index, Error *error) {
    Row *row = &check->row;
    int64_t before = index ? table_step(&check->rows, index - 1) : 0;
    double loss = check->done > before ? check->loss_total / (double)(check->done - before) : NAN;
    check->loss_total = 0;
    check->matched_rows++;
    if (!row_measure(row, &check->experiment, loss, (Visitor){0}, error))
        return false;
    if (check->rows.columns != 1 + row->count)
        return reject(check, error, "metrics.csv has other columns than this run writes");
    for (int i = before < check->from ? TRAIN_LOSS_COLUMN + 1 : 0; i < row->count; i++) {
        double published = table_value(&check->rows, index, row->names[i]);
        if (published != row->values[i] && !(isnan(published) && isnan(row->values[i])))
            return reject(check, error,
                          "%s at step %" PRId64 " is %.9g in metrics.csv, but %.9g in the replay",
                          row->names[i], check->done, published, row->values[i]);
    }
    return true;
}

static bool replay(Verification *check, Error *error) {
    const Table *rows = &check->rows;
    check->progress = progress_start(check->from, check->to, check->experiment.train.batch,
                                     check->experiment.quiet);
    for (size_t row = 0;;) {
        int64_t step = check->done;
        int64_t next = check->to;
        bool replayed = step > check->from || step == 0;
        for (const SavedStep *at = check->saved; at < check->saved + check->saved_count; at++) {
            if (at->step == step && replayed && !check_checkpoint(check, at->path, error))
                return false;
            next = at->step > step && at->step < next ? at->step : next;
        }
        for (; row < rows->rows && table_step(rows, row) <= step; row++)
            if (replayed && !check_row(check, row, error))
                return false;
        if (step == check->to)
            return true;
        if (row < rows->rows && table_step(rows, row) < next)
            next = table_step(rows, row);
        if (!experiment_train(&check->experiment, &check->step, &check->done, next, on_step, check,
                              error))
            return false;
    }
}

static void print_what_was_checked(Verification *check) {
    int64_t traced =
        (check->to < check->trace.steps ? check->to : check->trace.steps) - check->from;
    printf("verified: replayed %" PRId64 " of the run's %" PRId64 " steps, from step %" PRId64
           " to step %" PRId64 ", on %s\n",
           check->to - check->from, check->experiment.train.steps, check->from, check->to,
           check->experiment.device->name);
    printf("  same         the settings, and the digests of the data\n");
    if (traced > 0)
        printf("  same         %" PRId64 " digests of the weights in trace.txt\n", traced);
    if (check->matched_rows)
        printf("  same         %d row%s of metrics.csv%s\n", check->matched_rows,
               check->matched_rows == 1 ? "" : "s",
               check->from ? ", but for train_loss where it covers earlier steps" : "");
    for (int i = 0; i < check->matched_count; i++)
        printf("  same bytes   %s\n", check->matched[i]);
    if (check->from)
        printf("  not checked  steps 1 to %" PRId64 ": the replay started from %s\n", check->from,
               check->start.file.path);
    if (check->to < check->experiment.train.steps)
        printf("  not checked  anything after step %" PRId64 "\n", check->to);
}

bool command_verify(const Arguments *arguments, Error *error) {
    Verification check = {0};
    bool verified = prepare(&check, arguments, error) && replay(&check, error);
    progress_pause(&check.progress);
    if (verified)
        print_what_was_checked(&check);
    json_decref(check.metadata);
    checkpoint_close(&check.latest);
    checkpoint_close(&check.start);
    step_close(&check.step);
    experiment_close(&check.experiment);
    return verified;
}
