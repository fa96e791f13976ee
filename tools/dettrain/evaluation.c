#include "tools/dettrain/evaluation.h"

#include <stdlib.h>

enum { MOST_CLASSES_PRINTED = 32 };

// Consecutive samples of one shape, which one planned step can evaluate.
typedef struct {
    SampleShape shape;
    int first, count, batch;
} Stretch;

static Stretch stretch_from(const Experiment *experiment, Split split, int first) {
    Stretch stretch = {dataset_sample_shape(experiment->data, split, first), first, 1, 1};
    while (first + stretch.count < experiment->info->counts[split] &&
           shape_equal(dataset_sample_shape(experiment->data, split, first + stretch.count).input,
                       stretch.shape.input))
        stretch.count++;
    // No more values than a training batch has, in batches of about equal size.
    size_t budget = experiment->train.batch * shape_size(experiment->info->training.input);
    int largest = (int)min_size(budget / shape_size(stretch.shape.input), experiment->train.batch);
    stretch.batch = divide_up(stretch.count, divide_up(stretch.count, max_int(1, largest)));
    return stretch;
}

static Graph *graph_for_stretch(Experiment *experiment, Pool *pool, Split split, Stretch stretch,
                                Error *error) {
    Graph *graph = experiment_graph_for(experiment, pool, stretch.shape, stretch.batch, error);
    if (!graph)
        error_append(error, " (for %s sample %d, which is evaluated whole)", split_name(split),
                     stretch.first + 1);
    return graph;
}

static Metrics *open_metrics(const Experiment *experiment, Error *error) {
    const Graph *graph = experiment->graph;
    MetricShape shape = {.output_channels = graph->output->shape.channels,
                         .label_channels = graph->layers[LABEL_LAYER]->shape.channels,
                         .classes = experiment->info->classes,
                         .class_names = experiment->info->class_names};
    return metrics_open(&experiment->train.metrics, shape, error);
}

bool check_split(Experiment *experiment, Split split, Error *error) {
    Metrics *metrics = open_metrics(experiment, error);
    bool fits = metrics != NULL;
    if (metrics)
        metrics_close(metrics);
    for (int first = 0; fits && first < experiment->info->counts[split];) {
        Pool pool = {0};
        Stretch stretch = stretch_from(experiment, split, first);
        fits = graph_for_stretch(experiment, &pool, split, stretch, error) != NULL;
        first += stretch.count;
        pool_release(&pool);
    }
    return fits;
}

typedef struct {
    Experiment *experiment;
    Split split;
    Metrics *metrics;
    double *loss_sums;
} Tally;

static bool evaluate_batch(const Tally *tally, Step *step, Stretch batch, Error *error) {
    size_t input_size = shape_size(batch.shape.input);
    size_t label_size = shape_size(batch.shape.label);
    Feed feed = step_feed(step);
    *feed.scalars = (StepInputs){0};
    dataset_samples(tally->experiment->data, tally->split, batch.first, batch.count,
                    (Batch){feed.inputs, feed.labels});
    // A short batch is filled up with its first sample. Batch mates change no output.
    for (int i = batch.count; i < batch.batch; i++) {
        memcpy(feed.inputs + i * input_size, feed.inputs, input_size * sizeof(float));
        memcpy(feed.labels + i * label_size, feed.labels, label_size * sizeof(float));
    }
    StepResult result;
    if (!step_submit(step, error) || !step_collect(step, &result, error))
        return false;
    if (result.fault)
        return fail(error, "%s is not finite on the %s data", result.fault,
                    split_name(tally->split));
    add_loss_sums(step, &result, batch.count, tally->loss_sums);
    metrics_add(tally->metrics, result.outputs, feed.labels,
                (size_t)batch.count * shape_pixels(batch.shape.label));
    return true;
}

static bool evaluate_stretch(const Tally *tally, Stretch stretch, Error *error) {
    Experiment *experiment = tally->experiment;
    Pool pool = {0};
    Step step = {.graph = graph_for_stretch(experiment, &pool, tally->split, stretch, error),
                 .state = &experiment->state,
                 .reports_outputs = true};
    if (step.graph)
        step_plan(&step, (ProgramOptions){.batch = stretch.batch, .bits = experiment->train.bits});
    bool evaluated = step.graph && step_load(&step, error);
    for (int done = 0; evaluated && done < stretch.count; done += stretch.batch) {
        Stretch batch = {stretch.shape, stretch.first + done,
                         min_int(stretch.batch, stretch.count - done), stretch.batch};
        evaluated = evaluate_batch(tally, &step, batch, error);
    }
    step_close(&step);
    pool_release(&pool);
    return evaluated;
}

static Scores total_scores(const Tally *tally) {
    Experiment *experiment = tally->experiment;
    const MetricOptions *options = &experiment->train.metrics;
    Scores scores = {.split = tally->split, .count = 1 + options->count};
    scores.scores[0] = (Score){"loss", loss_from_sums(experiment->graph, tally->loss_sums), NULL};
    for (int i = 0; i < options->count; i++) {
        MetricValue value = metrics_value(tally->metrics, options->wanted[i]);
        if (value.by_class)
            value.by_class = pool_copy(&experiment->pool, value.by_class,
                                       experiment->info->classes * sizeof(double));
        scores.scores[1 + i] =
            (Score){metric_name(options->wanted[i]), value.overall, value.by_class};
    }
    return scores;
}

bool evaluate_split(Experiment *experiment, Split split, Scores *scores, Error *error) {
    Tally tally = {experiment, split, open_metrics(experiment, error), NULL};
    if (!tally.metrics)
        return false;
    tally.loss_sums = allocate(loss_sum_count(experiment->graph), sizeof(double));
    bool evaluated = true;
    for (int first = 0; evaluated && first < experiment->info->counts[split];) {
        Stretch stretch = stretch_from(experiment, split, first);
        evaluated = evaluate_stretch(&tally, stretch, error);
        first += stretch.count;
    }
    if (evaluated)
        *scores = total_scores(&tally);
    free(tally.loss_sums);
    metrics_close(tally.metrics);
    return evaluated;
}

static void print_value(double value) {
    if (isnan(value))
        fputs("undefined", stdout);
    else
        printf("%.4f", value);
}

void print_scores(const Experiment *experiment, const Scores *scores) {
    const DatasetInfo *info = experiment->info;
    for (const Score *score = scores->scores; score < scores->scores + scores->count; score++) {
        const char *split = split_name(scores->split);
        printf("%s_%-*s ", split, 13 - (int)strlen(split), score->name);
        print_value(score->overall);
        bool listed = score->by_class && info->classes <= MOST_CLASSES_PRINTED;
        for (int i = 0; listed && i < info->classes; i++) {
            printf("%s%s: ", i ? ", " : "  (class ", info->class_names[i]);
            print_value(score->by_class[i]);
        }
        puts(listed ? ")" : "");
    }
}

json_t *scores_json(const Experiment *experiment, const Scores *scores) {
    const DatasetInfo *info = experiment->info;
    json_t *json = json_pack("{s:i}", "samples", info->counts[scores->split]);
    json_t *by_class = json_object();
    for (const Score *score = scores->scores; score < scores->scores + scores->count; score++) {
        json_object_set_new(json, score->name, json_finite(score->overall));
        if (!score->by_class)
            continue;
        json_t *values = json_object();
        for (int i = 0; i < info->classes; i++)
            json_object_set_new(values, info->class_names[i], json_finite(score->by_class[i]));
        json_object_set_new(by_class, score->name, values);
    }
    json_object_set_new(json, "by_class", by_class);
    return json;
}
