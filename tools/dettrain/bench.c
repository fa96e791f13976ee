// dettrain bench
#include "runtime/clock.h"
#include "runtime/processes/job.h"
#include "runtime/processes/relay.h"
#include "runtime/threads.h"
#include "tools/dettrain/commands.h"
#include "tools/dettrain/experiment.h"
#include "tools/dettrain/traffic.h"

#include <stdlib.h>
#include <sys/resource.h>

enum {
    WARM_UP_STEPS = 2,
    FEWEST_TIMED_STEPS = 3,
    FEWEST_PROFILED_STEPS = 5,
    MOST_PROFILED_STEPS = 51
};

static const float default_seconds = 3;

typedef struct {
    double *seconds;
    int count;
    double exchanging; // the part of their total that went on exchanges
} Timings;

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_ms(Timings timings) {
    qsort(timings.seconds, timings.count, sizeof(double), ascending);
    return 500 * (timings.seconds[timings.count / 2] + timings.seconds[(timings.count - 1) / 2]);
}

// Times from one step's end to the next's, with the device kept as busy as it is in training.
static bool time_steps(Experiment *experiment, Step *step, double seconds, Timings *timings,
                       Error *error) {
    int64_t steps = experiment->train.steps ? experiment->train.steps : 1;
    double start = seconds_now();
    double previous = start;
    double exchanging_at_start = 0;
    for (int64_t submitted = 0, collected = 0;;) {
        bool enough = timings->count >= FEWEST_TIMED_STEPS && previous - start >= seconds;
        if (enough && step->pending == 0)
            return true;
        if (!enough && !step_is_full(step)) {
            if (!experiment_submit_step(experiment, step, submitted++ % steps, error))
                return false;
            continue;
        }
        StepResult result;
        if (!step_collect(step, &result, error))
            return false;
        if (result.fault)
            return fail(error, "%s is not finite, so the timing would mean nothing", result.fault);
        double now = seconds_now();
        if (++collected <= WARM_UP_STEPS) {
            start = now;
            exchanging_at_start = job_busy_seconds();
        } else {
            *POOL_PUSH(&experiment->pool, timings->seconds, timings->count) = now - previous;
            timings->exchanging = job_busy_seconds() - exchanging_at_start;
        }
        previous = now;
    }
}

// Runs the last step's launches again, one at a time. The weights are of no use afterwards.
static json_t *profile_launches(Experiment *experiment, const Recording *recording, int steps,
                                Error *error) {
    Device *device = experiment->device;
    steps = clamp_int(steps / 2, FEWEST_PROFILED_STEPS, MOST_PROFILED_STEPS);
    double *seconds = POOL_NEW(&experiment->pool, double, (size_t)recording->launch_count *steps);
    int *tasks = POOL_NEW(&experiment->pool, int, recording->launch_count);
    const char *zeros = POOL_NEW(&experiment->pool, char, recording->cleared_bytes);
    for (int step = 0; step < steps; step++) {
        if (!device->upload(device, recording->cleared, zeros, recording->cleared_bytes, error))
            return NULL;
        for (int i = 0; i < recording->launch_count; i++) {
            seconds[i * steps + step] = device->time_launch(device, &recording->launches[i], error);
            tasks[i] = threads_most_tasks();
            if (seconds[i * steps + step] < 0)
                return NULL;
        }
    }
    json_t *profile = json_array();
    for (int i = 0; i < recording->launch_count; i++) {
        const Launch *launch = &recording->launches[i];
        double ms = median_ms((Timings){seconds + (size_t)i * steps, steps, 0});
        if (!is_exchange(launch))
            json_array_append_new(profile,
                                  json_pack("{s:s, s:s, s:f, s:f, s:I, s:i}", "layer",
                                            launch->layer, "kernel", launch->kernel->name, "ms", ms,
                                            "operations", launch->operations, "bytes",
                                            (json_int_t)launch->bytes, "tasks", tasks[i]));
    }
    return profile;
}

