// A table's layout, worked out from its first rows: the delimiter, titles, header and columns.
#pragma once

#include "data/loader.h"
#include "data/readers/rows.h"

typedef struct {
    const char **cells;
    int count, line;
} SampleRow;

// Where a way of writing numbers was first seen.
typedef struct {
    int line, column;
    const char *text;
} Witness;

// Lines that have been parsed before their turn.
typedef struct {
    int first_line, count;
    size_t *starts; // one more than `count`
    bool *plain;
    float *values;
} Ahead;

typedef struct {
    Loader *loader;
    const char *path;
    Pool pool;
    char delimiter;
    SampleRow *sample; // the first rows, without titles
    int sample_count;
    int first_line; // of the first row of data, once the header is settled
    int stored;     // cells in a row
    int width;      // the same, without empty columns at the end
    const char **header;
    bool named;     // a key has referred to a column by its name
    int total_line; // of a row that starts with "Total", while it is the last one read
    Rows rows;
    Ahead ahead;
    Witness marks[2][2]; // by point or comma, and by sure or possibly a thousands separator
} Sheet;

// Finds the delimiter. Close the sheet whatever the result.
bool sheet_open(Loader *loader, const char *path, Sheet *sheet);
void sheet_close(Sheet *sheet);

// Whether the rows name image files.
bool sheet_lists_images(const Sheet *sheet);

// Skips titles and settles the header.
bool sheet_start(Sheet *sheet);

// Moves `rows` to the next row of data, which has `width` cells at least; its count is 0 at the
// end.
bool sheet_next(Sheet *sheet);

// A quicker way to the next row, if it holds only numbers: these. If not, null, and nothing moves.
const float *sheet_next_plain(Sheet *sheet);

// Records an error about a cell of the current row, and is false.
PRINTF_LIKE(3) bool sheet_reject(Sheet *sheet, int column, const char *format, ...);

// The columns that a key names, in its order. `width` is what numbers and `last` refer to.
int *sheet_columns(Sheet *sheet, ColumnWords words, int width, int *count);

// The column with this heading, or -1.
int sheet_find(const Sheet *sheet, const char *name);

// A cell of the current row as a number or a code. These are NaN if the cell is a missing value.
bool sheet_number(Sheet *sheet, int column, float *value);
bool sheet_code(Sheet *sheet, int column, float *code);

// After the last row: refuses a file whose decimal mark is in doubt.
bool sheet_check_marks(Sheet *sheet);
