// Opening datasets from a line of settings, and writing the files that they read.
#pragma once

#include "data/dataset.h"
#include "tests/support/test.h"

// `text` is "key=value key=value ...". A value may hold spaces, and paths start at test_path("").
Settings *data_settings(const char *text);

// These fail the test if the data is refused, or if it is not.
Dataset *open_with(DatasetOptions options, const char *text);
PRINTF_LIKE(1) Dataset *open_data(const char *format, ...);
PRINTF_LIKE(1) const char *refusal(const char *format, ...);

Batch new_batch(SampleShape shape, int count);
Batch whole_sample(Dataset *dataset, Split split, int index);
Batch training_batch(Dataset *dataset, uint64_t seed, int64_t step, int size);

void assert_floats(const float *actual, const float *expected, size_t count);
#define assert_values(actual, ...)                                                                 \
    assert_floats(actual, (float[]){__VA_ARGS__}, COUNT_OF(((float[]){__VA_ARGS__})))

// The same training digest and fitted values, which is what a checkpoint holds of the data.
void assert_same_data(Dataset *a, Dataset *b);

// Levels of `bits` bits, channels last. With a palette, they are indices into its 16 colours.
typedef struct {
    int height, width, channels, bits;
    const int *levels;
    const uint8_t (*palette)[3];
} Picture;

Picture random_picture(TestRandom *random, int height, int width, int channels, int bits);
Picture grey_picture(int height, int width, const int *levels);
void assert_picture(Dataset *dataset, int index, Picture picture);

void write_png(const char *name, Picture picture, bool interlaced);
void write_npy(const char *name, const char *type, const char *shape, const void *values,
               size_t size);

// 16 x 24, in flat blocks that survive JPEG exactly. They are 10 20 30 above 40 50 60.
void write_jpeg(const char *name, int orientation, bool progressive);

// Writes a.npz. `members` holds each one's name and then the file that it is a copy of.
void write_npz(const char *const *members, int count);
void write_gzip(const char *name, const void *bytes, size_t size);
const char *file_bytes(const char *name, size_t *size);
