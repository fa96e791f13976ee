#include "tools/dettrain/inference.h"

#include "graph/padding.h"
#include "runtime/processes/job.h"
#include "tools/dettrain/orders.h"

enum { SMALL_BATCH_VALUES = 1 << 16, SMALL_BATCH_SAMPLES = 256 };
enum { FEWEST_TRAINING_VALUES = 1 << 18, MOST_TRAINING_SAMPLES = 1 << 18 };

// Consecutive samples of one shape, which one planned step can evaluate.
typedef struct {
    Split split;
    SampleShape shape;
    int first, count, batch;
} Stretch;

const char *sample_name(Pool *pool, const Experiment *experiment, Split split, int index) {
    SampleOrigin origin = dataset_sample_origin(experiment->data, split, index);
    return origin.unit ? pool_format(pool, "%s, %s %d", origin.file, origin.unit, origin.number)
                       : origin.file;
}

// As many values as the validation data has, and at most one epoch unless samples are cropped.
static Stretch training_stretch(const Experiment *experiment) {
    const DatasetInfo *info = experiment->info;
    size_t values = 0;
    for (int i = 0; i < info->counts[SPLIT_VAL]; i++)
        values += shape_size(dataset_sample_shape(experiment->data, SPLIT_VAL, i).input);
    size_t count = max_size(values, FEWEST_TRAINING_VALUES) / shape_size(info->training.input);
    if (shape_equal(dataset_sample_shape(experiment->data, SPLIT_TRAIN, 0).input,
                    info->training.input))
        count = min_size(count, info->counts[SPLIT_TRAIN]);
    return (Stretch){SPLIT_TRAIN, info->training, 0,
                     (int)min_size(max_size(count, 1), MOST_TRAINING_SAMPLES),
                     experiment->train.batch};
}

static Stretch stretch_from(const Experiment *experiment, Split split, int first) {
    if (split == SPLIT_TRAIN)
        return training_stretch(experiment);
    Stretch stretch = {split, dataset_sample_shape(experiment->data, split, first), first, 1, 1};
    Shape input = stretch.shape.input;
    while (first + stretch.count < experiment->info->counts[split] &&
           shape_equal(dataset_sample_shape(experiment->data, split, first + stretch.count).input,
                       input))
        stretch.count++;
    if (experiment->unlabelled) {
        Shape label = experiment->graph->layers[LABEL_LAYER]->shape;
        stretch.shape.label =
            label.axes ? (Shape){input.axes, input.height, input.width, label.channels} : label;
    }
    // No more values than a training batch or a small one has, in batches of about equal size.
    int batch = experiment->train.batch;
    size_t budget = batch * shape_size(experiment->graph->layers[INPUT_LAYER]->shape);
    int largest = (int)min_size(max_size(budget, SMALL_BATCH_VALUES) / shape_size(input),
                                max_int(batch, SMALL_BATCH_SAMPLES));
    stretch.batch = divide_up(stretch.count, divide_up(stretch.count, max_int(1, largest)));
    return stretch;
}

// It has the tensors of experiment->graph.
static Graph *graph_for(Experiment *experiment, Pool *pool, Stretch stretch, Error *error) {
    const Graph *trained = experiment->graph;
    Shape usual = trained->layers[INPUT_LAYER]->shape;
    OpContext context = experiment_op_context(experiment, pool, stretch.batch, error);
    Graph *graph = graph_build_padded(&experiment->file, usual, stretch.shape.input,
                                      stretch.shape.label, &context);
    for (int i = 0; graph && i < graph->tensor_count; i++)
        if (graph->tensors[i]->size != trained->tensors[i]->size) {
            fail_input(error, "'%s' was made for an input of %s, not %s; data.size resizes",
                       graph->tensors[i]->name, shape_text(usual).text,
                       shape_text(stretch.shape.input).text);
            graph = NULL;
        }
    if (!graph)
        error_append(error, " (for %s)",
                     sample_name(pool, experiment, stretch.split, stretch.first));
    return graph;
}

bool check_shapes_fit(Experiment *experiment, Split split, Error *error) {
    bool fits = true;
    for (int first = 0; fits && first < experiment->info->counts[split];) {
        Pool pool = {0};
        Stretch stretch = stretch_from(experiment, split, first);
        fits = graph_for(experiment, &pool, stretch, error) != NULL;
        first += stretch.count;
        pool_release(&pool);
    }
    return fits;
}

typedef struct {
    Experiment *experiment;
    Visitor visitor;
    double *loss_sums;
    Stretch stretch;
    Processes processes; // that share the stretch
    Step step;
    float *unpadded; // null unless the samples are padded
    Batch whole;     // null unless processes share the batch
} Pass;

