// Taking over a folder that holds a run already.
#pragma once

#include "tools/dettrain/run/folder.h"
#include "tools/dettrain/run/record.h"

typedef struct {
    int64_t step;
    const char *checkpoint; // null if there is none yet
} Position;

// Refuses if the folder's run is not the one that `metadata` describes. Otherwise loads its latest
// checkpoint, if it has one, into the experiment's state.
bool resume_run(RunFolder *folder, const Record *record, Experiment *experiment, json_t *metadata,
                Position *position, Error *error);
