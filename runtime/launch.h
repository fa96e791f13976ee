// A launch is one kernel call of a planned step. Everything in it is settled before the first step.
#pragma once

#include "runtime/integers.h"

#ifdef __cplusplus
#define C_LINKAGE extern "C"
#else
#define C_LINKAGE extern
#endif

// What a kernel is compiled for. Sources named *_kernels.c are compiled once for each, except
// that AVX-VNNI differs from AVX2 only in the products. A CPU takes the last that it supports.
typedef enum { ON_PORTABLE, ON_NEON, ON_AVX2, ON_AVXVNNI, ON_AVX512, ON_CUDA, TARGET_COUNT } Target;

// The main chain, and the work that nothing waits for soon: rounding weights, weight gradients.
typedef enum { STREAM_MAIN, STREAM_SIDE, STREAM_COUNT } Stream;

// Float sums and bounds are taken over slots of this many rows of one sample. It is part of the
// arithmetic: see docs/arithmetic.md.
enum { SLOT_ROWS = 128 };

// In a GPU's grid for a kernel that makes no use of slots: the device then picks their size.
enum { ANY_SLOT_ROWS = 1 << 20 };

// The index space of a tile kernel (ops/tile.h): samples x rows x channels.
typedef struct {
    int samples, rows, channels;
    int slot_rows;      // rows in a slot
    int group_channels; // no tile straddles a multiple of this
} Grid;

INLINE int grid_slots_per_sample(Grid grid) { return divide_up(grid.rows, grid.slot_rows); }

typedef struct Launch Launch;

// `queue` belongs to the device: null on the CPU, and a CudaQueue on a GPU.
typedef void KernelFunction(const Launch *launch, void *queue);

typedef struct {
    const char *name;
    KernelFunction *on[TARGET_COUNT]; // a CPU without its own entry takes the portable one
} Kernel;

struct Launch {
    const Kernel *kernel;
    void *arguments; // in host memory; the pointers inside are the device's
    Grid grid;
    Stream stream;
    int wait_event;   // an earlier launch's event to wait for first, or -1
    int record_event; // the event to record afterwards, or -1
    const char *layer;
    double operations; // multiplications and additions, for products
    size_t bytes;      // read and written, counting each buffer once
};
