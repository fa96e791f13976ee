// A NaN or an infinity is reported at the first layer that it reaches, and no op swallows one.
#include "tests/ops/harness/trial.h"

#include <math.h>

static const float non_finite[] = {NAN, INFINITY, -INFINITY};

static const char *const followers[] = {
    "relu",
    "maxpool size=2",
    "relu\nmaxpool size=2",
    "relu\nconv filters=5 size=3",
    "batchnorm\nrelu",
    "conv filters=20 size=3 groups=20",
    "conv filters=20 size=3 groups=20 stride=2",
    "deconv filters=5 size=2",
    "concat first first\nconv filters=3 size=1",
    "add first first",
    "mul first input",
    "avgpool size=2",
    "globalpool",
    "upsample scale=2",
    "upsample scale=3 mode=bilinear",
    "dropout rate=0.99",
    "leaky_relu slope=0",
    "gelu",
    "silu",
    "sigmoid",
    "tanh",
    "softmax",
    "groupnorm groups=4",
    "flatten\ndense units=3",
};

static Trial *open_chain(const char *first, const char *rest, bool evaluation) {
    return trial_open((TrialSpec){.model = pool_format(test_pool(), "%s\n%s", first, rest),
                                  .input = {2, 4, 6, 20},
                                  .batch = 3,
                                  .bits = 14,
                                  .evaluation = evaluation});
}

static void assert_fault(Trial *trial, const char *expected) {
    const char *fault = trial_run_everywhere(trial).fault;
    ck_assert_msg(fault && strstr(fault, expected), "%s is blamed, not %s, in %s",
                  fault ? fault : "nothing", expected, trial->title);
    trial_close(trial);
}

REPEATED_TEST(a_bad_bias_is_blamed_on_its_layer, COUNT_OF(followers)) {
    const char *firsts[] = {"first = conv filters=20 size=1", "first = batchnorm",
                            "first = conv filters=20 size=3 groups=20"};
    for (int i = 0; i < COUNT_OF(non_finite) * COUNT_OF(firsts); i++) {
        Trial *trial = open_chain(firsts[i % COUNT_OF(firsts)], followers[_i], (i + _i) % 4 == 0);
        trial_tensor(trial, "first.bias")[17] = non_finite[i / COUNT_OF(firsts)];
        assert_fault(trial, "the output of 'first'");
    }
}

REPEATED_TEST(rounding_does_not_swallow_a_bad_weight, 4) {
    const char *firsts[] = {"first = conv filters=20 size=3", "first = deconv filters=4 size=2",
                            "first = conv filters=20 size=3 groups=20",
                            "flatten\nfirst = dense units=9"};
    for (int i = 0; i < COUNT_OF(non_finite); i++) {
        Trial *trial = open_chain(firsts[_i], "relu", i == _i);
        trial_tensor(trial, "first.weight")[31] = non_finite[i];
        assert_fault(trial, "the output of 'first'");
    }
}

// The weights are finite here, and only one value of the output is too large. Batch norm leaves its
// output pending, so the layer that reads it is blamed.
REPEATED_TEST(an_overflow_is_not_swallowed, COUNT_OF(followers)) {
    for (int i = 0; i < 4; i++) {
        Trial *trial =
            open_chain(i < 2 ? "first = batchnorm" : "first = conv filters=20 size=1 groups=20",
                       followers[_i], true);
        trial_tensor(trial, "first.weight")[17] = 1e10F;
        trial->inputs[5 * 20 + 17] = i % 2 ? 1e30F : -1e30F;
        assert_fault(trial, i < 2 ? "the output of" : "the output of 'first'");
    }
}

REPEATED_TEST(a_bad_gradient_is_not_swallowed, COUNT_OF(followers)) {
    for (int i = 0; i < COUNT_OF(non_finite); i++) {
        Trial *trial = open_chain("first = conv filters=20 size=1", followers[_i], false);
        for (size_t at = 0; at < trial_size(trial, trial->last); at++)
            trial->gradient[at] = at % 3 ? non_finite[i] : 1;
        assert_fault(trial, "the gradient through");
    }
}

REPEATED_TEST(an_index_out_of_range_is_reported, 2) {
    const char *models[] = {"y = embedding count=6 units=20",
                            "y = segment_sum input input segments=6"};
    const float wrong[] = {-1, 6, 2.5F, 3e9F, -1e-40F};
    for (int i = 0; i < COUNT_OF(wrong); i++) {
        Trial *trial = trial_open((TrialSpec){.model = models[_i],
                                              .input = {1, 1, 50, 1},
                                              .batch = 3,
                                              .bits = 14,
                                              .indices = 6,
                                              .evaluation = i % 2});
        trial->inputs[77] = wrong[i];
        assert_fault(trial, "an index in 'input' is not a whole number from 0 to 5");
    }
}