static double number_at(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

// Sums the launches that share a value of `key`.
static void print_profile(const json_t *profile, const char *key) {
    static const char *const columns[] = {"ms", "operations", "bytes"};
    json_t *totals = json_object();
    for (size_t i = 0; i < json_array_size(profile); i++) {
        const json_t *launch = json_array_get(profile, i);
        const char *name = json_string_value(json_object_get(launch, key));
        json_t *total = json_object();
        for (int j = 0; j < COUNT_OF(columns); j++)
            json_object_set_new(total, columns[j],
                                json_real(number_at(json_object_get(totals, name), columns[j]) +
                                          number_at(launch, columns[j])));
        json_object_set_new(totals, name, total);
    }
    printf("\n%-32s %9s %9s %9s\n", key, "ms", "GFLOP/s", "GB/s");
    const char *name = NULL;
    json_t *total = NULL;
    json_object_foreach(totals, name, total) {
        double ms = number_at(total, "ms");
        printf("%-32s %9.3f %9.0f %9.1f\n", name, ms, number_at(total, "operations") / ms * 1e-6,
               number_at(total, "bytes") / ms * 1e-6);
    }
    json_decref(totals);
}

static void print_text(const json_t *results) {
    printf("device       %s\n", json_string_value(json_object_get(results, "device")));
    printf("step         %.3f ms, the median of %.0f\n", number_at(results, "ms_per_step"),
           number_at(results, "steps"));
    printf("throughput   %.0f samples/s\n", number_at(results, "samples_per_second"));
    printf("first step   starts after %.3f s\n", number_at(results, "first_step_seconds"));
    printf("peak memory  %.0f MiB\n", number_at(results, "peak_memory_bytes") / (1 << 20));
    const json_t *traffic = json_object_get(results, "exchanges");
    print_traffic(traffic, (int)strlen("peak memory  "));
    if (traffic)
        printf("exchanging   %.3f ms of a step, on average\n", number_at(traffic, "ms_per_step"));
    const json_t *profile = json_object_get(results, "profile");
    if (profile) {
        print_profile(profile, "layer");
        print_profile(profile, "kernel");
    }
}

static bool measure(Experiment *experiment, Step *step, const Arguments *arguments, Error *error) {
    double launched = seconds_now();
    if (!experiment_from_model_file(experiment, arguments, error))
        return false;
    experiment_plan_training(experiment, step);
    if (!experiment_start_training(experiment, step, error))
        return false;
    double startup = seconds_now() - launched;
    Timings timings = {0};
    double seconds = has_option(arguments, OPTION_SECONDS) ? arguments->seconds : default_seconds;
    if (!time_steps(experiment, step, seconds, &timings, error))
        return false;
    json_t *profile = NULL;
    if (has_option(arguments, OPTION_PROFILE) &&
        !(profile = profile_launches(experiment, &step->program.recording, timings.count, error)))
        return false;

    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    double ms = median_ms(timings);
    json_t *traffic = traffic_json(&step->program.recording, experiment->processes);
    if (traffic)
        json_object_set_new(traffic, "ms_per_step",
                            json_real(1000 * timings.exchanging / timings.count));
    json_t *results = json_pack(
        "{s:s, s:i, s:i, s:f, s:f, s:f, s:I, s:I, s:o*, s:o*}", "device", experiment->device->name,
        "batch", experiment->train.batch, "steps", timings.count, "ms_per_step", ms,
        "samples_per_second", experiment->train.batch * 1000.0 / ms, "first_step_seconds", startup,
        "peak_memory_bytes", (json_int_t)usage.ru_maxrss * 1024, "device_memory_bytes",
        (json_int_t)state_bytes(&experiment->state) + (json_int_t)program_bytes(&step->program) +
            (json_int_t)experiment->resident.bytes,
        "exchanges", traffic, "profile", profile);
    if (has_option(arguments, OPTION_JSON))
        json_print(json_incref(results));
    else
        print_text(results);
    json_decref(results);
    return true;
}

bool command_bench(const Arguments *arguments, Error *error) {
    Experiment experiment = {0};
    Step step = {0};
    bool measured = measure(&experiment, &step, arguments, error);
    step_close(&step);
    experiment_close(&experiment);
    return measured;
}
