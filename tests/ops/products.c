// The accuracy of exact products on data that defeats simpler ways of rounding.
#include "tests/ops/reference/reference.h"

#include <math.h>
#include <stdlib.h>

static Trial *open_with_bits(const char *model, int batch, Shape input, int bits) {
    return trial_open((TrialSpec){.model = model, .batch = batch, .input = input, .bits = bits});
}

static Trial *open_product(const char *model, int batch, Shape input) {
    return open_with_bits(model, batch, input, 14);
}

static Shape features(int count) { return (Shape){0, 1, 1, count}; }

static double error_of(Outcome got, Outcome exact, const char *name, int first, int stride) {
    return relative_error(find_field(got, name), find_field(exact, name), first, stride);
}

static void assert_each_channel_is_accurate(Trial *trial) {
    Outcome got = trial_run_everywhere(trial);
    Outcome exact = trial_reference(trial, got, OPERANDS_EXACT);
    int channels = trial->last->shape.channels;
    for (int channel = 0; channel < channels; channel++)
        ck_assert_double_lt(error_of(got, exact, "y", channel, channels), 1e-3);
}

TEST(features_spanning_six_decades_are_all_heard) {
    enum { BATCH = 32, INPUTS = 61, UNITS = 20 };
    Trial *trial = open_product("y = dense units=20", BATCH, features(INPUTS));
    for (int feature = 0; feature < INPUTS; feature++) {
        float scale = powf(10, (float)feature / 10 - 3);
        for (int i = 0; i < BATCH; i++)
            trial->inputs[i * INPUTS + feature] *= scale;
        for (int i = 0; i < UNITS; i++)
            trial_tensor(trial, "y.weight")[i * INPUTS + feature] /= scale;
    }
    assert_each_channel_is_accurate(trial);
    trial_close(trial);
}

TEST(depthwise_channels_far_apart_are_each_accurate) {
    Trial *trial =
        open_product("y = conv filters=18 groups=18 size=3 bias=no", 2, (Shape){2, 9, 9, 18});
    for (size_t i = 0; i < trial_size(trial, trial->last); i++)
        trial->inputs[i] *= (float[]){1e-3F, 1, 1e3F}[i % 3];
    assert_each_channel_is_accurate(trial);
    trial_close(trial);
}

TEST(an_outlier_leaves_the_other_rows_as_they_were) {
    enum { BATCH = 8, INPUTS = 50, UNITS = 30 };
    Trial *trial = open_product("y = dense units=30", BATCH, features(INPUTS));
    const float *clean = field_values(trial_run_everywhere(trial), "y");
    trial->inputs[3] = 1e6F;
    const float *spoilt = field_values(trial_run_everywhere(trial), "y");
    ck_assert_mem_ne(clean, spoilt, UNITS * sizeof(float));
    ck_assert_mem_eq(clean + UNITS, spoilt + UNITS, sizeof(float[BATCH - 1][UNITS]));
    trial_close(trial);
}

TEST(dense_gives_the_same_bits_on_any_number_of_threads) {
    Trial *trial = open_product("dense units=444", 100, features(56));
    Outcome expected = trial_run_everywhere(trial);
    for (int threads = 1; threads <= 7; threads += threads < 3 ? 1 : 4) {
        Backend backend = {cpu_best_target(), threads, false, false};
        assert_same_bits(trial, expected, backend, trial_run(trial, backend));
    }
    trial_close(trial);
}

enum { A_CHANNEL, A_SAMPLE, EVERYTHING, PARTS };

static void shrink(float *values, size_t size, int batch, int part, float factor) {
    for (size_t i = 0; i < size; i++)
        if (part == EVERYTHING || (part == A_CHANNEL ? i % 6 == 1 : i < size / batch))
            values[i] *= factor;
}

