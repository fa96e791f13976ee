// A column is the inputs, or the labels, of a list of samples, as they lie in the store.
#pragma once

#include "data/store.h"
#include "runtime/shape.h"

enum { MOST_SAMPLES = 1 << 30, MOST_VALUES = 1 << 28, MOST_SIDE = 1 << 24 };

typedef enum { VALUES_U8, VALUES_U16, VALUES_F32 } ValueType;

typedef struct {
    Shape shape;
    ValueType type;
    bool scaled; // the integers stand for 0 to 1
} Format;

static const Format ONE_FLOAT = {{0, 1, 1, 1}, VALUES_F32, false};

static inline size_t value_bytes(ValueType type) { return (size_t)1 << type; }
static inline size_t format_bytes(Format format) {
    return shape_size(format.shape) * value_bytes(format.type);
}

// One sample's input or label in memory.
typedef struct {
    Format format;
    const void *values;
} Raster;

static inline float raster_value(Raster raster, size_t index) {
    if (raster.format.type == VALUES_F32)
        return ((const float *)raster.values)[index];
    if (raster.format.type == VALUES_U8)
        return (float)((const uint8_t *)raster.values)[index] / (raster.format.scaled ? 255.F : 1);
    return (float)((const uint16_t *)raster.values)[index] / (raster.format.scaled ? 65535.F : 1);
}

// Consecutive samples of one file that have one format.
typedef struct {
    Format format;
    uint64_t offset;
    int first, count; // in the column
    const char *file;
    const char *unit;   // "page", "sample" or "line"; null if the file holds one sample
    int number;         // of the first sample in its file, in those units
    const int *numbers; // of each sample, where they are not consecutive
    bool grey;          // an image file without colour
    bool raw;           // rows of a table, whose categories and gaps are still to be encoded
    Shape original;     // before resizing
} Stack;

typedef struct {
    Stack *stacks;
    int stack_count, count;
} Column;

void column_add(Pool *pool, Column *column, Stack stack);
const Stack *column_stack(const Column *column, int index);
uint64_t stack_offset(const Stack *stack, int index);
Raster column_raster(const Store *store, const Column *column, int index, Scratch *scratch);

int stack_number(const Stack *stack, int index);

// Describes `count` samples from the column's sample `first` on, to be stored anew in another
// format.
Stack stack_part(const Stack *stack, int first, int count, Format format);

// "a.png", "stack.tif, page 3" or "table.csv, line 7".
const char *column_place(Pool *pool, const Column *column, int index);

// "row 3, column 5, channel 1" for a value's index in a sample, counting from 1.
const char *value_place(Pool *pool, Shape shape, size_t index);

// Inputs and labels that belong together, and the ones of them that a split uses.
typedef struct {
    Column inputs, labels;
    const int *chosen; // ascending; null for all
    int count;
} Samples;

static inline int samples_index(const Samples *samples, int position) {
    return samples->chosen ? samples->chosen[position] : position;
}
