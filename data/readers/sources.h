// From a path to samples: what kind of data it is, and where its labels are.
#pragma once

#include "data/loader.h"

typedef struct {
    const char *path, *labels_path;
    Split split;
} Source;

// Adds to `samples`: the inputs, and the labels if the loader wants them.
bool read_source(Loader *loader, Source source, Samples *samples);