REPEATED_TEST(zero_and_subnormal_operands_do_no_harm, 2 * PARTS) {
    const char *models[] = {"y = conv filters=6 size=1", "y = conv filters=6 size=3",
                            "y = conv filters=6 size=3 groups=6"};
    for (int i = 0; i < 3 * COUNT_OF(models); i++) {
        Trial *trial = open_product(models[i / 3], 3, (Shape){2, 5, 4, 6});
        float *operands[] = {trial->inputs, trial->gradient, trial->tensors[0]};
        size_t size = i % 3 == 2 ? trial->graph->tensors[0]->size : trial_size(trial, trial->last);
        shrink(operands[i % 3], size, 3, _i % PARTS, _i < PARTS ? 0 : 1e-40F);
        Outcome got = trial_run_everywhere(trial);
        ck_assert_ptr_null(got.fault);
        Outcome exact = trial_reference(trial, got, OPERANDS_EXACT);
        for (const Field *field = got.fields; field < got.fields + got.count; field++) {
            const float *wanted = field_values(exact, field->name);
            double largest = 1e-27;
            for (size_t at = 0; at < field->size; at++)
                largest = fmax(largest, fabsf(wanted[at]));
            for (size_t at = 0; at < field->size; at++)
                if (!(fabsf(field->values[at] - wanted[at]) < 2e-3 * largest))
                    ck_abort_msg("%s[%zu] is wrong in %s", field->name, at, trial->title);
        }
        trial_close(trial);
    }
}

// All operands are as large as they can be and every term has one sign, so that a narrow
// accumulator overflows and a float one drifts. One term more or less would move a sum by 5e-6.
REPEATED_TEST(the_largest_operands_sum_exactly_over_200000_terms, 9) {
    enum { TERMS = 200000 };
    const struct {
        const char *model, *field;
        int batch;
        Shape input;
    } sums[] = {
        {"y = dense units=2 bias=no", "y", 2, features(TERMS)},
        {"y = dense units=200000 bias=no", "input.gradient", 2, features(2)},
        {"y = conv filters=2 size=1 bias=no", "y.weight.gradient", 4, {2, 200, 250, 2}},
        {"y = conv filters=2 size=1 groups=2 bias=no", "y.weight.gradient", 4, {2, 200, 250, 2}},
        {"y = conv filters=2 size=3 groups=2 pad=0", "y.weight.gradient", 4, {2, 202, 252, 2}},
        {"y = conv filters=2 size=3 groups=2 pad=0 stride=1x2",
         "y.weight.gradient",
         4,
         {2, 202, 501, 2}},
    };
    int which = _i % COUNT_OF(sums);
    Trial *trial = open_with_bits(sums[which].model, sums[which].batch, sums[which].input,
                                  which == _i ? 14 : 8);
    for (size_t i = 0; i < trial_size(trial, trial->graph->layers[INPUT_LAYER]); i++)
        trial->inputs[i] = -1;
    for (size_t i = 0; i < trial->graph->tensors[0]->size; i++)
        trial->tensors[0][i] = -1;
    for (size_t i = 0; i < trial_size(trial, trial->last); i++)
        trial->gradient[i] = -1;
    const Field *field = find_field(trial_run_everywhere(trial), sums[which].field);
    for (size_t i = 0; i < field->size; i++)
        ck_assert_float_eq_tol(field->values[i], TERMS, TERMS * 3e-7F);
    trial_close(trial);
}

// The offset of unsigned bytes makes these sums pass 2^31 on their way.
TEST(bytes_sum_exactly_when_their_offset_wraps_round) {
    enum { TERMS = 132000 };
    Trial *trial = open_with_bits("y = dense units=2 bias=no", 2, features(TERMS), 8);
    for (int i = 0; i < 2 * TERMS; i++)
        trial->inputs[i] = trial->tensors[0][i] = 1;
    ck_assert_float_eq_tol(field_values(trial_run_everywhere(trial), "y")[0], TERMS, 0.05F);
    trial_close(trial);
}

static void assert_cpus_agree(Trial *trial) {
    Outcome expected = trial_run(trial, (Backend){.target = ON_PORTABLE, .threads = 1});
    for (Target target = ON_PORTABLE + 1; target < ON_CUDA; target++) {
        Backend backend = {.target = target, .threads = 2};
        if (cpu_supports(target))
            assert_same_bits(trial, expected, backend, trial_run(trial, backend));
    }
    trial_close(trial);
}

