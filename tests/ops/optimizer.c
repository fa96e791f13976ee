// Each update is compared with PyTorch's definition, in double, given the step's own gradients.
#include "graph/step.h"
#include "graph/train_options.h"
#include "tests/cuda/gpu.h"
#include "tests/support/test.h"

#include <math.h>

enum { BATCH = 4, FEATURES = 70, STEPS = 6 };

// The first matrix spans several slots of the state, and no tensor fills its last row.
static const char model[] = "[model]\nwide = dense units=67\nnorm = batchnorm\nrelu\n"
                            "middle = dense units=9\nlogits = dense units=3\n"
                            "softmax_xent logits label\n";

static bool read_text(const char *keys, const char *layers, ModelFile *file, TrainOptions *options,
                      Error *error) {
    const char *text = pool_format(test_pool(), "[train]\nsteps = 100\n%s\n%s", keys, layers);
    return model_file_parse(test_pool(), "m.cfg", text, file, error) &&
           read_train_options(&file->train, options, error);
}

static bool read_options(const char *keys, ModelFile *file, TrainOptions *options, Error *error) {
    return read_text(keys, model, file, options, error);
}

typedef struct {
    const char *keys;
    OptimizerKind kind;
    double momentum, decay, l2, clip, logits_scale;
    bool frozen_middle;
} Rule;

static const Rule rules[] = {
    {"optimizer = sgd", OPTIMIZER_SGD, .logits_scale = 1},
    {"optimizer = sgd\nmomentum = 0.9\nweight_decay = 0.1\nl2 = 0.05\nclip = 0.5", OPTIMIZER_SGD,
     0.9, 0.1, 0.05, 0.5, 1, false},
    {"optimizer = sgd\nclip = 1000", OPTIMIZER_SGD, .clip = 1000, .logits_scale = 1},
    {"weight_decay = 0.1\nl2 = 0.05", OPTIMIZER_ADAM, .decay = 0.1, .l2 = 0.05, .logits_scale = 1},
    {"optimizer = adamw\nweight_decay = 0.5\nlr_scale = *:1 logits:3", OPTIMIZER_ADAMW,
     .decay = 0.5, .logits_scale = 3},
    {"optimizer = sgd\nl2 = 0.5\nclip = 0.5\nfreeze = middle\nlr_scale = logits:0.25",
     OPTIMIZER_SGD, .l2 = 0.5, .clip = 0.5, .logits_scale = 0.25, .frozen_middle = true},
};

typedef struct {
    const Tensor *tensor;
    float *weights, *gradients;
    double *first, *second;
} Shadow;

static bool is_trained(const Rule *rule, const Tensor *tensor) {
    return !strstr(tensor->name, "running") &&
           !(rule->frozen_middle && strstr(tensor->name, "middle"));
}

static double penalized_gradient(const Rule *rule, const Shadow *shadow, size_t i) {
    return shadow->gradients[i] + (shadow->tensor->rank > 1) * 2 * rule->l2 * shadow->weights[i];
}

static double clip_factor(const Rule *rule, const Shadow *shadows, int count) {
    double squares = 0;
    for (const Shadow *shadow = shadows; shadow < shadows + count; shadow++)
        for (size_t i = 0; i < shadow->tensor->size && is_trained(rule, shadow->tensor); i++)
            squares += pow(penalized_gradient(rule, shadow, i), 2);
    return rule->clip ? fmin(1, rule->clip / (sqrt(squares) + 1e-6)) : 1;
}

static double updated(const Rule *rule, Shadow *shadow, size_t i, double clip, int step) {
    double weight = shadow->weights[i];
    if (!is_trained(rule, shadow->tensor))
        return weight;
    double rate = 0.01 * (strstr(shadow->tensor->name, "logits") ? rule->logits_scale : 1);
    double gradient = penalized_gradient(rule, shadow, i) * clip;
    if (rule->kind == OPTIMIZER_ADAMW)
        weight *= 1 - rate * rule->decay;
    else
        gradient += rule->decay * weight;
    if (rule->kind == OPTIMIZER_SGD)
        return weight - rate * (shadow->first[i] = rule->momentum * shadow->first[i] + gradient);
    shadow->first[i] = 0.9 * shadow->first[i] + 0.1 * gradient;
    shadow->second[i] = 0.999 * shadow->second[i] + 0.001 * gradient * gradient;
    return weight - rate * shadow->first[i] / (1 - pow(0.9, step + 1)) /
                        (sqrt(shadow->second[i] / (1 - pow(0.999, step + 1))) + 1e-8);
}

