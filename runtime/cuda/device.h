// The GPU behind the Device table, for the parts of the CUDA back end.
#pragma once

#include "runtime/cuda/queue.h"
#include "runtime/device.h"
#include "runtime/memory.h"

struct CudaDevice {
    Device base;
    char model[256];
    int architecture; // 90 for compute capability 9.0
    int driver_version;
    bool has_sm_80_code; // false for an older GPU, or a build for older ones only
    CudaQueue queues[STREAM_COUNT];
    cudaEvent_t started, stopped; // for timing
    struct Cublas *cublas;        // these two are loaded when first asked for
    struct Cudnn *cudnn;
    Pool pool;
    struct Choices *choices; // of engines; in the pool
};

// Puts a launch on one of the device's streams, without its events.
C_LINKAGE bool cuda_enqueue(CudaDevice *device, Stream stream, const Launch *launch, Error *error);

C_LINKAGE Replay *cuda_replay_open(Device *device, const Recording *recording, Error *error);
C_LINKAGE void cuda_replay_close(Replay *replay);
C_LINKAGE void *cuda_replay_feed(Replay *replay);
C_LINKAGE bool cuda_replay_submit(Replay *replay, Error *error);
C_LINKAGE const void *cuda_replay_collect(Replay *replay, Error *error);

// How many steps may be in flight: one runs while the host prepares and uploads the next.
enum { CUDA_DEPTH = 2 };
