// dettrain train
#include "runtime/clock.h"
#include "runtime/text.h"
#include "tools/dettrain/commands.h"
#include "tools/dettrain/orders.h"
#include "tools/dettrain/progress.h"
#include "tools/dettrain/report/report.h"
#include "tools/dettrain/run/logs.h"
#include "tools/dettrain/run/resume.h"
#include "tools/dettrain/run/samples.h"
#include "tools/dettrain/run/stop.h"

#include <inttypes.h>

static const double autosave_seconds = 15 * 60; // without save_every

typedef struct {
    Experiment experiment;
    Step step;
    RunFolder folder;
    Record record;
    Logs logs;
    Progress progress;
    Row row;
    Findings findings; // of the last step's evaluation
    json_t *metadata;
    int64_t done, last; // steps finished, and where this process stops
    Position saved;     // the newest checkpoint
    double saved_at;
    bool failed_evaluation;
} Training;

static bool autosave_is_due(const Training *training) {
    return !training->experiment.train.save_every &&
           seconds_now() - training->saved_at > autosave_seconds;
}

static bool on_step(void *context, int64_t step, uint64_t digest, float loss, Error *error) {
    Training *training = context;
    const TrainOptions *options = &training->experiment.train;
    float rate = options->optimizer.learning_rate *
                 schedule_factor(&options->optimizer.schedule, step - 1, options->steps);
    progress_step(&training->progress, step, loss);
    return logs_add_step(&training->logs, step, digest, loss, rate, error) && !stop_requested() &&
           !autosave_is_due(training);
}

static bool save(Training *training, const char *name, Error *error) {
    Experiment *experiment = &training->experiment;
    const char *path = path_in(&training->folder.pool, training->folder.path, name);
    if (training->saved.checkpoint && training->saved.step == training->done &&
        strcmp(training->saved.checkpoint, path) == 0)
        return true;
    if (!logs_sync(&training->logs, error) ||
        !checkpoint_save(path, experiment->graph, &experiment->state, &experiment->train.optimizer,
                         training->done, training->metadata, error))
        return false;
    if (strcmp(name, BEST_CHECKPOINT) != 0) {
        training->saved = (Position){training->done, path};
        training->saved_at = seconds_now();
        prune_checkpoints(training->folder.path, training->done, experiment->train.keep);
    }
    return true;
}

// The row comes after best.safetensors, so a resumed run that finds a row has nothing to redo.
static bool evaluate(Training *training, bool finished, Error *error) {
    Experiment *experiment = &training->experiment;
    Logs *logs = &training->logs;
    Row *row = &training->row;
    bool recorded = logs->row_step == training->done;
    if (recorded && !finished)
        return true;
    Visitor onlooker = finished ? findings_begin(&training->findings, experiment) : (Visitor){0};
    if (!row_measure(row, experiment, logs_train_loss(logs, training->done), onlooker, error)) {
        error_append(error, ", in the evaluation after step %" PRId64, training->done);
        training->failed_evaluation = true;
        return false;
    }
    if (recorded)
        return true;
    if (!finished)
        progress_values(&training->progress, training->done, row->names, row->values, row->count);
    bool improved = row->best >= 0 &&
                    is_better(row->names[row->best], row->values[row->best], logs->best_value);
    return (!improved || save(training, BEST_CHECKPOINT, error)) &&
           logs_add_row(logs, training->done, row, error);
}

static int64_t next_multiple(int64_t step, int64_t interval, int64_t limit) {
    int64_t next = interval ? (step / interval + 1) * interval : limit;
    return next < limit ? next : limit;
}

static bool is_multiple(int64_t step, int64_t interval) {
    return interval && step && step % interval == 0;
}

static bool run_steps(Training *training, Error *error) {
    const TrainOptions *options = &training->experiment.train;
    for (;;) {
        int64_t step = training->done;
        bool finished = step == options->steps;
        bool signalled = stop_requested() && !finished;
        bool ending = signalled || step == training->last;
        bool due = is_multiple(step, options->save_every) ||
                   (!finished && (ending || autosave_is_due(training)));
        // Saving comes first, so that a failed or slow evaluation loses no training.
        if (due && !save(training, step_checkpoint_name(&training->folder.pool, step), error))
            return false;
        if (finished && !save(training, FINAL_CHECKPOINT, error))
            return false;
        if (!signalled && (finished || is_multiple(step, options->eval_every)) &&
            !evaluate(training, finished, error))
            return false;
        if (ending)
            return true;
        int64_t pause = next_multiple(step, options->save_every, training->last);
        if (!experiment_train(&training->experiment, &training->step, &training->done,
                              next_multiple(step, options->eval_every, pause), on_step, training,
                              error))
            return false;
    }
}

