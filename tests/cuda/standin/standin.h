// A GPU for machines without one: the CUDA runtime, cuBLAS and cuDNN carried out on the host, as
// unhelpfully as their manuals allow. A pass here says nothing about speed, and is no GPU result.
//
// - Device memory is unreadable except while enqueued work runs, and starts as garbage.
//   Host memory is unreadable through a kernel's arguments.
// - Work runs only when the host waits for it, with one stream racing ahead of the others. A
//   graph's first launch runs twice, in opposite orders of streams, blocks, warps and lanes, and
//   fails if the two leave different memory.
// - A warp runs until it cannot go on, and an asynchronous copy spoils its target at once but
//   delivers only when waited for, so a missing barrier or wait gives wrong results.
// - A call that a manual forbids fails, and the error's text gives the rule.
//
// Blocks run one after another and memory is always coherent, so a missing fence goes unseen.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    LIBRARY_WORKS,
    LIBRARY_ABSENT,
    LIBRARY_REFUSES,
    LIBRARY_ROUNDS, // passes its sums through a float
} LibraryState;

// What tests may set before they open the device, and read afterwards.
typedef struct {
    int driver_version, gpus, architecture, multiprocessors;
    size_t memory;
    LibraryState cublas, cudnn;
    int cublas_version;
    // Faults to plant, each the ordinal in every thread of a call that then does nothing, from 1.
    int skipped_barrier, skipped_copy_wait;
    bool ignore_stream_waits;

    long kernels_run, library_calls_run, host_waits;
} Standin;

extern Standin standin;