static void feed_batch(Pass *pass, Batch feed, Predictions *batch) {
    const Experiment *experiment = pass->experiment;
    const Stretch *stretch = &pass->stretch;
    Shape padded = pass->step.graph->layers[INPUT_LAYER]->shape;
    size_t input_size = shape_size(padded);
    size_t label_size = shape_size(batch->shape.label);
    Batch to = {pass->unpadded ? pass->unpadded : feed.inputs, feed.labels};
    if (experiment->unlabelled)
        memset(feed.labels, 0, batch->count * label_size * sizeof(float));
    if (stretch->split == SPLIT_TRAIN)
        dataset_training_batch(experiment->data, experiment->train.seed,
                               batch->first / stretch->batch, stretch->batch, to);
    else
        dataset_samples(experiment->data, stretch->split, batch->first, batch->count, to);
    for (int i = 0; pass->unpadded && i < batch->count; i++)
        pad_sample(to.inputs + i * shape_size(batch->shape.input), batch->shape.input,
                   feed.inputs + i * input_size, padded);
    // A short batch is filled up with its first sample. Batch mates change no output.
    for (int i = batch->count; i < pass->step.program.options.batch; i++) {
        memcpy(feed.inputs + i * input_size, feed.inputs, input_size * sizeof(float));
        memcpy(feed.labels + i * label_size, feed.labels, label_size * sizeof(float));
    }
    batch->inputs = to.inputs;
    batch->labels = to.labels;
}

// Each process makes the whole batch, which the first needs for its visitor, and feeds its share.
static void feed_share(Pass *pass, Predictions *batch) {
    Feed feed = step_feed(&pass->step);
    *feed.scalars = (StepInputs){0};
    feed_batch(pass, pass->whole.inputs ? pass->whole : (Batch){feed.inputs, feed.labels}, batch);
    if (!pass->whole.inputs)
        return;
    Share share = share_of(pass->step.program.options.batch, pass->processes);
    size_t input_size = shape_size(pass->step.graph->layers[INPUT_LAYER]->shape);
    size_t label_size = shape_size(batch->shape.label);
    memcpy(feed.inputs, pass->whole.inputs + share.first * input_size,
           share.count * input_size * sizeof(float));
    memcpy(feed.labels, pass->whole.labels + share.first * label_size,
           share.count * label_size * sizeof(float));
}

static bool infer_batch(Pass *pass, int first, int count, Error *error) {
    Step *step = &pass->step;
    Predictions batch = {.first = first,
                         .count = count,
                         .shape = pass->stretch.shape,
                         .output = step->graph->output->shape};
    feed_share(pass, &batch);
    StepResult result;
    if (!step_submit(step, error) || !step_collect(step, &result, error))
        return false;
    if (result.fault)
        return fail(error, "%s is not finite on %s samples %d to %d", result.fault,
                    split_name(pass->stretch.split), first + 1, first + count);
    add_loss_sums(step, &result, count, pass->loss_sums);
    batch.outputs = result.outputs;
    return pass->visitor.visit(pass->visitor.context, &batch, error);
}

static bool infer_stretch(Pass *pass, Error *error) {
    Experiment *experiment = pass->experiment;
    Stretch stretch = pass->stretch;
    Pool pool = {0};
    const Graph *graph = graph_for(experiment, &pool, stretch, error);
    pass->step = (Step){.graph = graph, .state = &experiment->state, .reports_outputs = true};
    pass->unpadded = NULL;
    if (graph && !shape_equal(graph->layers[INPUT_LAYER]->shape, stretch.shape.input))
        pass->unpadded = POOL_NEW(&pool, float, shape_size(stretch.shape.input) * stretch.batch);
    int batch = round_up(stretch.batch, max_int(1, pass->processes.count));
    if (graph && pass->processes.count > 1)
        pass->whole =
            (Batch){POOL_NEW(&pool, float, shape_size(graph->layers[INPUT_LAYER]->shape) * batch),
                    POOL_NEW(&pool, float, shape_size(stretch.shape.label) * batch)};
    if (graph)
        step_plan(&pass->step, (ProgramOptions){.batch = batch,
                                                .bits = experiment->train.bits,
                                                .processes = pass->processes});
    if (experiment->training && experiment->training->pending == 0)
        pass->step.program.lender = &experiment->training->program;
    bool going = graph && step_load(&pass->step, error);
    for (int done = 0; going && done < stretch.count; done += stretch.batch)
        going = infer_batch(pass, stretch.first + done,
                            min_int(stretch.batch, stretch.count - done), error);
    step_close(&pass->step);
    pool_release(&pool);
    return going;
}

bool infer_split(Experiment *experiment, Split split, Visitor visitor, double *loss, Error *error) {
    Pool pool = {0};
    Pass pass = {.experiment = experiment,
                 .visitor = visitor,
                 .loss_sums = POOL_NEW(&pool, double, loss_sum_count(experiment->graph))};
    int count = split == SPLIT_TRAIN ? 1 : experiment->info->counts[split];
    bool going = true;
    give_order(experiment->processes, ORDER_INFER, split);
    for (int first = 0; going && first < count; first += pass.stretch.count) {
        pass.stretch = stretch_from(experiment, split, first);
        pass.processes = experiment->processes;
        // Filled up to a sample for each, such a batch would take many times its own memory.
        if (2 * pass.stretch.batch <= pass.processes.count) {
            if (pass.processes.rank > 0)
                continue;
            pass.processes = (Processes){0};
            pass.stretch.batch = 1;
        }
        going = infer_stretch(&pass, error);
    }
    if (!going)
        job_break();
    if (loss)
        *loss = loss_from_sums(experiment->graph, pass.loss_sums);
    pool_release(&pool);
    return going;
}
