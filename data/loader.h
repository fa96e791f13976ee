// What every stage of opening a dataset works with.
#pragma once

#include "data/config.h"

// How the columns of a table become inputs. The first table, or a checkpoint, settles it for all.
typedef struct {
    int count;          // of the table's columns that are used; 0 until a table is read
    int width;          // of the whole table; 0 if the columns go by name
    bool beside_labels; // the table held the labels too
    const char **names; // null without a header
    bool *categorical;
    CodeSet *categories;
    float *fills;
} Features;

typedef struct {
    Pool pool;
    Store *store;
    Codebook book;
    Settings *settings;
    DataConfig config;
    DatasetOptions options;
    Error *error;
    json_t *fitted;
    bool fitting;  // `fitted` is being made, and not read
    bool labelled; // labels are wanted
    int channels;  // that images are to have; 0 until that is known
    Features features;
} Loader;

// A line for the user on standard error, unless the options say quiet.
PRINTF_LIKE(2) void note(const Loader *loader, const char *format, ...);

// Each of these records an error and is false.
PRINTF_LIKE(3) bool reject_key(Loader *loader, const char *key, const char *format, ...);
bool reject_fitted(Loader *loader);

// Refuses spellings such as Male and male among the classes or categories that a file gave.
bool check_spellings(Loader *loader, const CodeSet *set, const char *file);

// Puts `stack.count` samples in the store and at the end of the column.
bool loader_add(Loader *loader, Column *column, Stack stack, const void *values);

// How many samples of a size are moved at a time.
static inline int samples_per_block(size_t bytes) {
    return (int)max_size(1, (1 << 18) / max_size(1, bytes));
}

// For notes: the first few, to four digits.
const char *floats_text(Pool *pool, const float *values, int count);

void put_floats(json_t *object, const char *key, const float *values, int count);

// Null unless the key holds `count` finite numbers.
float *get_floats(Pool *pool, const json_t *object, const char *key, int count);

// Shows how far a slow job has come; a quick one shows nothing.
typedef struct {
    const Loader *loader;
    const char *name;
    double next_time;
    bool on_screen;
} Progress;

Progress progress_begin(const Loader *loader, const char *name);
void progress_show(Progress *progress, int done, int total); // total is 0 if unknown
void progress_end(Progress *progress);
