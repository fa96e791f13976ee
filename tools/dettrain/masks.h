// Writes predicted classes as PNG masks, at each input's own size and with the labels' raw values.
#pragma once

#include "tools/dettrain/evaluation.h"

typedef struct {
    Experiment *experiment;
    MetricShape meaning;
    const char **paths;   // by sample
    unsigned char *codes; // each class's bytes in a pixel
    int channels, pixel_bytes;
    bool replaces; // the user named the one file
} Masks;

// `out` is a .png file for one sample, or else a folder, in which nothing is ever replaced.
bool masks_prepare(Masks *masks, Experiment *experiment, const char *out, bool single,
                   Error *error);

// A Visitor's function.
bool masks_write(void *masks, const Predictions *batch, Error *error);