// The tensors are small, but one's height times the other's width is 2^28.
TEST(windows_far_into_the_padding_read_the_right_places) {
    const struct {
        const char *model;
        Shape input;
    } layers[] = {
        {"y = conv filters=2 size=1 pad=4096x0 stride=1x4096", {2, 2, 32768, 1}},
        {"y = conv filters=2 size=9x1 dilation=4096x1 pad=0x4096", {2, 32769, 1, 1}},
        {"y = deconv filters=2 size=9x1 dilation=4096x1 pad=0x4096", {2, 1, 8193, 1}},
    };
    for (int i = 0; i < COUNT_OF(layers); i++)
        assert_cpus_agree(open_product(layers[i].model, 2, layers[i].input));
}

// A weight gradient cuts samples into bands of rows when the batch does not fill its words.
TEST(bands_of_rows_give_the_bits_of_whole_samples) {
    TestRandom random = {1};
    for (int round = 0; round < 60; round++) {
        int size = draw_int(&random, 1, 4);
        int stride = draw_int(&random, 1, 3);
        int dilation = draw_int(&random, 1, 2);
        int pad = draw_int(&random, 0, size - 1);
        const char *model =
            pool_format(test_pool(), "y = %s filters=17 size=%d stride=%d dilation=%d pad=%d",
                        round % 4 < 2 ? "conv" : "deconv", size, stride, dilation, pad);
        Shape input = {2, draw_int(&random, 9, 30), 8, 3};
        assert_cpus_agree(
            open_with_bits(model, 1 + round % 3, input, (int[]){8, 14, 8, 21, 8}[round % 5]));
    }
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// Activations as a ReLU leaves them, and gradients that are mostly small with a few large ones.
static void imitate_training(Trial *trial, TestRandom *random) {
    for (size_t i = 0; i < trial_size(trial, trial->graph->layers[INPUT_LAYER]); i++)
        trial->inputs[i] = fmaxf(trial->inputs[i], 0);
    for (size_t i = 0; i < trial_size(trial, trial->last); i++)
        trial->gradient[i] *= (float)exp(draw_normal(random) - 8);
}

TEST(products_are_more_accurate_than_bf16) {
    const struct {
        const char *model;
        Shape input;
    } layers[] = {
        {"y = conv filters=16 size=3", {2, 24, 24, 1}},
        {"y = conv filters=16 size=3", {2, 16, 16, 16}},
        {"y = conv filters=32 size=3 stride=2", {2, 12, 12, 16}},
        {"y = conv filters=64 size=3", {2, 4, 4, 64}},
        {"y = conv filters=2 size=1", {2, 24, 24, 16}},
        {"y = deconv filters=16 size=2", {2, 8, 8, 32}},
        {"y = dense units=128", features(784)},
    };
    enum { LAYERS = COUNT_OF(layers) };
    const char *const products[] = {"y", "input.gradient", "y.weight.gradient"};
    double ours[COUNT_OF(products)][LAYERS];
    double theirs[COUNT_OF(products)][LAYERS];
    TestRandom random = {1};
    for (int i = 0; i < LAYERS; i++) {
        Trial *trial = open_product(layers[i].model, 4, layers[i].input);
        imitate_training(trial, &random);
        Outcome got = trial_run(trial, (Backend){cpu_best_target(), 1, false, true});
        Outcome exact = trial_reference(trial, got, OPERANDS_EXACT);
        Outcome bf16 = trial_reference(trial, got, OPERANDS_BF16);
        for (int j = 0; j < COUNT_OF(products); j++) {
            ours[j][i] = error_of(got, exact, products[j], 0, 1);
            theirs[j][i] = error_of(bf16, exact, products[j], 0, 1);
        }
        trial_close(trial);
    }
    for (int j = 0; j < COUNT_OF(products); j++) {
        qsort(ours[j], LAYERS, sizeof(double), ascending);
        qsort(theirs[j], LAYERS, sizeof(double), ascending);
        ck_assert_double_lt(ours[j][LAYERS / 2], theirs[j][LAYERS / 2] / 2);
        ck_assert_double_le(ours[j][LAYERS - 1], theirs[j][LAYERS - 1]);
    }
}
