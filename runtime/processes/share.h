// How a batch, or the rows of a table, are dealt out among the processes of a job.
#pragma once

#include "runtime/integers.h"

// A zeroed one stands for a process on its own.
typedef struct {
    int count, rank;
} Processes;

typedef struct {
    int first, count;
} Share;

// Shares follow one another in the order of the ranks, and differ in size by at most one.
INLINE Share share_of(int total, Processes processes) {
    int64_t count = max_int(1, processes.count);
    int first = (int)((int64_t)total * processes.rank / count);
    Share share = {first, (int)((int64_t)total * (processes.rank + 1) / count) - first};
    return share;
}
