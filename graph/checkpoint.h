// Checkpoints: safetensors files that hold only what determines a run. See docs/checkpoints.md.
//
// Invariants:
// 1. The bytes depend on the state and the metadata alone: keys are in a fixed order.
// 2. A file under a checkpoint's name is whole: it is written under another name and renamed.
// 3. Its checksum covers every byte but its own digits.
#pragma once

#include "graph/state.h"
#include "ops/optimizer/optimizer.h"
#include "runtime/safetensors.h"
#include "runtime/sha256.h"

// `metadata` is an object of strings; the versions, the step and the checksum are added to it.
bool checkpoint_save(const char *path, const Graph *graph, const State *state,
                     const Optimizer *optimizer, int64_t step, json_t *metadata, Error *error);

typedef struct {
    const Graph *graph;
    const State *state;
    const Optimizer *optimizer;
    int64_t step;
    json_t *metadata;
} Snapshot;

// The same bytes into an empty stream that can seek. `name` is for messages.
bool checkpoint_write(FILE *stream, const char *name, const Snapshot *snapshot, Error *error);

typedef struct {
    TensorFile file;
    int64_t step;
} Checkpoint;

// Whether dettrain wrote it. It goes by two keys, so that damage to one does not hide the checksum.
bool is_checkpoint(const TensorFile *file);

// Checks the versions and the checksum. Close it even on failure.
bool checkpoint_open(Checkpoint *checkpoint, const char *path, Error *error);

// Its two halves. The first reads only the header.
bool checkpoint_open_unchecked(Checkpoint *checkpoint, const char *path, Error *error);
bool checkpoint_check(const Checkpoint *checkpoint, Error *error);
bool checkpoint_is_intact(const TensorFile *checkpoint);

static inline void checkpoint_close(Checkpoint *checkpoint) {
    tensor_file_close(&checkpoint->file);
}

// Loads the weights, and the optimizer's moments unless `optimizer` is null. With no `state`, it
// only checks that the file has them.
bool checkpoint_restore(const Checkpoint *checkpoint, const Graph *graph, State *state,
                        const Optimizer *optimizer, Error *error);
