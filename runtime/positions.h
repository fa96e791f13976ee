// Where a position along an axis takes its value from, when the axis is extended or resized.
#pragma once

#include "runtime/integers.h"

// Reflects about the first and last pixels, which are not repeated.
static inline int reflected(int position, int length) {
    if (position >= 0 && position < length)
        return position;
    int period = max_int(1, 2 * length - 2);
    position = (position < 0 ? -position : position) % period;
    return position < length ? position : period - position;
}

// The one of `from` positions whose centre is nearest to that of `position` among `to`.
static inline size_t nearest_position(int position, int from, int to) {
    return from == to ? (size_t)position : (2 * (size_t)position + 1) * from / (2 * (size_t)to);
}
