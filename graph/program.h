// A program is a list of launches with all its memory planned, which a device replays.
#pragma once

#include "graph/arena.h"
#include "graph/state.h"

typedef struct {
    int batch, bits;
    uint64_t seed;
    bool training;
    EnginePolicy engines;
    Processes processes; // that share the batch; at most one for each sample
    bool spans_machines;
    // For tests, which show that neither changes a result.
    bool without_fusion, without_reuse;
} ProgramOptions;

// Makes the same calls each time it is run (ops/builder.h). Returns the first launch of the
// backward pass, or the number of launches if there is none.
typedef int BuildProgram(Builder *builder, void *context);

typedef struct Program {
    Pool pool;
    Device *device;
    ProgramOptions options;
    BuildProgram *build;
    void *context;
    const Buffer *placed;
    MemoryPlan plan;
    Builder builder; // its launches have real pointers once the program is loaded
    Recording recording;
    // May be set before loading: a program that stays idle for this one's life. Its arena, which
    // holds nothing between steps, is used if it is large enough.
    const struct Program *lender;
    char *memory;
    Replay *replay;
} Program;

// Plans without touching the device's memory. The program must then stay where it is.
void program_plan(Program *program, Device *device, ProgramOptions options, BuildProgram *build,
                  void *context);
size_t program_bytes(const Program *program);

bool program_load(Program *program, const State *state, Error *error);
void program_close(Program *program);

// Where a buffer of the feed or the report lies in the host's copy of that region.
static inline size_t program_offset(const Program *program, Ref ref) {
    return program->placed[ref.buffer].offset + ref.offset;
}
