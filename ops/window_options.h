// Reading a window from a layer's options.
#pragma once

#include "ops/op.h"
#include "ops/window.h"

typedef enum {
    WINDOW_CONV,   // stride 1; padded by half the window
    WINDOW_POOL,   // stride = size; no padding or dilation
    WINDOW_DECONV, // stride = size; no padding; slides over the layer's output
} WindowKind;

typedef struct {
    int axis[2];
} Pair;

// Reads "3" or "1x7", each at least `low`. A signal takes the fallback for its absent axis.
Pair read_pair(Layer *layer, const char *key, Pair fallback, int low);

// Reads size, stride, pad and dilation, and sets the layer's shape but for its channels.
bool configure_window(Layer *layer, const OpContext *context, WindowKind kind, Window *window);
