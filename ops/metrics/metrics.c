// docs/metrics.md defines each value. Counts are integers and scores are sorted before use, so the
// only float sums run in an order that the set of rows fixes.
#include "ops/metrics/metrics.h"

#include "ops/metrics/curve.h"
#include "runtime/maths.h"
#include "runtime/text.h"

#include <stdlib.h>

static const char *const METRIC_NAMES[METRIC_COUNT] = {"accuracy", "auc", "pr_auc", "dice", "iou"};

// Each class is scored against the rest.
typedef struct {
    uint64_t rows, actual, predicted, hits; // `rows` is for multi-label outputs only
    Curve curve;
    CurveAreas areas;
} ClassTally;

struct Metrics {
    Pool pool;
    MetricShape shape;
    int classes;
    int positive;     // the class whose value is the overall one, or -1 for the mean
    bool multi_label; // a row may belong to any number of classes
    bool one_score;   // two classes, ranked by one score: only class 1 keeps a curve
    bool needs_curves, areas_known, saw_nan;
    uint64_t rows, right_rows;
    ClassTally *tallies;
    float *exponentials;
    double *values[METRIC_COUNT];
};

const char *metric_name(Metric metric) { return METRIC_NAMES[metric]; }

MetricOptions read_metric_options(Settings *train) {
    MetricOptions options = {.place = settings_place(train, "metrics")};
    const Setting *listed = settings_find(train, "metrics");
    int count = 0;
    const char **words = listed ? split_words(train->pool, listed->value, " \t,", &count) : NULL;
    for (int i = 0; i < count; i++)
        if (find_word(words[i], METRIC_NAMES, METRIC_COUNT) < 0)
            settings_reject(train, "metrics", "there is no metric '%s'%s", words[i],
                            suggestion(train->pool, words[i], METRIC_NAMES, METRIC_COUNT));
    const char *names[METRIC_COUNT];
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (find_word(METRIC_NAMES[metric], words, count) >= 0) {
            names[options.count] = METRIC_NAMES[metric];
            options.wanted[options.count++] = metric;
        }
    if (options.count)
        settings_record(train, "metrics", join_words(train->pool, names, options.count, " "));
    const Setting *positive = settings_find(train, "positive");
    if (positive) {
        options.positive = positive->value;
        options.positive_place = positive->place;
        settings_record(train, "positive", positive->value);
    }
    return options;
}

static bool labels_are_indices(MetricShape shape) {
    return shape.classes > 0 && shape.label_channels == 1;
}

static int class_count(MetricShape shape) {
    int outputs = shape.output_channels;
    return outputs == 1 ? 2 : labels_are_indices(shape) ? shape.classes : outputs;
}

static bool is_multi_label(MetricShape shape) {
    return !labels_are_indices(shape) && shape.independent && shape.output_channels > 1;
}

// -1 stands for the mean over the classes.
static int usual_positive(MetricShape shape) {
    return class_count(shape) == 2 && !is_multi_label(shape) ? 1 : -1;
}

static const char *name_of_class(Pool *pool, MetricShape shape, int index) {
    return shape.class_names && index < shape.classes ? shape.class_names[index]
                                                      : pool_format(pool, "%d", index);
}

void record_positive(Settings *train, const MetricOptions *options, MetricShape shape) {
    int usual = usual_positive(shape);
    if (options->positive && usual >= 0 &&
        strcmp(options->positive, name_of_class(train->pool, shape, usual)) == 0)
        settings_forget(train, "positive");
}

static bool check_shape(const MetricOptions *options, MetricShape shape, Error *error) {
    int outputs = shape.output_channels;
    if (labels_are_indices(shape)) {
        if (shape.classes > (outputs == 1 ? 2 : outputs))
            return fail_at(error, options->place,
                           "metrics need an output for each of the data's %d classes, but the "
                           "model has %d",
                           shape.classes, outputs);
    } else if (shape.label_channels != outputs || (outputs == 1 && !shape.independent)) {
        return fail_at(error, options->place,
                       "%s needs classes, but the labels are real numbers; remove 'metrics'",
                       metric_name(options->wanted[0]));
    }
    return true;
}

