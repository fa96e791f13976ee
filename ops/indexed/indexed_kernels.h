#pragma once

#include "ops/source.h"

// One index for each row of the batch, as a float. Any that is not a whole number below `count` is
// a fault, except that -1, an ignored label, may stand for no row.
typedef struct {
    Rows values;
    int count;
    bool may_be_ignored;
    bool per_sample; // each sample has `count` rows of its own; otherwise they share a table
} Indices;

// Copies the row of the source that each index names. The grid is the result's.
typedef struct {
    Indices indices;
    Source source;
    Sink sink;
} GatherArguments;

// The rows are cut into runs, and those of a run that share an index form a list, in order. Links
// count from 1, and the heads start at zero. With per_sample, a run is a sample.
typedef struct {
    Indices indices;
    int rows, runs, run_rows;
    int *heads, *next;
    Source source;
    Sink sink;
} ListArguments;

// link_rows has a sample for each run. sum_lists has the result's grid.
extern const Kernel gather_rows, link_rows, sum_lists;
