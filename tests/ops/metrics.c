#include "ops/metrics/metrics.h"
#include "tests/support/test.h"

#include <math.h>

static bool parse(const char *list, const char *positive, MetricOptions *options, Error *error) {
    Settings train = {.pool = test_pool(), .owner = "[train]"};
    settings_override(&train, (Setting){"metrics", list, {"m.cfg", 3}, NULL});
    settings_override(&train, (Setting){"positive", positive, {"m.cfg", 4}, NULL});
    *options = read_metric_options(&train);
    return settings_finish(&train, error);
}

static Metrics *try_open(MetricShape shape, const char *positive, Error *error) {
    MetricOptions options;
    ck_assert(parse("accuracy auc pr_auc dice iou", positive, &options, error));
    return metrics_open(&options, shape, error);
}

static Metrics *measure(MetricShape shape, const char *positive, const float *outputs,
                        const float *labels, size_t rows) {
    Error error = {0};
    Metrics *metrics = try_open(shape, positive, &error);
    ck_assert_msg(metrics, "%s", error.message);
    metrics_add(metrics, outputs, labels, rows);
    return metrics;
}

static const MetricShape ONE_LOGIT = {1, 1, 2, NULL, true}, TWO_LOGITS = {2, 1, 2, NULL, false};

TEST(ties_count_half) {
    Metrics *metrics = measure(ONE_LOGIT, "", (float[]){.5F, .9F, .5F}, (float[]){0, 1, 1}, 3);
    ck_assert_double_eq(metrics_value(metrics, METRIC_AUC).overall, 0.75);
    ck_assert_double_eq_tol(metrics_value(metrics, METRIC_PR_AUC).overall, 5.0 / 6, 1e-15);
    metrics_close(metrics);
    metrics = measure(ONE_LOGIT, "", (float[]){-0.0F, 0.0F}, (float[]){0, 1}, 2);
    ck_assert_double_eq(metrics_value(metrics, METRIC_AUC).overall, 0.5);
    metrics_close(metrics);
}

REPEATED_TEST(auc_of_one_class_is_undefined, 4) {
    Metrics *metrics = measure(ONE_LOGIT, "", (float[]){1, 2, 3}, (float[]){1, 1, 1}, _i);
    ck_assert_double_nan(metrics_value(metrics, METRIC_AUC).overall);
    ck_assert_double_nan(metrics_value(metrics, METRIC_PR_AUC).overall);
    metrics_close(metrics);
}

TEST(an_absent_class_is_left_out_of_means) {
    Metrics *metrics = measure((MetricShape){3, 1, 3, NULL, false}, "", (float[]){2, 0, 0, 0, 0, 2},
                               (float[]){0, 2}, 2);
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        ck_assert_double_eq(metrics_value(metrics, metric).overall, 1);
        ck_assert_double_nan(metrics_value(metrics, metric).by_class[1]);
    }
    metrics_close(metrics);
}

TEST(confident_outputs_keep_their_order) {
    Metrics *metrics = measure((MetricShape){3, 1, 3, NULL, false}, "",
                               (float[]){9000, 0, 1, 10000, 0, 1}, (float[]){1, 0}, 2);
    ck_assert_double_eq(metrics_value(metrics, METRIC_AUC).overall, 1);
    metrics_close(metrics);
}

TEST(a_nan_output_is_not_hidden) {
    Metrics *metrics = measure(ONE_LOGIT, "", (float[]){1, NAN, -1}, (float[]){1, 0, 0}, 3);
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        ck_assert_double_nan(metrics_value(metrics, metric).overall);
    metrics_close(metrics);
}

TEST(positive_picks_the_overall_class) {
    MetricShape shape = TWO_LOGITS;
    shape.class_names = (const char *[]){"membrane", "cell"};
    const float outputs[] = {1, 0, 1, 0, 0, 1, 0, 1, 0, 1}, labels[] = {0, 1, 1, 1, 1};
    Metrics *last = measure(shape, "", outputs, labels, 5);
    Metrics *named = measure(shape, "membrane", outputs, labels, 5);
    ck_assert_double_eq(metrics_value(last, METRIC_IOU).overall, 0.75);
    ck_assert_double_eq(metrics_value(named, METRIC_IOU).overall, 0.5);
    metrics_close(last);
    metrics_close(named);
    Error error = {0};
    ck_assert_ptr_null(try_open(shape, "membrain", &error));
    assert_contains(error.message, "m.cfg:4");
    assert_contains(error.message, "did you mean 'membrane'");
}

TEST(unsuitable_requests_are_refused) {
    MetricOptions options;
    Error misspelt = {0}, regression = {0}, narrow = {0};
    ck_assert(!parse("dice acuracy", "", &options, &misspelt));
    assert_contains(misspelt.message, "did you mean 'accuracy'");
    ck_assert_ptr_null(try_open((MetricShape){1, 1, 0, NULL, false}, "", &regression));
    assert_contains(regression.message, "real numbers");
    ck_assert_ptr_null(try_open((MetricShape){2, 1, 3, NULL, false}, "", &narrow));
    assert_contains(narrow.message, "3 classes");
}

