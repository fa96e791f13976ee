// Commands under mpirun or srun. Without a launcher, or with --alone, none of this does anything.
#pragma once

#include "tools/dettrain/arguments.h"

typedef enum {
    ON_FIRST_PROCESS, // the others have nothing to do
    PLANS_FOR_ALL,    // likewise, but it describes a step that they all share
    ON_ALL_PROCESSES,
} Sharing;

typedef bool CommandFunction(const Arguments *arguments, Error *error);

// Settles this process's part, threads and GPU, and plays that part. Call job_leave afterwards.
bool run_launched(const char *name, CommandFunction *run, Sharing sharing, Arguments *arguments,
                  Error *error);
