// Reading a window from a layer's options.
#pragma once

#include "ops/op.h"
#include "ops/window.h"

typedef enum {
    WINDOW_CONV,   // stride 1; padded by half the window
    WINDOW_POOL,   // stride = size; no padding or dilation
    WINDOW_DECONV, // stride = size; no padding; slides over the layer's output
} WindowKind;

// Reads size, stride, pad and dilation, and sets the layer's shape but for its channels.
bool configure_window(Layer *layer, const OpContext *context, WindowKind kind, Window *window);
