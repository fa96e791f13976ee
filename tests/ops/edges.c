// Ties, extreme values and batch mates.
#include "ops/dropout/philox.h"
#include "runtime/text.h"
#include "tests/ops/reference/reference.h"

#include <math.h>

static void fill(float *values, size_t count, float value) {
    for (size_t i = 0; i < count; i++)
        values[i] = value;
}

REPEATED_TEST(the_first_maximum_takes_the_gradient, 3) {
    const struct {
        const char *model;
        Shape input;
        float gradient[9];
    } pools[] = {
        {"maxpool size=3", {1, 1, 9, 1}, {1, 0, 0, 1, 0, 0, 1, 0, 0}},
        {"maxpool size=2 stride=1", {2, 3, 3, 1}, {1, 1, 0, 1, 1, 0, 0, 0, 0}},
        {"maxpool size=3 stride=1 pad=1", {2, 3, 3, 1}, {4, 2, 0, 2, 1, 0, 0, 0, 0}},
    };
    Trial *trial = trial_open(
        (TrialSpec){.model = pools[_i].model, .input = pools[_i].input, .batch = 1, .bits = 14});
    fill(trial->inputs, 9, -2);
    fill(trial->gradient, trial_size(trial, trial->last), 1);
    ck_assert_mem_eq(field_values(trial_run_everywhere(trial), "input.gradient"),
                     pools[_i].gradient, sizeof pools[_i].gradient);
    trial_close(trial);
}

TEST(batchnorm_finds_the_variance_under_a_large_mean) {
    Trial *trial = trial_open((TrialSpec){
        .model = "y = batchnorm momentum=1", .input = {2, 100, 90, 2}, .batch = 9, .bits = 14});
    TestRandom random = {1};
    for (size_t i = 0; i < trial_size(trial, trial->last); i++)
        trial->inputs[i] = (float)(10000 + draw_normal(&random));
    const float *variance = field_values(trial_run_everywhere(trial), "y.running_var");
    ck_assert_float_eq_tol(variance[0], 1, 0.01F);
    ck_assert_float_eq_tol(variance[1], 1, 0.01F);
    trial_close(trial);
}

static Trial *open_loss(const char *model, LabelKind labels, int batch, Shape input) {
    return trial_open(
        (TrialSpec){.model = model, .labels = labels, .input = input, .batch = batch, .bits = 14});
}

TEST(cross_entropy_takes_logits_of_ten_thousand) {
    Trial *trial = open_loss("softmax_xent input label", LABELS_CLASSES, 2, (Shape){0, 1, 1, 2});
    memcpy(trial->inputs, (float[]){1e4F, -1e4F, 1e4F, -1e4F}, sizeof(float[4]));
    memcpy(trial->labels, (float[]){0, 1}, sizeof(float[2]));
    Outcome got = trial_run_everywhere(trial);
    ck_assert_float_eq(*field_values(got, "loss"), 1e4F);
    const float gradient[] = {0, 0, 0.5F, -0.5F};
    for (int i = 0; i < COUNT_OF(gradient); i++)
        ck_assert_float_eq(field_values(got, "input.gradient")[i], gradient[i]);
    trial_close(trial);
}

TEST(one_hot_rows_give_what_indices_give) {
    const char *model = "softmax_xent input label smoothing=0.1";
    Shape shape = {2, 7, 9, 5};
    Trial *indexed = open_loss(model, LABELS_CLASSES, 3, shape);
    Trial *one_hot = open_loss(model, LABELS_PROBABILITIES, 3, shape);
    for (size_t i = 0; i < 3 * shape_size(shape); i++) {
        size_t row = i / 5;
        indexed->labels[row] = (float)(row * row % 5);
        one_hot->labels[i] = i % 5 == row * row % 5;
        one_hot->inputs[i] = indexed->inputs[i] *= i % 2 ? 1e4F : 1;
    }
    assert_same_bits(one_hot, trial_run_everywhere(indexed), (Backend){0},
                     trial_run_everywhere(one_hot));
    trial_close(indexed);
    trial_close(one_hot);
}

static const char *const losses[] = {"softmax_xent input label", "sigmoid_xent input label",
                                     "dice_loss input label", "mse input label"};

