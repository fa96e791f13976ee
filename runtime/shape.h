// The shape of one sample. Tensors are stored channels last: sample, row, column, channel.
#pragma once

#include "runtime/integers.h"

typedef struct {
    int axes;          // spatial axes: 0 for features, 1 for a signal, 2 for an image
    int height, width; // 1 where the axis is absent; a signal has one row
    int channels;
} Shape;

INLINE int shape_pixels(Shape shape) { return shape.height * shape.width; }
INLINE size_t shape_size(Shape shape) {
    return (size_t)shape.height * shape.width * shape.channels;
}
INLINE bool shape_same_pixels(Shape a, Shape b) {
    return a.axes == b.axes && a.height == b.height && a.width == b.width;
}
INLINE bool shape_equal(Shape a, Shape b) {
    return shape_same_pixels(a, b) && a.channels == b.channels;
}

typedef struct {
    char text[40];
} ShapeText;

// "128x128x3", "96x1" or "784".
ShapeText shape_text(Shape shape);
