// dettrain selftest
#include "tools/dettrain/commands.h"
#include "tools/dettrain/compare.h"
#include "tools/dettrain/experiment.h"
#include "tools/dettrain/selftest_runs.h"

static const char *const published[] = {
#include "tools/dettrain/selftest_hashes.inc"
};

// Other ways to plan a step, which must give the same bytes. Only the selftest can ask for them.
typedef struct {
    const char *name;
    bool without_fusion, without_reuse, poisoned;
} Variant;

static const Variant usual = {.name = ""};
static const Variant variants[] = {
    {", without fusion", .without_fusion = true},
    {", with a poisoned arena", .poisoned = true},
    {", with a poisoned arena and no reuse", .without_reuse = true, .poisoned = true},
};

typedef struct {
    Step step;
    void *poison; // as large as the arena, or null
} Training;

// The arena holds nothing between steps, so no step may notice this.
static bool poison_arena(const Training *training, Error *error) {
    const Program *program = &training->step.program;
    return !training->poison ||
           program->device->upload(program->device, program->builder.bases[REGION_ARENA],
                                   training->poison, program->plan.region_bytes[REGION_ARENA],
                                   error);
}

static bool after_step(void *training, int64_t step, uint64_t digest, float loss, Error *error) {
    (void)step, (void)digest, (void)loss;
    return poison_arena(training, error);
}

static void plan_variant(Experiment *experiment, Variant variant, Training *training) {
    Step *step = &training->step;
    experiment_plan_training(experiment, step);
    ProgramOptions options = step->program.options;
    options.without_fusion = variant.without_fusion;
    options.without_reuse = variant.without_reuse;
    step_close(step);
    step_plan(step, options);
    // All ones is a NaN as a float, and is not zero as an integer of any width.
    size_t bytes = step->program.plan.region_bytes[REGION_ARENA];
    if (variant.poisoned)
        training->poison = memset(pool_allocate(&experiment->pool, bytes, 1), 0xFF, bytes);
}

typedef struct {
    Sha256 digest;
    char device[sizeof((Device){0}).name];
} Result;

static bool train_run(int index, const Arguments *arguments, Variant variant, Result *result,
                      Error *error) {
    Experiment experiment = {0};
    Training training = {0};
    TensorFile checkpoint = {0};
    int64_t done = 0;
    bool trained = model_file_parse(&experiment.pool, selftest_runs[index].name,
                                    selftest_runs[index].text, &experiment.file, error) &&
                   experiment_from_parsed_file(&experiment, arguments, error);
    if (trained)
        plan_variant(&experiment, variant, &training);
    trained = trained && experiment_start_training(&experiment, &training.step, error) &&
              poison_arena(&training, error) &&
              experiment_train(&experiment, &training.step, &done, experiment.train.steps,
                               after_step, &training, error) &&
              experiment_snapshot(&experiment, done, &checkpoint, error);
    if (trained) {
        result->digest = sha256_of(checkpoint.file.bytes, checkpoint.file.size);
        memcpy(result->device, experiment.device->name, sizeof result->device);
    } else if (experiment.device) {
        error_append(error, " (in '%s' on %s%s)", selftest_runs[index].name,
                     experiment.device->name, variant.name);
    }
    tensor_file_close(&checkpoint);
    step_close(&training.step);
    experiment_close(&experiment);
    return trained;
}

static bool print_table(const Arguments *arguments, Error *error) {
    puts("// Made by: ./dettrain selftest --table > tools/dettrain/selftest_hashes.inc");
    Result result;
    for (int i = 0; i < COUNT_OF(selftest_runs); i++) {
        if (!train_run(i, arguments, usual, &result, error))
            return false;
        printf("\"%s\", // %s\n", result.digest.hex, selftest_runs[i].name);
    }
    return true;
}

static bool check_runs(const Arguments *arguments, Variant variant, bool *same, Error *error) {
    Result result;
    int right = 0;
    for (int i = 0; i < COUNT_OF(selftest_runs); i++) {
        if (!train_run(i, arguments, variant, &result, error))
            return false;
        if (i < COUNT_OF(published) && strcmp(result.digest.hex, published[i]) == 0)
            right++;
        else
            printf("DIFFERENT  %s gives %.16s on %s%s\n", selftest_runs[i].name, result.digest.hex,
                   result.device, variant.name);
    }
    if (right == COUNT_OF(selftest_runs))
        printf("ok         %d runs on %s%s\n", right, result.device, variant.name);
    *same &= right == COUNT_OF(selftest_runs);
    return true;
}

static bool check_cpu(Arguments arguments, bool *same, Error *error) {
    arguments.device = DEVICE_CPU;
    if (has_option(&arguments, OPTION_ISA))
        return check_runs(&arguments, usual, same, error);
    for (arguments.isa = 0; arguments.isa < TARGET_COUNT; arguments.isa++)
        if (cpu_supports(arguments.isa) && !check_runs(&arguments, usual, same, error))
            return false;
    arguments.isa = cpu_best_target();
    for (int i = 0; i < COUNT_OF(variants); i++)
        if (!check_runs(&arguments, variants[i], same, error))
            return false;
    return true;
}

static bool has_gpu(void) {
    Device *gpu = cuda_open(0, &(Error){0});
    if (gpu)
        gpu->close(gpu);
    return gpu != NULL;
}

// Unless the options choose one, it tries every instruction set and the GPU.
bool command_selftest(const Arguments *given, Error *error) {
    Arguments arguments = *given;
    bool same = true;
    arguments.given |= OPTION_QUIET;
    if (has_option(given, OPTION_TABLE))
        return print_table(&arguments, error);
    if (given->device != DEVICE_CUDA && !check_cpu(arguments, &same, error))
        return false;
    arguments.device = DEVICE_CUDA;
    if ((given->device == DEVICE_CUDA ||
         (given->device == DEVICE_AUTO && !has_option(given, OPTION_ISA) && has_gpu())) &&
        !check_runs(&arguments, usual, &same, error))
        return false;
    puts(same ? "passed: this build gives the published bytes on this machine"
              : "FAILED: this build does not give the published bytes on this machine");
    return same || fail_silently(error);
}
