#include "tools/dettrain/experiment.h"

#include "runtime/processes/relay.h"
#include "runtime/text.h"
#include "tools/dettrain/evaluation.h"
#include "tools/dettrain/resident.h"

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
