// The folder that a run writes, and the checkpoints in it.
//
// Invariants:
// 1. A folder belongs to the run that created its trace.txt, and no other run's file is replaced.
// 2. Only the process that holds the lock on trace.txt writes there. The system drops the lock
//    when that process ends, however it ends.
#pragma once

#include "runtime/files.h"

#define FINAL_CHECKPOINT "final.safetensors"
#define BEST_CHECKPOINT "best.safetensors"

typedef struct {
    Pool pool;
    const char *path;
    FILE *trace; // locked
    bool used;   // it held a run already
} RunFolder;

// Claims `out`, or else the next free runs/MODEL-N. To resume, the default is the folder that the
// model file is in if that is a run's, or else the last runs/MODEL-N. Close it even on failure.
bool run_folder_open(RunFolder *folder, const char *out, const char *model_path, bool resume,
                     Error *error);
void run_folder_close(RunFolder *folder);

const char *step_checkpoint_name(Pool *pool, int64_t step);

typedef struct {
    const char *path;
    int64_t step;  // for final and best, INT64_MAX if the header is unreadable
    bool numbered; // step-N, not final or best
} SavedStep;

// By ascending step, with final last among equals.
SavedStep *list_checkpoints(Pool *pool, const char *folder, int *count, Error *error);

// `path` itself, or the latest checkpoint if it is a folder. Null if there is none.
const char *checkpoint_of(Pool *pool, const char *path, Error *error);

// Removes all but the newest `keep` numbered checkpoints up to `step`; 0 keeps all.
void prune_checkpoints(const char *folder, int64_t step, int keep);
