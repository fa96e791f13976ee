// The CPU as a device: launches run in order, each on all threads.
#include "runtime/clock.h"
#include "runtime/device.h"
#include "runtime/memory.h"
#include "runtime/threads.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef BUILDS_avxvnni
#include <cpuid.h>
#endif

enum { HUGE_PAGE = 2 << 20, ALIGNMENT = 256 };

struct Replay {
    const Recording *recording;
    Target target;
};

const char *target_name(Target target) {
    return (const char *[]){"portable", "neon", "avx2", "avxvnni", "avx512", "cuda"}[target];
}

bool cpu_supports(Target target) {
#ifdef BUILDS_avx2
    if (target == ON_AVX2)
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (target == ON_AVX512)
        return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
#endif
#ifdef BUILDS_avxvnni
    unsigned features[4] = {0};
    __get_cpuid_count(7, 1, &features[0], &features[1], &features[2], &features[3]);
    if (target == ON_AVXVNNI)
        return cpu_supports(ON_AVX2) && (features[0] & bit_AVXVNNI);
#endif
#ifdef BUILDS_neon
    if (target == ON_NEON)
        return true;
#endif
    return target == ON_PORTABLE;
}

Target cpu_best_target(void) {
    int target = TARGET_COUNT - 1;
    while (!cpu_supports(target))
        target--;
    return target;
}

static void cpu_close(Device *device) { free(device); }

static void *cpu_allocate(Device *device, size_t bytes) {
    (void)device;
    size_t alignment = bytes >= HUGE_PAGE ? HUGE_PAGE : ALIGNMENT;
    size_t size = round_up_size(max_size(bytes, 1), alignment);
    void *memory = aligned_alloc(alignment, size);
    if (memory && alignment == HUGE_PAGE)
        madvise(memory, size, MADV_HUGEPAGE);
    return memory;
}

static void cpu_release(Device *device, void *memory, size_t bytes) {
    (void)device, (void)bytes;
    free(memory);
}

static bool cpu_copy(Device *device, void *to, const void *from, size_t bytes, Error *error) {
    (void)device, (void)error;
    memcpy(to, from, bytes);
    return true;
}

static void run_launch(Target target, const Launch *launch) {
    KernelFunction *const *on = launch->kernel->on;
    (on[target] ? on[target] : on[ON_PORTABLE])(launch, NULL);
}

static Replay *cpu_replay_open(Device *device, const Recording *recording, Error *error) {
    (void)error;
    Replay *replay = allocate(1, sizeof *replay);
    *replay = (Replay){recording, device->target};
    return replay;
}

static void cpu_replay_close(Replay *replay) { free(replay); }

static void *cpu_replay_feed(Replay *replay) { return replay->recording->feed; }

static bool cpu_replay_submit(Replay *replay, Error *error) {
    (void)error;
    const Recording *recording = replay->recording;
    memset(recording->cleared, 0, recording->cleared_bytes);
    for (int i = 0; i < recording->launch_count; i++)
        run_launch(replay->target, &recording->launches[i]);
    return true;
}

static const void *cpu_replay_collect(Replay *replay, Error *error) {
    (void)error;
    return replay->recording->report;
}

static double cpu_time_launch(Device *device, const Launch *launch, Error *error) {
    (void)error;
    double start = seconds_now();
    run_launch(device->target, launch);
    return seconds_now() - start;
}

Device *cpu_open(Target target) {
    Device *device = allocate(1, sizeof *device);
    *device = (Device){
        .target = target,
        .streams = 1,
        .depth = 1,
        .capacity = (size_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
        .close = cpu_close,
        .allocate = cpu_allocate,
        .release = cpu_release,
        .upload = cpu_copy,
        .download = cpu_copy,
        .replay_open = cpu_replay_open,
        .replay_close = cpu_replay_close,
        .replay_feed = cpu_replay_feed,
        .replay_submit = cpu_replay_submit,
        .replay_collect = cpu_replay_collect,
        .time_launch = cpu_time_launch,
    };
    int threads = threads_in_use();
    snprintf(device->name, sizeof device->name, "cpu (%s, %d thread%s)", target_name(target),
             threads, threads == 1 ? "" : "s");
    return device;
}