static void check_update(const Rule *rule, const State *state, Shadow *shadows, int count,
                         int step) {
    Error error = {0};
    for (Shadow *shadow = shadows; shadow < shadows + count; shadow++)
        ck_assert(state_read(state, SECTION_GRADIENTS, shadow->tensor, shadow->gradients, &error));
    double clip = clip_factor(rule, shadows, count);
    ck_assert((clip < 1) == (rule->clip == 0.5));
    for (Shadow *shadow = shadows; shadow < shadows + count; shadow++) {
        const Tensor *tensor = shadow->tensor;
        float *after = POOL_NEW(test_pool(), float, tensor->size);
        ck_assert(state_read(state, SECTION_WEIGHTS, tensor, after, &error));
        double worst = 0;
        for (size_t i = 0; i < tensor->size && !tensor->statistic; i++)
            worst = fmax(worst, fabs(after[i] - updated(rule, shadow, i, clip, step)));
        ck_assert_msg(worst < 5e-7, "%s is off by %g at step %d", tensor->name, worst, step);
        shadow->weights = after;
    }
}

static Shadow *open_shadows(const Graph *graph, const State *state) {
    Pool *pool = test_pool();
    Shadow *shadows = POOL_NEW(pool, Shadow, graph->tensor_count);
    for (int i = 0; i < graph->tensor_count; i++) {
        size_t size = graph->tensors[i]->size;
        shadows[i] =
            (Shadow){graph->tensors[i], POOL_NEW(pool, float, size), POOL_NEW(pool, float, size),
                     POOL_NEW(pool, double, size), POOL_NEW(pool, double, size)};
        ck_assert(
            state_read(state, SECTION_WEIGHTS, graph->tensors[i], shadows[i].weights, &(Error){0}));
    }
    return shadows;
}

typedef struct {
    const char *keys, *layers;
    StateKind kind;
    int steps;
    const Rule *rule;    // to check each update against, or null
    int batch, factored; // how many weight gradients must be left to the optimizer
} Training;

static int count_factored(const Recording *recording) {
    int count = 0;
    for (const Launch *at = recording->launches; at < recording->launches + recording->launch_count;
         at++)
        count += at->kernel == &update_weights &&
                 ((const UpdateArguments *)at->arguments)->gradients.factors.samples > 0;
    return count;
}

// Returns the last step's digest.
static uint64_t train(Training training, Device *device) {
    Error error = {0};
    ModelFile file;
    TrainOptions options = {0};
    ck_assert(read_text(pool_format(test_pool(), "lr = 0.01\n%s", training.keys), training.layers,
                        &file, &options, &error));
    OpContext context = {.pool = test_pool(),
                         .batch = training.batch,
                         .bits = options.bits,
                         .classes = 3,
                         .training = true,
                         .error = &error};
    Graph *graph = graph_build(&file, (Shape){0, 1, 1, FEATURES}, (Shape){0, 1, 1, 1}, &context);
    ck_assert(graph && choose_trained_tensors(graph, &options.fine_tune, &file.train, &error));
    State state = state_plan(device, graph, training.kind, optimizer_moments(&options.optimizer));
    Step step = {.graph = graph, .state = &state, .optimizer = &options.optimizer};
    step_plan(&step, (ProgramOptions){.batch = training.batch, .bits = options.bits});
    ck_assert_int_eq(count_factored(&step.program.recording), training.factored);
    ck_assert(state_allocate(&state, graph, &error) && state_initialize(&state, graph, 1, &error) &&
              step_load(&step, &error));
    Shadow *shadows = training.rule ? open_shadows(graph, &state) : NULL;
    TestRandom random = {1};
    StepResult result = {0};
    for (int index = 0; index < training.steps; index++) {
        Feed feed = step_feed(&step);
        *feed.scalars = step_inputs_for(&options.optimizer, 1, index, STEPS);
        for (int i = 0; i < training.batch * FEATURES; i++)
            feed.inputs[i] = (float)draw_normal(&random);
        for (int i = 0; i < training.batch; i++)
            feed.labels[i] = (float)draw_int(&random, 0, 2);
        ck_assert(step_submit(&step, &error) && step_collect(&step, &result, &error));
        ck_assert_ptr_null(result.fault);
        if (shadows)
            check_update(training.rule, &state, shadows, graph->tensor_count, index);
    }
    step_close(&step);
    state_release(&state);
    device->close(device);
    return result.digest;
}

