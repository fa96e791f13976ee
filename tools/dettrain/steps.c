// The parts of experiment.h that plan and run training steps.
#include "tools/dettrain/experiment.h"
#include "tools/dettrain/orders.h"
#include "tools/dettrain/resident.h"

#include <inttypes.h>

static void plan_step(Experiment *experiment, Step *step, int batch, bool training,
                      EnginePolicy engines) {
    const TrainOptions *train = &experiment->train;
    *step =
        (Step){.graph = experiment->graph,
               .state = &experiment->state,
               .optimizer = training ? &train->optimizer : NULL,
               .reports_outputs = !training,
               .resident = training && experiment->resident.bytes ? &experiment->resident : NULL};
    step_plan(step, (ProgramOptions){.batch = batch,
                                     .bits = train->bits,
                                     .seed = train->seed,
                                     .engines = engines,
                                     .processes = experiment->processes,
                                     .spans_machines = experiment->spans_machines});
}

// A GPU also stages feeds, and cannot page the training step out while it validates.
static size_t bytes_needed(Experiment *experiment, const Step *step) {
    const Device *device = experiment->device;
    size_t bytes = program_bytes(&step->program);
    if (device->target == ON_CUDA)
        bytes += device->depth * step->program.recording.feed_bytes;
    if (!step->optimizer)
        return bytes;
    if (device->target == ON_CUDA && experiment->info->counts[SPLIT_VAL]) {
        Step validation;
        plan_step(experiment, &validation, step->program.options.batch, false, ENGINES_UNCHECKED);
        bytes += bytes_needed(experiment, &validation);
        step_close(&validation);
    }
    return bytes + state_bytes(&experiment->state) + experiment->resident.bytes;
}

static size_t bytes_for_batch(Experiment *experiment, int batch) {
    Step step;
    plan_step(experiment, &step, batch, true, ENGINES_UNCHECKED);
    size_t bytes = bytes_needed(experiment, &step);
    step_close(&step);
    return bytes;
}

// A step that cannot fit a GPU is planned without running anything there, to be refused quickly.
void experiment_plan_training(Experiment *experiment, Step *step) {
    const Device *device = experiment->device;
    int batch = experiment->train.batch;
    bool on_gpu = device->target == ON_CUDA;
    size_t needed = on_gpu ? bytes_for_batch(experiment, batch) : 0;
    bool too_large = needed > device->capacity;
    if (on_gpu && !too_large)
        experiment->resident = resident_plan(experiment->data, device->capacity - needed);
    plan_step(experiment, step, batch, true, too_large ? ENGINES_UNCHECKED : ENGINES_FASTEST);
    if (on_gpu && !too_large && bytes_needed(experiment, step) > device->capacity) {
        step_close(step);
        experiment->resident.bytes = 0;
        plan_step(experiment, step, batch, true, ENGINES_LIKELIEST);
    }
}

static bool check_memory(Experiment *experiment, const Step *step, Error *error) {
    const Device *device = experiment->device;
    size_t needed = bytes_needed(experiment, step);
    if (needed <= device->capacity)
        return true;
    int fewest = max_int(1, experiment->processes.count);
    int fits = fewest - 1;
    for (int too_large = experiment->train.batch; too_large - fits > 1;) {
        int middle = (fits + too_large) / 2;
        *(bytes_for_batch(experiment, middle) <= device->capacity ? &fits : &too_large) = middle;
    }
    return fail_at(error, settings_place(&experiment->file.train, "batch"),
                   "a batch of %d needs %zu MiB, but %s has %zu MiB; %s", experiment->train.batch,
                   needed >> 20, device->name, device->capacity >> 20,
                   pool_format(&experiment->pool,
                               fits >= fewest ? "the largest batch that fits is %d"
                                              : "not even a batch of %d fits",
                               max_int(fits, fewest)));
}

bool experiment_start_training(Experiment *experiment, Step *step, Error *error) {
    experiment->training = step;
    experiment->loss_sums = POOL_NEW(&experiment->pool, double, loss_sum_count(experiment->graph));
    return check_memory(experiment, step, error) &&
           state_allocate(&experiment->state, experiment->graph, error) &&
           state_initialize(&experiment->state, experiment->graph, experiment->train.seed, error) &&
           initial_weights_load(&experiment->initial, experiment->graph, &experiment->state,
                                error) &&
           resident_upload(&experiment->resident, experiment->data, experiment->device, error) &&
           step_load(step, error) && check_followers(experiment, error);
}

bool experiment_submit_step(Experiment *experiment, Step *step, int64_t index, Error *error) {
    const TrainOptions *train = &experiment->train;
    Share share = share_of(train->batch, experiment->processes);
    give_order(experiment->processes, ORDER_STEP, index);
    Feed feed = step_feed(step);
    *feed.scalars = step_inputs_for(&train->optimizer, train->seed, index, train->steps);
    if (feed.indices)
        dataset_training_indices(experiment->data, train->seed, index, train->batch, share,
                                 feed.indices);
    else
        dataset_training_share(experiment->data, train->seed, index, train->batch, share,
                               (Batch){feed.inputs, feed.labels});
    return step_submit(step, error);
}

static bool collect_step(Experiment *experiment, Step *step, int64_t number, uint64_t *digest,
                         float *loss, Error *error) {
    StepResult result;
    if (!step_collect(step, &result, error))
        return false;
    if (result.fault)
        return fail(error, "step %" PRId64 ": %s is not finite (NaN or infinity)%s", number,
                    result.fault, number > 1 ? "; a lower lr may help" : "");
    memset(experiment->loss_sums, 0, loss_sum_count(experiment->graph) * sizeof(double));
    add_loss_sums(step, &result, experiment->train.batch, experiment->loss_sums);
    *loss = (float)loss_from_sums(experiment->graph, experiment->loss_sums);
    *digest = result.digest;
    return true;
}

bool experiment_train(Experiment *experiment, Step *step, int64_t *done, int64_t end,
                      StepListener *listener, void *context, Error *error) {
    while (*done < end && !error->kind) {
        int64_t next = *done + step->pending;
        uint64_t digest = 0;
        float loss = 0;
        if (next < end && !step_is_full(step))
            experiment_submit_step(experiment, step, next, error);
        else if (collect_step(experiment, step, *done + 1, &digest, &loss, error) &&
                 !listener(context, ++*done, digest, loss, error))
            end = next;
    }
    return !error->kind;
}
