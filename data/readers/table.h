// Tables: a sample in each row.
#pragma once

#include "data/readers/sheet.h"

// Reads the inputs, and the labels too unless `labels` is null. `has_labels` says whether the
// settings' `label` refers to this table, as it does unless the labels have a file of their own.
bool read_table(Sheet *sheet, bool has_labels, Column *inputs, Column *labels);

// A table of labels alone.
bool read_label_table(Sheet *sheet, Column *labels);

// The columns that `label` names, or else the one headed "label". `count` is 0 if there is neither.
int *label_columns(Sheet *sheet, int *count);

// The current row's labels: a class's code, or numbers. A missing one is NaN.
bool read_label_cells(Sheet *sheet, const int *columns, int count, float *values);