static uint64_t train_and_check(const Rule *rule, Device *device) {
    return train((Training){rule->keys, model, KEEP_ALL_GRADIENTS, STEPS, rule, BATCH, 0}, device);
}

// Two large tensors lie side by side, between small ones.
TEST(updating_large_tensors_early_changes_nothing) {
    static const char layers[] = "[model]\nfirst = dense units=1024\n"
                                 "a = dense units=1024 bias=no\nb = dense units=1024\n"
                                 "logits = dense units=3\nsoftmax_xent logits label\n";
    static const char *const keys[] = {
        "optimizer = adamw\nweight_decay = 0.1\nl2 = 0.01\nlr_scale = b:3",
        "optimizer = sgd\nfreeze = b"};
    for (int i = 0; i < COUNT_OF(keys); i++) {
        Training late = {keys[i], layers, KEEP_ALL_GRADIENTS, 2, NULL, 9, 0};
        Training early = late;
        early.kind = KEEP_SMALL_GRADIENTS;
        ck_assert_uint_eq(train(early, cpu_open(cpu_best_target())),
                          train(late, cpu_open(cpu_best_target())));
    }
}

// The widths are seldom whole vectors, and those of the last layer are less than one.
REPEATED_TEST(factored_gradients_change_nothing, 12) {
    static const char *const keys[] = {
        "bits = 14", "bits = 8\noptimizer = sgd\nmomentum = 0.9\nl2 = 0.01",
        "optimizer = adamw\nweight_decay = 0.1\nlr_scale = first:3\nfreeze = *.bias"};
    TestRandom random = {_i};
    int width = _i % 2 ? draw_int(&random, 469, 700) : draw_int(&random, 10923, 11000);
    const char *layers = pool_format(
        test_pool(),
        "[model]\nfirst = dense units=%d\nrelu\n%slogits = dense units=3\nsoftmax_xent logits "
        "label\n",
        width,
        _i % 2 ? pool_format(test_pool(), "dense units=%d\n", draw_int(&random, 70, 300)) : "");
    Training stored = {keys[_i % COUNT_OF(keys)], layers, KEEP_ALL_GRADIENTS, 3, NULL,
                       draw_int(&random, 1, 8),   0};
    uint64_t digest = train(stored, cpu_open(ON_PORTABLE));
    Training factored = stored;
    factored.kind = KEEP_SMALL_GRADIENTS;
    factored.factored = 2;
    for (Target target = ON_PORTABLE + 1; target < ON_CUDA; target++)
        if (cpu_supports(target))
            ck_assert_uint_eq(train(factored, cpu_open(target)), digest);
}

static float draw_any_size(TestRandom *random, int least_exponent) {
    float value = (float)draw_uniform(random, -1, 1);
    return ldexpf(value, draw_int(random, least_exponent, 0));
}