static bool open_run(Training *training, const Arguments *arguments, Error *error) {
    Experiment *experiment = &training->experiment;
    RunFolder *folder = &training->folder;
    if (!experiment_from_model_file(experiment, arguments, error) ||
        !row_prepare(&training->row, experiment, error))
        return false;
    training->metadata = experiment_metadata(experiment);
    experiment_plan_training(experiment, &training->step);
    if (!experiment_start_training(experiment, &training->step, error))
        return false;
    stop_defer();
    if (!run_folder_open(folder, arguments->out, experiment->file.path,
                         has_option(arguments, OPTION_RESUME), error) ||
        !record_read(&training->record, &folder->pool, folder->path, error) ||
        (folder->used && !resume_run(folder, &training->record, experiment, training->metadata,
                                     &training->saved, error)))
        return false;
    training->done = training->saved.step;
    training->last = experiment->train.steps;
    if (has_option(arguments, OPTION_STOP_AT) && arguments->stop_at < training->last)
        training->last = arguments->stop_at > training->done ? arguments->stop_at : training->done;
    return true;
}

static bool begin(Training *training, const Arguments *arguments, Error *error) {
    Experiment *experiment = &training->experiment;
    RunFolder *folder = &training->folder;
    const char *text = model_file_rerun_text(&folder->pool, &experiment->file);
    experiment_note_device(experiment);
    experiment_note(experiment, "run: %s", folder->path);
    if (training->saved.checkpoint)
        experiment_note(experiment, "resuming at step %" PRId64 ", from %s", training->done,
                        training->saved.checkpoint);
    bool begun =
        (!training->saved.checkpoint || send_state(experiment, error)) &&
        logs_open(&training->logs, folder, &training->row, training->done, error) &&
        write_file(path_in(&folder->pool, folder->path, "model.cfg"), text, strlen(text), error) &&
        record_begin(&training->record, experiment, arguments, training->metadata, training->done,
                     error);
    training->saved_at = seconds_now();
    training->progress =
        progress_start(training->done, training->last, experiment->train.batch, experiment->quiet);
    return begun;
}

static void print_checkpoint(const char *path, Sha256 digest) {
    printf("checkpoint     %s\nsha256         %s\n", path, digest.hex);
}

// run.json is written last, so a run that it calls finished has all its files.
static bool conclude(Training *training, Error *error) {
    Experiment *experiment = &training->experiment;
    const Logs *logs = &training->logs;
    const char *folder = training->folder.path;
    bool finished = training->done == experiment->train.steps;
    bool signalled = training->done < training->last;
    Report report = {.experiment = experiment,
                     .folder = folder,
                     .metadata = training->metadata,
                     .checkpoint = training->saved.checkpoint,
                     .step = training->done,
                     .validation = &training->row.validation,
                     .findings = finished ? &training->findings : NULL};
    if (!logs_sync(&training->logs, error) ||
        !file_sha256(report.checkpoint, &report.sha256, error) ||
        (!signalled && !samples_write(experiment, folder, error)) ||
        !report_write(&report, error) ||
        !record_end(&training->record, finished ? "finished" : "stopped", training->done,
                    json_pack("{s:o, s:s}", "checkpoint",
                              json_text(strrchr(report.checkpoint, '/') + 1), "sha256",
                              report.sha256.hex),
                    error))
        return false;
    if (finished)
        print_scores(experiment, &training->row.validation);
    if (logs->best_step >= 0)
        printf("best           %s %s at step %" PRId64 "\n", experiment->train.best,
               score_text(logs->best_value).text, logs->best_step);
    print_checkpoint(report.checkpoint, report.sha256);
    if (signalled)
        error_set(error, ERROR_STOPPED, (Place){0},
                  "stopped by %s at step %" PRId64 "; to go on, add --resume --out %s",
                  stop_requested(), training->done, shell_word(&experiment->pool, folder));
    return !signalled;
}

static bool train(Training *training, const Arguments *arguments, Error *error) {
    if (!open_run(training, arguments, error))
        return false;
    if (strcmp(record_text(&training->record, "status"), "finished") == 0 &&
        exists_in(training->folder.path, FINAL_CHECKPOINT)) {
        Sha256 digest;
        experiment_note(&training->experiment, "%s is finished already", training->folder.path);
        if (file_sha256(training->saved.checkpoint, &digest, error))
            print_checkpoint(training->saved.checkpoint, digest);
        return !error->kind;
    }
    if (!begin(training, arguments, error))
        return false;
    bool trained = run_steps(training, error);
    progress_pause(&training->progress);
    if (trained)
        return conclude(training, error);
    bool doubtful = training->failed_evaluation && training->saved.step == training->done;
    if (training->saved.checkpoint)
        error_append(error,
                     doubtful ? ". Its weights are in %s" : ". The last good checkpoint is %s",
                     training->saved.checkpoint);
    record_end(&training->record, "failed", training->done, NULL, error);
    return false;
}

bool command_train(const Arguments *arguments, Error *error) {
    Training training = {0};
    stop_listen();
    bool trained = train(&training, arguments, error);
    logs_close(&training.logs);
    run_folder_close(&training.folder);
    json_decref(training.record.json);
    json_decref(training.metadata);
    step_close(&training.step);
    experiment_close(&training.experiment);
    return trained;
}
