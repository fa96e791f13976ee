// Every loss is its weight times a sum over a count, and reports those two for each sample.
#pragma once

#include "ops/source.h"

enum { LOSS_SUM, LOSS_COUNT, LOSS_TERMS };

// What the sum's gradient is multiplied by. A batch with a count of 0 has no gradient.
INLINE Vec loss_scale(float weight, const float *totals) {
    return totals[LOSS_COUNT] > 0 ? vec(weight) / vec(totals[LOSS_COUNT]) : vec(0);
}