// The kernel leaves tiny moments out of its division and square root, which must not show.
TEST(tiny_moments_give_the_bits_of_the_plain_formula) {
    enum { ROWS = 64, SIZE = ROWS * STATE_WIDTH };
    TestRandom random = {1};
    for (int round = 0; round < 200; round++) {
        float weights[SIZE], first[SIZE], second[SIZE], expected[SIZE], zeros[SIZE] = {0};
        StepReport report = {0};
        StepInputs step = {.learning_rate = fabsf(draw_any_size(&random, -20)) * 100,
                           .first_correction = 0.1F,
                           .second_correction = round % 2 ? 1 : 1e-6F};
        float epsilon = 1e-30F + fabsf(draw_any_size(&random, -100));
        for (int i = 0; i < SIZE; i++) {
            weights[i] = draw_any_size(&random, -150);
            first[i] = draw_any_size(&random, -60) * 0x1p-90F;
            second[i] = fabsf(draw_any_size(&random, -60)) * 0x1p-90F;
            float denominator = fmaf(sqrtf(second[i]), 1 / sqrtf(step.second_correction), epsilon);
            float rate = step.learning_rate * (1 / step.first_correction);
            expected[i] = fmaf(-rate, first[i] / denominator, weights[i]);
        }
        UpdateArguments arguments = {.rule = {.kind = OPTIMIZER_ADAM, .epsilon = epsilon},
                                     .step = &step,
                                     .gradients = {.values = zeros, .rule = {.rate = 1}},
                                     .weights = weights,
                                     .moments = {first, second},
                                     .digest = report.digest,
                                     .fault = {&report.fault, 0}};
        Launch launch = {.arguments = &arguments, .grid = grid_of(1, ROWS, STATE_WIDTH)};
        update_weights.on[cpu_best_target()](&launch, NULL);
        for (int i = 0; i < SIZE; i++)
            if (weights[i] != expected[i])
                ck_abort_msg("round %d gave %a for %a", round, weights[i], expected[i]);
    }
}

REPEATED_TEST(updates_follow_their_definitions_on_every_target, COUNT_OF(rules)) {
    uint64_t digest = train_and_check(&rules[_i], cpu_open(ON_PORTABLE));
    for (Target target = ON_PORTABLE + 1; target < TARGET_COUNT; target++) {
        Device *device = target == ON_CUDA      ? open_gpu()
                         : cpu_supports(target) ? cpu_open(target)
                                                : NULL;
        if (device)
            ck_assert_uint_eq(train_and_check(&rules[_i], device), digest);
    }
}

static double factor_at(const char *keys, int64_t step, int64_t steps) {
    ModelFile file;
    TrainOptions options = {0};
    ck_assert(read_options(keys, &file, &options, &(Error){0}));
    return schedule_factor(&options.optimizer.schedule, step, steps);
}

REPEATED_TEST(schedules_follow_their_formulas, 40) {
    TestRandom random = {_i};
    int steps = draw_int(&random, 1, _i % 2 ? 20 : 1000000);
    int warmup = draw_int(&random, 0, steps / 2);
    int step = _i % 5 ? draw_int(&random, 0, steps - 1) : steps - 1;
    double t = (double)(step - warmup) / (steps - warmup);
    const struct {
        const char *keys;
        double factor;
    } schedules[] = {
        {"", 1},
        {"schedule = cosine", (1 + cos(M_PI * t)) / 2},
        {"schedule = poly", pow(1 - t, 0.9)},
        {"schedule = poly\npower = 2", (1 - t) * (1 - t)},
        {"schedule = step", pow(0.1, (step >= steps * 0.5) + (step >= steps * 0.75))},
        {"schedule = step\ngamma = 0.5\nmilestones = 3, 9", pow(0.5, (step >= 3) + (step >= 9))},
    };
    for (int i = 0; i < COUNT_OF(schedules); i++) {
        const char *keys = pool_format(test_pool(), "warmup = %d\n%s", warmup, schedules[i].keys);
        ck_assert_double_eq_tol(factor_at(keys, step, steps),
                                step < warmup ? (step + 1.0) / warmup : schedules[i].factor, 5e-7);
    }
}

static const char *const mistakes[][2] = {
    {"momentum = 0.9", "only sgd"},
    {"optimizer = sgd\nbeta1 = 0.5", "only adam"},
    {"power = 2", "only schedule = poly"},
    {"schedule = cosine\ngamma = 0.5", "only schedule = step"},
    {"schedule = step\nmilestones = 9 3", "ascending"},
    {"clip = -1", "clip"},
    {"lr_scale = 0.1", "layer1:0.1"},
    {"lr_scale = logits:-1", "0 or more"},
};

REPEATED_TEST(a_key_that_cannot_work_is_refused, COUNT_OF(mistakes)) {
    Error error = {0};
    ModelFile file;
    TrainOptions options;
    ck_assert(!read_options(mistakes[_i][0], &file, &options, &error));
    assert_contains(error.message, "m.cfg:");
    assert_contains(error.message, mistakes[_i][1]);
}
