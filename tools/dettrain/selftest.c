// dettrain selftest
#include "tools/dettrain/commands.h"
#include "tools/dettrain/compare.h"
#include "tools/dettrain/experiment.h"

// Between them they use each generator, optimizer and width of product, at odd sizes.
static const struct {
    const char *name, *text;
} models[] = {
    {"unet", "[data]\ngenerate=cells\nsize=28x36\nsamples=8\nval_samples=0\ncrop=20x28\nflip=hv\n"
             "rotate=10\nnormalize=standard\n"
             "[train]\nbatch=3\nsteps=8\noptimizer=adamw\nlr=0.01\nweight_decay=0.1\n"
             "schedule=cosine\n"
             "[model]\nconv filters=9 size=3 bias=no\nbatchnorm\nskip=relu\nmaxpool size=2\n"
             "conv filters=34 size=3\nbatchnorm\nrelu\nup=deconv filters=8 size=2\n"
             "concat skip up\nlogits=conv filters=2 size=1\nsoftmax_xent logits label\n"},
    {"resnet", "[data]\ngenerate=shapes\nsize=15\nsamples=24\nval_samples=0\n"
               "[train]\nbatch=5\nsteps=8\noptimizer=sgd\nlr=0.05\nmomentum=0.9\nclip=1\nbits=8\n"
               "[model]\nstem=conv filters=18 size=3 stride=2\nrelu\n"
               "branch=conv filters=18 size=3 dilation=2\nadd stem branch\navgpool size=2\n"
               "upsample scale=2 mode=bilinear\nglobalpool\nlogits=dense units=10\n"
               "softmax_xent logits label\n"},
    {"signals", "[data]\ngenerate=signals\nsize=50\nsamples=24\nval_samples=0\n"
                "[train]\nbatch=7\nsteps=8\noptimizer=adam\nschedule=poly\nwarmup=2\nbits=21\n"
                "[model]\nconv filters=6 size=5\nrelu\nflatten\ndropout rate=0.25\n"
                "dense units=33\nrelu\nlogits=dense units=10\nsoftmax_xent logits label\n"},
};

static const char *const published[] = {
#include "tools/dettrain/selftest_hashes.inc"
};

static bool ignore_step(void *context, int64_t step, uint64_t digest, float loss, Error *error) {
    (void)context, (void)step, (void)digest, (void)loss, (void)error;
    return true;
}

static bool check_model(int index, const Arguments *arguments, bool *same, Error *error) {
    Experiment experiment = {0};
    Step step = {0};
    TensorFile result = {0};
    int64_t done = 0;
    bool trained = model_file_parse(&experiment.pool, models[index].name, models[index].text,
                                    &experiment.file, error) &&
                   experiment_from_parsed_file(&experiment, arguments, error);
    if (trained)
        experiment_plan_training(&experiment, &step);
    trained = trained && experiment_start_training(&experiment, &step, error) &&
              experiment_train(&experiment, &step, &done, experiment.train.steps, ignore_step, NULL,
                               error) &&
              experiment_snapshot(&experiment, done, &result, error);
    if (trained) {
        Sha256 digest = sha256_of(result.file.bytes, result.file.size);
        bool right = index < COUNT_OF(published) && strcmp(digest.hex, published[index]) == 0;
        *same &= right;
        if (has_option(arguments, OPTION_TABLE))
            printf("\"%s\", // %s\n", digest.hex, models[index].name);
        else
            printf("%-9s %-8s %.16s  %s\n", right ? "ok" : "DIFFERENT", models[index].name,
                   digest.hex, experiment.device->name);
    }
    tensor_file_close(&result);
    step_close(&step);
    experiment_close(&experiment);
    return trained;
}

static bool check_models(const Arguments *arguments, bool *same, Error *error) {
    for (int i = 0; i < COUNT_OF(models); i++)
        if (!check_model(i, arguments, same, error))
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
    if (has_option(given, OPTION_TABLE)) {
        puts("// Made by: ./dettrain selftest --table > tools/dettrain/selftest_hashes.inc");
        return check_models(&arguments, &same, error);
    }
    arguments.device = DEVICE_CPU;
    for (Target isa = 0; isa < TARGET_COUNT && given->device != DEVICE_CUDA; isa++) {
        arguments.isa = isa;
        if (cpu_supports(isa) && (!has_option(given, OPTION_ISA) || isa == given->isa) &&
            !check_models(&arguments, &same, error))
            return false;
    }
    arguments.device = DEVICE_CUDA;
    if ((given->device == DEVICE_CUDA ||
         (given->device == DEVICE_AUTO && !has_option(given, OPTION_ISA) && has_gpu())) &&
        !check_models(&arguments, &same, error))
        return false;
    puts(same ? "passed: this build gives the published bytes on this machine"
              : "FAILED: this build does not give the published bytes on this machine");
    return same || fail_silently(error);
}
