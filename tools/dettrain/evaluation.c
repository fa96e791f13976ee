#include "tools/dettrain/evaluation.h"

#include "runtime/text.h"

enum { MOST_CLASSES_PRINTED = 32 };

MetricShape output_meaning(const Experiment *experiment) {
    const Graph *graph = experiment->graph;
    MetricShape shape = {.independent = graph->independent,
                         .output_channels = graph->output->shape.channels,
                         .label_channels = graph->layers[LABEL_LAYER]->shape.channels,
                         .classes = experiment->info->classes,
                         .class_names = experiment->info->class_names};
    return shape;
}

static Metrics *open_metrics(const Experiment *experiment, Error *error) {
    return metrics_open(&experiment->train.metrics, output_meaning(experiment), error);
}

bool check_split(Experiment *experiment, Split split, Error *error) {
    Metrics *metrics = open_metrics(experiment, error);
    metrics_close(metrics);
    return metrics && check_shapes_fit(experiment, split, error);
}

typedef struct {
    Experiment *experiment;
    Split split;
    Metrics *metrics;
    Visitor onlooker;
    double loss;
} Tally;

static bool add_to_tally(void *context, const Predictions *batch, Error *error) {
    const Tally *tally = context;
    metrics_add(tally->metrics, batch->outputs, batch->labels,
                (size_t)batch->count * shape_pixels(batch->shape.label));
    return !tally->onlooker.visit || tally->onlooker.visit(tally->onlooker.context, batch, error);
}

static Scores total_scores(const Tally *tally) {
    Experiment *experiment = tally->experiment;
    const MetricOptions *options = &experiment->train.metrics;
    Scores scores = {.split = tally->split, .count = 1 + options->count};
    scores.scores[0] = (Score){"loss", tally->loss, NULL};
    for (int i = 0; i < options->count; i++) {
        MetricValue value = metrics_value(tally->metrics, options->wanted[i]);
        bool named = value.classes == experiment->info->classes;
        value.by_class =
            named ? pool_copy(&experiment->pool, value.by_class, value.classes * sizeof(double))
                  : NULL;
        scores.scores[1 + i] =
            (Score){metric_name(options->wanted[i]), value.overall, value.by_class};
    }
    return scores;
}

bool evaluate_split(Experiment *experiment, Split split, Visitor onlooker, Scores *scores,
                    Error *error) {
    Tally tally = {experiment, split, open_metrics(experiment, error), onlooker, 0};
    bool evaluated =
        tally.metrics &&
        infer_split(experiment, split, (Visitor){add_to_tally, &tally}, &tally.loss, error);
    if (evaluated)
        *scores = total_scores(&tally);
    metrics_close(tally.metrics);
    return evaluated;
}

static void print_value(double value) {
    fputs(isnan(value) ? "undefined" : score_text(value).text, stdout);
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