enum { ROWS = 150 };

// One class against the rest.
typedef struct {
    double score[ROWS];
    bool actual[ROWS], predicted[ROWS];
    int count;
} Binary;

// The definitions, pair by pair, in double.
static void check_class(Metrics *metrics, int c, const Binary *rows) {
    double wins = 0, precisions = 0, actual = 0, predicted = 0, hits = 0;
    for (int i = 0; i < rows->count; i++) {
        predicted += rows->predicted[i];
        if (!rows->actual[i])
            continue;
        actual++;
        hits += rows->predicted[i];
        double above = 0, right = 0;
        for (int j = 0; j < rows->count; j++) {
            double lead = rows->score[i] - rows->score[j];
            wins += rows->actual[j] ? 0 : lead > 0 ? 1 : lead == 0 ? 0.5 : 0;
            above += lead <= 0;
            right += lead <= 0 && rows->actual[j];
        }
        precisions += right / above;
    }
    const double expected[METRIC_COUNT] = {
        [METRIC_AUC] = wins / (actual * (rows->count - actual)),
        [METRIC_PR_AUC] = precisions / actual,
        [METRIC_DICE] = 2 * hits / (actual + predicted),
        [METRIC_IOU] = hits / (actual + predicted - hits),
    };
    for (Metric metric = METRIC_AUC; metric < METRIC_COUNT; metric++)
        ck_assert_double_eq_tol(metrics_value(metrics, metric).by_class[c], expected[metric],
                                1e-12);
}

// Adds a row, and says whether its prediction for class c is right.
static bool add_reference_row(Binary *rows, MetricShape shape, int c, const float *logits,
                              const float *label) {
    bool indices = shape.label_channels == 1, multi_label = !indices && shape.independent;
    int top = 0, i = rows->count++;
    double rest = 0;
    for (int j = 0; j < shape.output_channels; j++) {
        top = logits[j] > logits[top] ? j : top;
        rest += j == c ? 0 : exp((double)logits[j] - logits[c]);
    }
    rows->score[i] = shape.independent ? logits[c] : -rest;
    rows->actual[i] = indices ? label[0] == (float)c : label[c] == 1;
    rows->predicted[i] = multi_label ? logits[c] > 0 : top == c;
    return rows->actual[i] == rows->predicted[i];
}

static void draw_rows(TestRandom *random, MetricShape shape, float *outputs, float *labels) {
    int width = shape.output_channels, label_width = shape.label_channels;
    bool ties = shape.independent || width == 2;
    for (int i = 0; i < ROWS * width; i++)
        outputs[i] = ties ? (float)draw_int(random, -6, 6) / 4 : (float)draw_normal(random) * 3;
    for (int row = 0; row < ROWS; row++) {
        int actual = draw_int(random, -1, (shape.classes ? shape.classes : width) - 1);
        for (int c = 0; c < label_width; c++)
            labels[row * label_width + c] = (float)(label_width == 1 || actual < 0 ? actual
                                                    : shape.independent ? draw_int(random, 0, 1)
                                                                        : c == actual);
    }
}

REPEATED_TEST(values_match_their_definitions_in_any_batches, 21) {
    static const MetricShape shapes[] = {{2, 1, 2, NULL, false}, {4, 1, 4, NULL, false},
                                         {5, 1, 2, NULL, false}, {3, 3, 0, NULL, false},
                                         {3, 1, 3, NULL, true},  {2, 2, 0, NULL, true},
                                         {4, 4, 0, NULL, true}};
    MetricShape shape = shapes[_i % COUNT_OF(shapes)];
    size_t width = shape.output_channels, label_width = shape.label_channels;
    float outputs[ROWS * 5], labels[ROWS * 5];
    draw_rows(&(TestRandom){_i}, shape, outputs, labels);
    Metrics *whole = measure(shape, "", outputs, labels, ROWS);
    Metrics *backwards = measure(shape, "", outputs, labels, 0);
    for (int row = ROWS - 3; row >= 0; row -= 3)
        metrics_add(backwards, outputs + row * width, labels + row * label_width, 3);

    bool wrong[ROWS] = {0};
    int counted = 0, wrong_rows = 0;
    for (int c = 0; c < metrics_value(whole, METRIC_AUC).classes; c++) {
        Binary rows = {0};
        for (int row = 0; row < ROWS; row++)
            if (labels[row * label_width] >= 0)
                wrong[row] |= !add_reference_row(&rows, shape, c, outputs + row * width,
                                                 labels + row * label_width);
        check_class(whole, c, &rows);
        counted = rows.count;
    }
    for (int row = 0; row < ROWS; row++)
        wrong_rows += wrong[row];
    ck_assert_double_eq(metrics_value(whole, METRIC_ACCURACY).overall,
                        (double)(counted - wrong_rows) / counted);
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        ck_assert_double_eq(metrics_value(whole, metric).overall,
                            metrics_value(backwards, metric).overall);
    metrics_close(whole);
    metrics_close(backwards);
}
