// Reads a run's logs back. A file that is absent reads as empty.
#pragma once

#include "runtime/memory.h"

// Each whole line, without its ending. A last line with none is still being written.
char **read_lines(Pool *pool, const char *folder, const char *name, size_t *count, Error *error);

// metrics.csv or steps.csv. The first column is the step.
typedef struct {
    const char **names;
    int columns;
    size_t rows;
    double *values;
} Table;

bool table_read(Pool *pool, const char *folder, const char *name, Table *table, Error *error);
int64_t table_step(const Table *table, size_t row);

// NaN for an empty cell, or if there is no such column.
double table_value(const Table *table, size_t row, const char *column);

typedef struct {
    uint64_t *digests; // the first is step 1's
    int64_t steps;
} Trace;

bool trace_read(Pool *pool, const char *folder, Trace *trace, Error *error);
