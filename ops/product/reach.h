// product_reach in a form that needs no branch on the kind of product, and no division.
#pragma once

#include "ops/product/operands.h"

// A tap brings (position * per_position + tap * per_tap + start) / divisor, if that is whole.
typedef struct {
    int size, length; // of the window, and of the tensor that is read
    int per_position, per_tap, start;
    Divisor divisor;
} Reach;

INLINE Reach reach_over(WindowAxis window, ProductKind kind, int length) {
    Reach direct = {window.size,     length,      window.stride,
                    window.dilation, -window.pad, divisor_of(1)};
    Reach transposed = {window.size,      length,     1,
                        -window.dilation, window.pad, divisor_of(window.stride)};
    return kind == PRODUCT_DIRECT ? direct : transposed;
}

INLINE Reach reach_of(const Geometry *geometry, ProductKind kind, int axis) {
    return reach_over(geometry->window.axis[axis], kind,
                      axis_length(product_from(geometry, kind), axis));
}

// Negative if the tap brings nothing. `divided` may be false only if the divisor is 1.
INLINE int reached(Reach reach, bool divided, int position, int tap) {
    int place = position * reach.per_position + tap * reach.per_tap + reach.start;
    if (divided) {
        int whole = quotient(max_int(0, place), reach.divisor);
        place = whole * reach.divisor.value == place ? whole : -1;
    }
    return place < reach.length ? place : -1;
}