REPEATED_TEST(a_batch_of_ignored_labels_has_no_loss_or_gradient, COUNT_OF(losses)) {
    Trial *trial = open_loss(losses[_i], LABELS_CLASSES, 2, (Shape){2, 3, 3, 2});
    fill(trial->labels, 18, -1);
    Outcome got = trial_run_everywhere(trial);
    ck_assert_ptr_null(got.fault);
    ck_assert_float_eq(*field_values(got, "loss"), 0);
    for (int i = 0; i < 36; i++)
        ck_assert_float_eq(field_values(got, "input.gradient")[i], 0);
    trial_close(trial);
}

TEST(class_weights_may_be_many) {
    enum { CLASSES = 600 };
    const char *words[CLASSES];
    for (int i = 0; i < CLASSES; i++)
        words[i] = pool_format(test_pool(), "%d", 1 + i % 7);
    const char *model = pool_format(test_pool(), "softmax_xent input label class_weights=%s",
                                    join_words(test_pool(), words, CLASSES, ","));
    Trial *trial = open_loss(model, LABELS_PROBABILITIES, 3, (Shape){0, 1, 1, CLASSES});
    assert_near_reference(trial, trial_run_everywhere(trial), 1e-5);
    trial_close(trial);
}

REPEATED_TEST(huge_inputs_saturate, 6) {
    const char *models[] = {"sigmoid", "tanh",    "silu",
                            "gelu",    "softmax", "sigmoid_xent input label"};
    Trial *trial =
        open_loss(models[_i], _i == 5 ? LABELS_CLASSES : LABELS_NONE, 4, (Shape){0, 1, 1, 9});
    for (int i = 0; i < 36; i++)
        trial->inputs[i] *= i % 3 ? 1 : 100;
    assert_near_reference(trial, trial_run_everywhere(trial), 1e-5);
    for (int i = 0; i < 36; i++)
        trial->inputs[i] *= 1e30F;
    ck_assert_ptr_null(trial_run_everywhere(trial).fault);
    trial_close(trial);
}

TEST(philox_in_lanes_is_that_of_random123) {
    TestRandom random = {1};
    for (int i = 0; i < 1000; i++) {
        RandomKey key = random_key(i, "lanes");
        uint64_t step = draw_bits(&random);
        uint32_t index = (uint32_t)draw_bits(&random);
        RandomBits expected = random_bits(key, step, index);
        RandomLanes got = random_lanes(key, step, index);
        ck_assert_mem_eq(got.word, expected.word, sizeof expected.word);
    }
}

TEST(a_loss_over_a_million_pixels_has_the_same_bits_everywhere) {
    Trial *trial =
        open_loss("softmax_xent input label", LABELS_CLASSES, 16, (Shape){2, 256, 256, 2});
    Outcome got = trial_run_everywhere(trial);
    double sum = 0;
    double count = 0;
    for (size_t i = 0; i < trial_size(trial, trial->graph->layers[LABEL_LAYER]); i++) {
        int label = (int)trial->labels[i];
        if (label >= 0)
            sum += log1p(exp((double)trial->inputs[2 * i + !label] - trial->inputs[2 * i + label]));
        count += label >= 0;
    }
    ck_assert_double_eq_tol(*field_values(got, "loss"), sum / count, 1e-6);
    trial_close(trial);
}

static const char *const networks[] = {
    "conv filters=20 size=3\nbatchnorm\na = relu\nmaxpool size=2\ndeconv filters=7 size=2\n"
    "concat a deconv_1\nconv filters=9 size=3 groups=3\nflatten\ny = dense units=5",
    "conv filters=20 size=3\nconv filters=20 size=3 groups=20\ngroupnorm groups=4\na = "
    "gelu\nglobalpool\n"
    "b = softmax\nmul a b\ndropout\navgpool size=2\ny = upsample like=input mode=bilinear",
};

REPEATED_TEST(evaluation_does_not_depend_on_batch_mates, COUNT_OF(networks)) {
    TrialSpec spec = {
        .model = networks[_i], .input = {2, 12, 14, 3}, .bits = 14, .evaluation = true};
    spec.batch = 1;
    Trial *alone = trial_open(spec);
    spec.batch = 5;
    Trial *among = trial_open(spec);
    among->tensors = alone->tensors;
    size_t inputs = shape_size(spec.input);
    size_t outputs = shape_size(alone->last->shape);
    for (size_t i = 0; i < 5 * inputs; i++)
        among->inputs[i] = i / inputs == 3 ? alone->inputs[i % inputs] : among->inputs[i] * 1e3F;
    ck_assert_mem_eq(field_values(trial_run_everywhere(among), "y") + 3 * outputs,
                     field_values(trial_run_everywhere(alone), "y"), outputs * sizeof(float));
    trial_close(among);
    trial_close(alone);
}
