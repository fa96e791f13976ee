#pragma once

#include "ops/source.h"

// Stores `first`, or `first + second`.
typedef struct {
    Source first, second;
    Sink sink;
} StoreArguments;

// Either table may be null. Each has an entry for each slot.
typedef struct {
    Source source;
    float *sums, *bounds;
    int channels;
} SummaryArguments;

extern const Kernel store_value, summarize_slots;
