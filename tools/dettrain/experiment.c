#include "tools/dettrain/experiment.h"

#include "runtime/processes/relay.h"
#include "runtime/text.h"
#include "tools/dettrain/evaluation.h"
#include "tools/dettrain/orders.h"
#include "tools/dettrain/resident.h"

#include <inttypes.h>
#include <stdarg.h>

void experiment_note(const Experiment *experiment, const char *format, ...) {
    if (experiment->quiet)
        return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
}

void experiment_note_device(const Experiment *experiment) {
    const char *reason = experiment->device_reason;
    if (experiment->processes.count > 1)
        experiment_note(experiment, "processes: %d, of which this is the first",
                        experiment->processes.count);
    experiment_note(experiment, "device: %s%s%s", experiment->device->name,
                    reason ? ", since " : "", reason ? reason : "");
}

// Processes on one machine take the GPUs that they see in turn.
static int gpu_for(const Arguments *arguments) {
    int turn = arguments->neighbours.rank;
    return arguments->names_gpu || turn == 0 ? arguments->gpu_index
                                             : turn % max_int(1, cuda_gpu_count());
}

static bool open_device(Experiment *experiment, const Arguments *arguments, Error *error) {
    // Naming an instruction set asks for the CPU.
    bool wants_gpu = arguments->device == DEVICE_CUDA ||
                     (arguments->device == DEVICE_AUTO && !has_option(arguments, OPTION_ISA));
    Error unusable = {0};
    experiment->device = wants_gpu ? cuda_open(gpu_for(arguments), &unusable) : NULL;
    if (experiment->device)
        return true;
    if (arguments->device == DEVICE_CUDA)
        return fail_input(error, "--device cuda: %s; use --device cpu, which gives the same bytes",
                          unusable.message);
    if (wants_gpu)
        experiment->device_reason = pool_format(&experiment->pool, "%s", unusable.message);
    experiment->device = cpu_open(arguments->isa);
    experiment->device->capacity /= max_int(1, arguments->neighbours.count);
    return true;
}

static bool share_batch(Experiment *experiment, const Arguments *arguments, Error *error) {
    int batch = experiment->train.batch;
    experiment->processes = arguments->processes;
    experiment->spans_machines = arguments->neighbours.count < arguments->processes.count;
    if (arguments->neighbours.count)
        relay_install(experiment->device);
    return arguments->processes.count <= batch ||
           fail_at(error, settings_place(&experiment->file.train, "batch"),
                   "a batch of %d cannot be shared by %d processes; use at most %d, each with more "
                   "threads",
                   batch, arguments->processes.count, batch);
}

// Everything that can be checked without the data comes first, since that may be slow to read.
bool experiment_open_data(Experiment *experiment, const Arguments *arguments, const char *fitted,
                          Error *error) {
    ModelFile *file = &experiment->file;
    experiment->quiet = has_option(arguments, OPTION_QUIET);
    for (int i = 0; i < arguments->override_count; i++)
        if (!model_file_override(file, arguments->overrides[i], error))
            return false;
    if (!read_train_options(&file->train, &experiment->train, error))
        return false;
    Graph *outline = graph_expand(&experiment->pool, file, error);
    if (!outline || !graph_check_losses(outline, error) ||
        !open_device(experiment, arguments, error) || !share_batch(experiment, arguments, error))
        return false;
    DatasetOptions options = {.real_labels = outline->real_labels,
                              .independent_labels = outline->independent,
                              .fitted = fitted,
                              .quiet = experiment->quiet};
    experiment->data = experiment->unlabelled
                           ? dataset_open_inputs(&file->data, options, arguments->files + 1,
                                                 arguments->file_count - 1, error)
                           : dataset_open(&file->data, options, error);
    experiment->info = experiment->data ? dataset_info(experiment->data) : NULL;
    return experiment->data != NULL;
}

OpContext experiment_op_context(const Experiment *experiment, Pool *pool, int batch, Error *error) {
    return (OpContext){.pool = pool,
                       .batch = batch,
                       .bits = experiment->train.bits,
                       .classes = experiment->info->classes,
                       .error = error};
}

bool experiment_from_parsed_file(Experiment *experiment, const Arguments *arguments, Error *error) {
    ModelFile *file = &experiment->file;
    TrainOptions *train = &experiment->train;
    if (!experiment_open_data(experiment, arguments, NULL, error) ||
        !settle_steps(&file->train, train, experiment->info->counts[SPLIT_TRAIN], error))
        return false;
    SampleShape shape = experiment->info->training;
    OpContext context = experiment_op_context(experiment, &experiment->pool, train->batch, error);
    context.training = true;
    experiment->graph = graph_build(file, shape.input, shape.label, &context);
    if (!experiment->graph ||
        !choose_trained_tensors(experiment->graph, &train->fine_tune, &file->train, error) ||
        (!experiment->continues && !initial_weights_open(&experiment->initial, experiment->graph,
                                                         &train->fine_tune, &file->train, error)))
        return false;
    record_positive(&file->train, &train->metrics, output_meaning(experiment));
    if (experiment->initial.summary)
        experiment_note(experiment, "%s", experiment->initial.summary);
    StateKind kind = train->optimizer.rule.clip > 0 ? KEEP_ALL_GRADIENTS : KEEP_SMALL_GRADIENTS;
    experiment->state = state_plan(experiment->device, experiment->graph, kind,
                                   optimizer_moments(&train->optimizer));
    return true;
}

bool experiment_from_model_file(Experiment *experiment, const Arguments *arguments, Error *error) {
    return model_file_read(&experiment->pool, arguments->files[0], &experiment->file, error) &&
           experiment_from_parsed_file(experiment, arguments, error);
}

void experiment_close(Experiment *experiment) {
    checkpoint_close(&experiment->checkpoint);
    initial_weights_close(&experiment->initial);
    state_release(&experiment->state);
    resident_release(&experiment->resident, experiment->device);
    if (experiment->device)
        experiment->device->close(experiment->device);
    if (experiment->data)
        dataset_close(experiment->data);
    pool_release(&experiment->pool);
}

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
