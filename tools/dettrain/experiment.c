#include "tools/dettrain/experiment.h"

#include "runtime/text.h"

#include <stdarg.h>
#include <unistd.h>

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
    experiment_note(experiment, "device: %s%s%s", experiment->device->name,
                    reason ? ", since " : "", reason ? reason : "");
}

static bool open_device(Experiment *experiment, const Arguments *arguments, Error *error) {
    // Naming an instruction set asks for the CPU.
    bool wants_gpu = arguments->device == DEVICE_CUDA ||
                     (arguments->device == DEVICE_AUTO && !has_option(arguments, OPTION_ISA));
    Error unusable = {0};
    experiment->device = wants_gpu ? cuda_open(arguments->gpu_index, &unusable) : NULL;
    if (experiment->device)
        return true;
    if (arguments->device == DEVICE_CUDA)
        return fail_input(error, "--device cuda: %s; use --device cpu, which gives the same bytes",
                          unusable.message);
    if (wants_gpu)
        experiment->device_reason = pool_format(&experiment->pool, "%s", unusable.message);
    experiment->device = cpu_open(arguments->isa);
    return true;
}

// Everything that can be checked without the data comes first, since that may be slow to read.
static bool open_settings_and_data(Experiment *experiment, const Arguments *arguments,
                                   const char *fitted, Error *error) {
    ModelFile *file = &experiment->file;
    experiment->quiet = has_option(arguments, OPTION_QUIET);
    for (int i = 0; i < arguments->override_count; i++)
        if (!model_file_override(file, arguments->overrides[i], error))
            return false;
    if (!read_train_options(&file->train, &experiment->train, error))
        return false;
    Graph *outline = graph_expand(&experiment->pool, file, error);
    if (!outline || !graph_check_losses(outline, error) ||
        !open_device(experiment, arguments, error))
        return false;
    DatasetOptions options = {
        .real_labels = outline->real_labels, .fitted = fitted, .quiet = experiment->quiet};
    experiment->data = dataset_open(&file->data, options, error);
    experiment->info = experiment->data ? dataset_info(experiment->data) : NULL;
    return experiment->data != NULL;
}

static Graph *build_graph(Experiment *experiment, Pool *pool, SampleShape shape, int batch,
                          bool training, Error *error) {
    OpContext context = {.pool = pool,
                         .batch = batch,
                         .bits = experiment->train.bits,
                         .classes = experiment->info->classes,
                         .training = training,
                         .error = error};
    return graph_build(&experiment->file, shape.input, shape.label, &context);
}

Graph *experiment_graph_for(Experiment *experiment, Pool *pool, SampleShape shape, int batch,
                            Error *error) {
    Graph *graph = build_graph(experiment, pool, shape, batch, false, error);
    for (int i = 0; graph && i < graph->tensor_count; i++)
        if (graph->tensors[i]->size != experiment->graph->tensors[i]->size) {
            fail_input(error, "'%s' does not fit an input of %s", graph->tensors[i]->name,
                       shape_text(shape.input).text);
            return NULL;
        }
    return graph;
}

bool experiment_from_model_file(Experiment *experiment, const Arguments *arguments, Error *error) {
    ModelFile *file = &experiment->file;
    TrainOptions *train = &experiment->train;
    if (!model_file_read(&experiment->pool, arguments->files[0], file, error) ||
        !open_settings_and_data(experiment, arguments, NULL, error) ||
        !settle_steps(&file->train, train, experiment->info->counts[SPLIT_TRAIN], error))
        return false;
    experiment->graph = build_graph(experiment, &experiment->pool, experiment->info->training,
                                    train->batch, true, error);
    if (!experiment->graph ||
        !choose_trained_tensors(experiment->graph, &train->fine_tune, &file->train, error) ||
        !initial_weights_open(&experiment->initial, experiment->graph, &train->fine_tune,
                              &file->train, error))
        return false;
    if (experiment->initial.summary)
        experiment_note(experiment, "%s", experiment->initial.summary);
    experiment->state = state_plan(experiment->device, experiment->graph, true,
                                   optimizer_moments(&train->optimizer));
    return true;
}

// A split that the command line names takes none of its paths from the run.
static bool adopt_paths(Experiment *experiment, const char *run_file, const Arguments *arguments,
                        Error *error) {
    Pool *pool = &experiment->pool;
    ModelFile run;
    if (!model_file_read(pool, run_file, &run, error))
        return false;
    for (Split split = 0; split < SPLIT_COUNT; split++) {
        const char *override = pool_format(pool, "data.%s=", split_name(split));
        bool replaced = false;
        for (int i = 0; i < arguments->override_count; i++)
            replaced |= strncmp(arguments->overrides[i], override, strlen(override)) == 0;
        const char *keys[] = {split_name(split), pool_format(pool, "%s_labels", split_name(split))};
        for (int i = 0; i < COUNT_OF(keys) && !replaced; i++) {
            const Setting *path = settings_find(&run.data, keys[i]);
            if (path)
                settings_override(&experiment->file.data, *path);
        }
    }
    return true;
}

