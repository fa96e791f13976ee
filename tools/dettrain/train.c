// dettrain train
#include "tools/dettrain/commands.h"
#include "tools/dettrain/progress.h"
#include "tools/dettrain/run_folder.h"

#include <inttypes.h>

typedef struct {
    Experiment experiment;
    Step step;
    RunFolder folder;
    Progress progress;
    json_t *metadata;
    int64_t done, last;     // steps finished, and where this process stops
    const char *checkpoint; // the newest one
    double *loss_sums;
    double loss_total; // over the steps since the last row of metrics.csv
    int64_t loss_count;
    Scores validation;
} Training;

static bool collect_step(Training *training, Error *error) {
    const Experiment *experiment = &training->experiment;
    StepResult result;
    if (!step_collect(&training->step, &result, error))
        return false;
    if (result.fault) {
        fail(error, "step %" PRId64 ": %s is not finite (NaN or infinity); a lower lr may help",
             training->done + 1, result.fault);
        if (training->checkpoint)
            error_append(error, ". The last good checkpoint is %s", training->checkpoint);
        return false;
    }
    memset(training->loss_sums, 0, loss_sum_count(experiment->graph) * sizeof(double));
    add_loss_sums(&training->step, &result, experiment->train.batch, training->loss_sums);
    double loss = loss_from_sums(experiment->graph, training->loss_sums);
    training->loss_total += loss;
    training->loss_count++;
    run_folder_trace(&training->folder, ++training->done, result.digest);
    progress_step(&training->progress, training->done, loss);
    return true;
}

// The host stays ahead of the device, and waits for it only at the end.
static bool train_until(Training *training, int64_t end, Error *error) {
    Step *step = &training->step;
    bool running = true;
    while (running && training->done < end) {
        int64_t next = training->done + step->pending;
        running = next < end && !step_is_full(step)
                      ? experiment_submit_step(&training->experiment, step, next, error)
                      : collect_step(training, error);
    }
    return running;
}

static bool record_metrics(Training *training, Error *error) {
    Experiment *experiment = &training->experiment;
    bool validates = experiment->info->counts[SPLIT_VAL] > 0;
    if (validates &&
        !evaluate_split(experiment, SPLIT_VAL, (Visitor){0}, &training->validation, error))
        return false;
    double train_loss =
        training->loss_count ? training->loss_total / (double)training->loss_count : NAN;
    run_folder_metrics(&training->folder, training->done, train_loss,
                       validates ? &training->validation : NULL);
    training->loss_total = 0;
    training->loss_count = 0;
    return run_folder_flush(&training->folder, error);
}

static bool save(Training *training, const char *name, Error *error) {
    Experiment *experiment = &training->experiment;
    const char *path = run_folder_file(&training->folder, name);
    if (!run_folder_flush(&training->folder, error) ||
        !checkpoint_save(path, experiment->graph, &experiment->state, &experiment->train.optimizer,
                         training->done, training->metadata, error))
        return false;
    training->checkpoint = path;
    return true;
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
    do {
        int64_t pause = next_multiple(training->done, options->save_every, training->last);
        if (!train_until(training, next_multiple(training->done, options->eval_every, pause),
                         error))
            return false;
        int64_t step = training->done;
        bool finished = step == options->steps;
        const char *name =
            pool_format(&training->folder.pool, "step-%06" PRId64 ".safetensors", step);
        // Saving comes first, so that a failed evaluation loses no training.
        if ((is_multiple(step, options->save_every) || (step == training->last && !finished)) &&
            !save(training, name, error))
            return false;
        if (finished && !save(training, "final.safetensors", error))
            return false;
        if ((finished || is_multiple(step, options->eval_every)) &&
            !record_metrics(training, error))
            return false;
    } while (training->done < training->last);
    return true;
}

static bool print_results(Training *training, Error *error) {
    Sha256 digest;
    if (!file_sha256(training->checkpoint, &digest, error))
        return false;
    if (training->done == training->experiment.train.steps)
        print_scores(&training->experiment, &training->validation);
    printf("checkpoint     %s\nsha256         %s\n", training->checkpoint, digest.hex);
    return true;
}

static bool start(Training *training, const Arguments *arguments, Error *error) {
    Experiment *experiment = &training->experiment;
    if (!experiment_from_model_file(experiment, arguments, error) ||
        !check_split(experiment, SPLIT_VAL, error))
        return false;
    experiment_plan_training(experiment, &training->step);
    if (!experiment_start_training(experiment, &training->step, error) ||
        !run_folder_create(&training->folder, experiment, arguments->out, error))
        return false;
    experiment_note_device(experiment);
    experiment_note(experiment, "run: %s", training->folder.path);
    training->metadata = experiment_metadata(experiment);
    training->loss_sums = POOL_NEW(&experiment->pool, double, loss_sum_count(experiment->graph));
    training->last = experiment->train.steps;
    if (has_option(arguments, OPTION_STOP_AT) && arguments->stop_at < training->last)
        training->last = arguments->stop_at;
    training->progress =
        progress_start(0, training->last, experiment->train.batch, experiment->quiet);
    return true;
}

bool command_train(const Arguments *arguments, Error *error) {
    Training training = {0};
    bool trained = start(&training, arguments, error) && run_steps(&training, error);
    progress_pause(&training.progress);
    trained = trained && print_results(&training, error);
    trained = run_folder_close(&training.folder, error) && trained;
    json_decref(training.metadata);
    step_close(&training.step);
    experiment_close(&training.experiment);
    return trained;
}
