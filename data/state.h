// An open dataset, for the files of data/ alone.
#pragma once

#include "data/classes.h"
#include "runtime/threads.h"

// Bytes are converted by table where a pixel has at most this many channels.
enum { TABLED_CHANNELS = 4 };

typedef struct {
    Scratch stored, window, offsets;
} Workspace;

// The order of the training samples in one epoch.
typedef struct {
    int *positions;
    uint64_t seed;
    int64_t epoch;
    RandomKey shuffle_key, augment_key;
} Order;

struct Dataset {
    Loader loader;
    DatasetInfo info;
    Samples splits[SPLIT_COUNT];
    int axes, channels; // of every input; a grey image among colour ones is stored with one channel
    int label_channels;
    Classes classes;
    const float *means, *deviations; // for each channel, or null
    float of_byte[TABLED_CHANNELS][256];
    Order order;
    Workspace workspaces[MOST_THREADS];
};

// Draws a split of the generated data.
bool generate_samples(Loader *loader, Split split, Samples *samples);

// The inputs' axes and channels: the training data's, or a checkpoint's.
bool settle_channels(Dataset *dataset);
bool check_labels(Dataset *dataset);
bool check_shapes(Dataset *dataset);

// Cuts the validation samples out of the training samples.
bool split_samples(Dataset *dataset);

// Settles the means and deviations, and the table for bytes.
bool normalization_fit(Dataset *dataset);

// Consecutive samples of a split with about a million values between them, whatever their format:
// the unit of parallel work for sums and digests. Chunk i is [starts[i], starts[i + 1]).
typedef struct {
    int *starts;
    int count;
} Chunks;

Chunks split_chunks(Dataset *dataset, Split split);
Sha256 split_digest(Dataset *dataset, Split split);

// A grid of a sample's pixels, which may reach past its edges: there it is mirrored.
typedef struct {
    int top, left, height, width; // before transposing
    bool reverse_rows, reverse_columns, transpose;
} View;

static inline View whole_view(Shape shape) {
    return (View){.height = shape.height, .width = shape.width};
}

// Write the normalised inputs, or the class indices or other labels, that a view shows.
void view_input(Dataset *dataset, const Column *inputs, int index, View view, int thread,
                float *out);
void view_label(Dataset *dataset, const Column *labels, int index, View view, int thread,
                float *out);

// Writes a sample as the batch's slot shows it.
void augment_sample(Dataset *dataset, int index, int64_t step, int slot, int thread, Batch to);