static bool find_positive(Metrics *metrics, const MetricOptions *options, Error *error) {
    metrics->positive = usual_positive(metrics->shape);
    if (!options->positive)
        return true;
    const char **names = POOL_NEW(&metrics->pool, const char *, metrics->classes);
    for (int c = 0; c < metrics->classes; c++)
        names[c] = name_of_class(&metrics->pool, metrics->shape, c);
    metrics->positive = find_word(options->positive, names, metrics->classes);
    return metrics->positive >= 0 ||
           fail_at(error, options->positive_place, "positive = %s: the data has no such class%s",
                   options->positive,
                   suggestion(&metrics->pool, options->positive, names, metrics->classes));
}

Metrics *metrics_open(const MetricOptions *options, MetricShape shape, Error *error) {
    if (options->count && !check_shape(options, shape, error))
        return NULL;
    Metrics *metrics = allocate(1, sizeof *metrics);
    if (!options->count)
        return metrics;
    int outputs = shape.output_channels;
    metrics->shape = shape;
    metrics->classes = class_count(shape);
    metrics->multi_label = is_multi_label(shape);
    metrics->one_score =
        outputs == 1 || (outputs == 2 && metrics->classes == 2 && !shape.independent);
    metrics->tallies = POOL_NEW(&metrics->pool, ClassTally, metrics->classes);
    metrics->exponentials = POOL_NEW(&metrics->pool, float, outputs);
    for (int i = 0; i < options->count; i++) {
        Metric metric = options->wanted[i];
        metrics->values[metric] = POOL_NEW(&metrics->pool, double, metrics->classes);
        metrics->needs_curves |= metric == METRIC_AUC || metric == METRIC_PR_AUC;
    }
    if (find_positive(metrics, options, error))
        return metrics;
    metrics_close(metrics);
    return NULL;
}

void metrics_close(Metrics *metrics) {
    if (!metrics)
        return;
    for (int c = 0; c < metrics->classes; c++)
        curve_release(&metrics->tallies[c].curve);
    pool_release(&metrics->pool);
    free(metrics);
}

// The first maximum, leaving out index `except`.
static int largest(const float *values, int count, int except) {
    int best = except == 0;
    for (int i = best + 1; i < count; i++)
        if (values[i] > values[best] && i != except)
            best = i;
    return best;
}

// A softmax's scores are log odds, log(p / (1 - p)): they rank rows as p does, but still tell
// apart rows whose p rounds to 0 or 1.
static void add_softmax_scores(Metrics *metrics, const float *logits, int top, int actual) {
    int count = metrics->shape.output_channels;
    float runner_up = logits[largest(logits, count, top)], *terms = metrics->exponentials;
    double others = 0; // all but the top class, in units of exp(runner_up)
    for (int c = 0; c < count; c++) {
        terms[c] = c == top ? 0 : vec_exp(logits[c] - runner_up);
        others += terms[c];
    }
    double unit = vec_exp(runner_up - logits[top]);
    for (int c = 0; c < metrics->classes; c++) {
        float margin = logits[c] - (c == top ? runner_up : logits[top]);
        double rest = c == top ? others : 1 + (others - terms[c]) * unit;
        curve_add(&metrics->tallies[c].curve, margin - vec_log((float)rest), c == actual);
    }
}

static void add_scores(Metrics *metrics, const float *logits, int predicted, int actual) {
    if (metrics->one_score) {
        float score = metrics->shape.output_channels == 1 ? logits[0] : logits[1] - logits[0];
        curve_add(&metrics->tallies[1].curve, score, actual == 1);
    } else if (metrics->shape.independent) {
        for (int c = 0; c < metrics->classes; c++)
            curve_add(&metrics->tallies[c].curve, logits[c], c == actual);
    } else {
        add_softmax_scores(metrics, logits, predicted, actual);
    }
}

int labelled_class(MetricShape shape, const float *label) {
    if (label[0] < 0)
        return -1;
    if (labels_are_indices(shape))
        return (int)label[0];
    return shape.label_channels == 1 ? label[0] > 0.5F : largest(label, shape.label_channels, -1);
}

