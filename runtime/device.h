// Where steps run: the CPU or one GPU. CUDA's types and headers stay behind this table.
#pragma once

#include "runtime/error.h"
#include "runtime/launch.h"

// A step as a device replays it. The feed is copied in before the launches, and the report out
// after them; `cleared` is zeroed before them. All three are device memory.
typedef struct {
    const Launch *launches;
    int launch_count, event_count;
    void *feed, *report, *cleared;
    size_t feed_bytes, report_bytes, cleared_bytes;
} Recording;

typedef struct Device Device;
typedef struct Replay Replay;

struct Device {
    Target target;
    int streams;     // how many the planner may use
    int depth;       // how many steps may be submitted and not yet collected
    char name[320];  // for people
    size_t capacity; // bytes of memory that a model may take

    void (*close)(Device *device);

    // Aligned to 256 bytes, with unspecified contents. Null if there is no room.
    void *(*allocate)(Device *device, size_t bytes);
    void (*release)(Device *device, void *memory, size_t bytes);

    // Each waits for all submitted steps.
    bool (*upload)(Device *device, void *to, const void *from, size_t bytes, Error *error);
    bool (*download)(Device *device, void *to, const void *from, size_t bytes, Error *error);

    // The recording must outlive its replay. Null on failure.
    Replay *(*replay_open)(Device *device, const Recording *recording, Error *error);
    void (*replay_close)(Replay *replay);

    // Host memory to fill with the next step's feed.
    void *(*replay_feed)(Replay *replay);
    bool (*replay_submit)(Replay *replay, Error *error);

    // Waits for the oldest uncollected step. Its report is valid until the next submit.
    const void *(*replay_collect)(Replay *replay, Error *error);

    // Runs one launch alone and returns its seconds, or a negative number on failure.
    double (*time_launch)(Device *device, const Launch *launch, Error *error);
};

// As --isa spells it, or "cuda".
const char *target_name(Target target);

bool cpu_supports(Target target);
Target cpu_best_target(void);
Device *cpu_open(Target target);

// 0 if the build has no CUDA.
C_LINKAGE int cuda_gpu_count(void);

// Null, with the reason, if the build has no CUDA or the machine no usable GPU of that index.
C_LINKAGE Device *cuda_open(int index, Error *error);
