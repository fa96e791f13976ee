// The [data] section, read and checked as far as it can be without the data.
#pragma once

#include "data/codes.h"
#include "data/dataset.h"
#include "data/generators/generator.h"

enum { MOST_CLASSES = 32767, MOST_COLUMNS = 1 << 18 };

// "128" or "96x64": `count` is 0 if the key is absent.
typedef struct {
    int values[3], count;
} Extents;

// Names, numbers and ranges of columns. A quoted word keeps its opening quote.
typedef struct {
    const char *key;
    const char **words;
    int count;
} ColumnWords;

typedef enum { MISSING_REFUSED, MISSING_DROP, MISSING_MEAN, MISSING_MEDIAN, MISSING_VALUE } Missing;
typedef enum { HEADER_AUTO, HEADER_YES, HEADER_NO } Header;

typedef struct {
    ColumnWords label, columns, categorical;
    Missing missing;
    float missing_value;
    Header header;
    char decimal_mark; // 0 to go by the file
} TableConfig;

typedef struct {
    bool flip_h, flip_v, rot90;
    int shift;
    float rotate; // degrees, either way
    float least_zoom, most_zoom;
} Augmentation;

typedef struct {
    const char *paths[SPLIT_COUNT], *label_paths[SPLIT_COUNT];
    const Generator *generator;
    Shape generated_shape;
    int generated_counts[SPLIT_COUNT];

    float val_split;
    bool split_tail;
    uint64_t split_seed;

    int classes, mask_threshold; // 0 if absent
    float ignore;                // a code, or NaN

    bool keep_lookalikes;

    TableConfig table;
    Extents shape, size, crop;
    int channels; // 0 if absent
    bool channels_first;

    bool standardize;
    const float *means, *deviations; // given ones
    int mean_count;

    Augmentation augmentation;
    bool shuffle;
} DataConfig;

bool config_read(Settings *settings, Codebook *book, DataConfig *config, Error *error);

// Settles the canonical form of given means and deviations, once the inputs' channels are known.
void config_record_normalize(Settings *settings, const DataConfig *config, int channels);

// `shape` with the extents as its spatial axes; one extent stands for every axis.
Shape with_extents(Shape shape, Extents extents);