bool experiment_from_checkpoint(Experiment *experiment, const Checkpoint *checkpoint,
                                const Arguments *arguments, Error *error) {
    Pool *pool = &experiment->pool;
    const char *path = checkpoint->file.path;
    const char *settings = tensor_file_metadata(&checkpoint->file, "settings");
    const char *fitted = tensor_file_metadata(&checkpoint->file, "fitted");
    if (!settings || !fitted)
        return fail_input(error, "%s: the checkpoint has no settings", path);
    const char *run_file = pool_format(pool, "%s/model.cfg", parent_folder(pool, path));
    if (!model_file_parse(pool, pool_format(pool, "%s (settings)", path), settings,
                          &experiment->file, error) ||
        (access(run_file, F_OK) == 0 && !adopt_paths(experiment, run_file, arguments, error)) ||
        !open_settings_and_data(experiment, arguments, fitted, error))
        return false;
    Split split = experiment->info->counts[SPLIT_VAL] ? SPLIT_VAL : SPLIT_TEST;
    if (experiment->info->counts[split] == 0)
        return fail_input(error, "%s: there is no val or test data; give data.test=PATH", path);
    experiment->graph = build_graph(
        experiment, pool, dataset_sample_shape(experiment->data, split, 0), 1, false, error);
    if (!experiment->graph)
        return false;
    experiment->state = state_plan(experiment->device, experiment->graph, false, 0);
    return state_allocate(&experiment->state, experiment->graph, error) &&
           checkpoint_restore(checkpoint, experiment->graph, &experiment->state, NULL, error);
}

void experiment_close(Experiment *experiment) {
    initial_weights_close(&experiment->initial);
    state_release(&experiment->state);
    if (experiment->device)
        experiment->device->close(experiment->device);
    if (experiment->data)
        dataset_close(experiment->data);
    pool_release(&experiment->pool);
}

static void plan_step(Experiment *experiment, Step *step, int batch, bool training,
                      EnginePolicy engines) {
    const TrainOptions *train = &experiment->train;
    *step = (Step){.graph = experiment->graph,
                   .state = &experiment->state,
                   .optimizer = training ? &train->optimizer : NULL,
                   .reports_outputs = !training};
    step_plan(step,
              (ProgramOptions){
                  .batch = batch, .bits = train->bits, .seed = train->seed, .engines = engines});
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
    return bytes + state_bytes(&experiment->state);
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
    bool too_large = on_gpu && bytes_for_batch(experiment, batch) > device->capacity;
    plan_step(experiment, step, batch, true, too_large ? ENGINES_UNCHECKED : ENGINES_FASTEST);
    if (on_gpu && !too_large && bytes_needed(experiment, step) > device->capacity) {
        step_close(step);
        plan_step(experiment, step, batch, true, ENGINES_LIKELIEST);
    }
}

static bool check_memory(Experiment *experiment, const Step *step, Error *error) {
    const Device *device = experiment->device;
    size_t needed = bytes_needed(experiment, step);
    if (needed <= device->capacity)
        return true;
    int fits = 0;
    for (int too_large = experiment->train.batch; too_large - fits > 1;) {
        int middle = (fits + too_large) / 2;
        *(bytes_for_batch(experiment, middle) <= device->capacity ? &fits : &too_large) = middle;
    }
    return fail_at(error, settings_place(&experiment->file.train, "batch"),
                   "a batch of %d needs %zu MiB, but %s has %zu MiB; %s", experiment->train.batch,
                   needed >> 20, device->name, device->capacity >> 20,
                   fits ? pool_format(&experiment->pool, "the largest batch that fits is %d", fits)
                        : "not even a batch of 1 fits");
}

bool experiment_start_training(Experiment *experiment, Step *step, Error *error) {
    return check_memory(experiment, step, error) &&
           state_allocate(&experiment->state, experiment->graph, error) &&
           state_initialize(&experiment->state, experiment->graph, experiment->train.seed, error) &&
           initial_weights_load(&experiment->initial, experiment->graph, &experiment->state,
                                error) &&
           step_load(step, error);
}

bool experiment_submit_step(Experiment *experiment, Step *step, int64_t index, Error *error) {
    const TrainOptions *train = &experiment->train;
    Feed feed = step_feed(step);
    *feed.scalars = step_inputs_for(&train->optimizer, train->seed, index, train->steps);
    dataset_training_batch(experiment->data, train->seed, index, train->batch,
                           (Batch){feed.inputs, feed.labels});
    return step_submit(step, error);
}

json_t *experiment_metadata(Experiment *experiment) {
    Pool *pool = &experiment->pool;
    const Settings *data = &experiment->file.data;
    const Settings *train = &experiment->file.train;
    const DatasetInfo *info = experiment->info;
    const char *settings =
        pool_format(pool, "[data]\n%s[train]\n%s%s",
                    settings_text(pool, data->canonical, data->canonical_count),
                    settings_text(pool, train->canonical, train->canonical_count),
                    graph_canonical_text(pool, experiment->graph));
    json_t *metadata =
        json_pack("{s:o, s:o}", "settings", json_text(settings), "fitted", json_text(info->fitted));
    for (Split split = 0; split < SPLIT_COUNT; split++)
        if (info->counts[split])
            json_object_set_new(metadata, pool_format(pool, "%s_data", split_name(split)),
                                json_string(info->digests[split].hex));
    return metadata;
}
