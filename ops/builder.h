// Ops describe their work to a Builder: the buffers that they need, and launches that use them.
//
// A step is built twice. The first pass only learns sizes and uses, and every pointer in it is
// null. The planner then places the buffers, and the second pass makes the same calls and gets
// real pointers. So ops must not branch on a pointer, only on a Ref.
#pragma once

#include "ops/step.h"
#include "runtime/device.h"
#include "runtime/memory.h"
#include "runtime/processes/share.h"

typedef enum {
    REGION_ARENA,   // reused within a step
    REGION_STATE,   // weights, optimizer moments and gradients; outlives the step
    REGION_FEED,    // filled by the host before the step
    REGION_CLEARED, // zero when the step starts
    REGION_REPORT,  // read by the host after the step
    REGION_COUNT
} Region;

typedef struct {
    Region region;
    size_t bytes, offset;
    int overwrites; // a buffer of its size that its first launch reads and may replace, or 0
} Buffer;

// A place in a buffer. Buffers count from 1, so a zeroed Ref means none.
typedef struct {
    int buffer;
    size_t offset;
} Ref;

typedef struct {
    int launch, buffer;
    bool writes;
} Access;

// How a GPU's engines are picked. The likeliest takes the least memory.
typedef enum {
    ENGINES_FASTEST,
    ENGINES_LIKELIEST,
    ENGINES_UNCHECKED, // the likeliest, without running anything: for sizes only
} EnginePolicy;

typedef struct {
    Pool *pool;
    Device *device; // for its kind and limits only
    int batch, bits;
    uint64_t seed;
    bool training, fusion;
    EnginePolicy engines;
    Ref step_inputs, step_report;

    // Where processes share a batch (ops/exchanges.h), `batch` counts this one's samples.
    Processes processes;
    int first_sample, samples_elsewhere, exchange_count;
    bool spans_machines;
    struct GradientQueue *gradient_queue; // of those under way; null before the first

    // These mark the launches that follow.
    const char *layer;
    uint32_t position; // for faults
    Stream stream;

    Buffer *buffers;
    Launch *launches;
    Access *accesses;
    int buffer_count, launch_count, access_count;
    size_t pending_bytes;
    size_t table_bytes; // about what the second pass will take from the pool for large tables

    // Set after a launch that can also take the slot moments of the tensor that it writes: that
    // tensor's buffer, and the place among the launch's arguments that asks for them.
    int summarized_buffer;
    struct SlotMoments *offered_moments;

    // Whether the optimizer can take a weight gradient as its operands, and the one that waits.
    bool takes_factors;
    const struct FactoredGradient *factored;

    // Null in the first pass.
    const Buffer *placed;
    char *bases[REGION_COUNT];
} Builder;

Ref new_buffer(Builder *builder, Region region, size_t bytes);

static inline Ref new_floats(Builder *builder, size_t count) {
    return new_buffer(builder, REGION_ARENA, count * sizeof(float));
}

static inline Ref skip_floats(Ref ref, size_t count) {
    return (Ref){ref.buffer, ref.buffer ? ref.offset + count * sizeof(float) : 0};
}

// The address of `ref`, or null for none. Each call declares a use by the next launch.
const void *reads(Builder *builder, Ref ref);
void *writes(Builder *builder, Ref ref);

// The address alone, for uses that need no ordering.
void *address_of(const Builder *builder, Ref ref);

Fault fault_here(const Builder *builder);

static inline Grid grid_of(int samples, int rows, int channels) {
    return (Grid){samples, rows, channels, SLOT_ROWS, channels};
}

// Copies the arguments. The result is valid until the next launch is added.
Launch *emit(Builder *builder, const Kernel *kernel, Grid grid, const void *arguments, size_t size);

// Uses declared between these two calls are the last launch's.
void reopen_launch(Builder *builder);
Launch *close_launch(Builder *builder);

#define EMIT(builder, kernel, grid, Arguments, ...)                                                \
    emit(builder, &(kernel), grid, &(Arguments){__VA_ARGS__}, sizeof(Arguments))