static void add_single_label_row(Metrics *metrics, const float *logits, const float *label) {
    int outputs = metrics->shape.output_channels, actual = labelled_class(metrics->shape, label);
    if (actual < 0)
        return;
    int predicted = outputs == 1 ? logits[0] > 0 : largest(logits, outputs, -1);
    metrics->rows++;
    metrics->right_rows += predicted == actual;
    metrics->tallies[actual].actual++;
    metrics->tallies[actual].hits += predicted == actual;
    if (predicted < metrics->classes)
        metrics->tallies[predicted].predicted++;
    if (metrics->needs_curves)
        add_scores(metrics, logits, predicted, actual);
}

static void add_multi_label_row(Metrics *metrics, const float *logits, const float *labels) {
    bool counted = false, right = true;
    for (int c = 0; c < metrics->classes; c++) {
        if (labels[c] < 0)
            continue;
        bool actual = labels[c] > 0.5F, predicted = logits[c] > 0;
        ClassTally *tally = &metrics->tallies[c];
        tally->rows++;
        tally->actual += actual;
        tally->predicted += predicted;
        tally->hits += actual && predicted;
        if (metrics->needs_curves)
            curve_add(&tally->curve, logits[c], actual);
        counted = true;
        right &= actual == predicted;
    }
    metrics->rows += counted;
    metrics->right_rows += counted && right;
}

void metrics_add(Metrics *metrics, const float *outputs, const float *labels, size_t rows) {
    size_t width = metrics->shape.output_channels, label_width = metrics->shape.label_channels;
    for (size_t i = 0; i < rows * width; i++)
        metrics->saw_nan |= isnan(outputs[i]);
    if (!metrics->classes || metrics->saw_nan)
        return;
    for (size_t row = 0; row < rows; row++)
        if (metrics->multi_label)
            add_multi_label_row(metrics, outputs + row * width, labels + row * label_width);
        else
            add_single_label_row(metrics, outputs + row * width, labels + row * label_width);
    metrics->areas_known = false;
}

static double ratio(uint64_t part, uint64_t whole) {
    return whole ? (double)part / (double)whole : NAN;
}

static double class_value(const Metrics *metrics, const ClassTally *tally, Metric metric) {
    uint64_t sizes = tally->actual + tally->predicted;
    switch (metric) {
    case METRIC_AUC:
        return tally->areas.roc;
    case METRIC_PR_AUC:
        return tally->areas.precision_recall;
    case METRIC_DICE:
        return ratio(2 * tally->hits, sizes);
    case METRIC_IOU:
        return ratio(tally->hits, sizes - tally->hits);
    default:
        return metrics->multi_label ? ratio(tally->rows + 2 * tally->hits - sizes, tally->rows)
                                    : ratio(tally->hits, tally->actual);
    }
}

static double mean_where_defined(const double *values, int count) {
    double sum = 0;
    int defined = 0;
    for (int i = 0; i < count; i++)
        if (!isnan(values[i])) {
            sum += values[i];
            defined++;
        }
    return defined ? sum / defined : NAN;
}

MetricValue metrics_value(Metrics *metrics, Metric metric) {
    double *values = metrics->values[metric];
    for (int c = 0; c < metrics->classes; c++) {
        ClassTally *tally = &metrics->tallies[c];
        bool mirrored = metrics->one_score && c == 0;
        if (!metrics->areas_known)
            tally->areas = curve_areas(&metrics->tallies[c + mirrored].curve, mirrored);
        values[c] = metrics->saw_nan ? NAN : class_value(metrics, tally, metric);
    }
    metrics->areas_known = true;
    MetricValue value = {.by_class = values, .classes = metrics->classes};
    if (metric == METRIC_ACCURACY)
        value.overall = metrics->saw_nan ? NAN : ratio(metrics->right_rows, metrics->rows);
    else if (metrics->positive >= 0)
        value.overall = values[metrics->positive];
    else
        value.overall = mean_where_defined(values, metrics->classes);
    return value;
}
