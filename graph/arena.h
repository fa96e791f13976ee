// Gives every buffer of a step its offset, from the launches that use it.
//
// Invariants:
// 1. Two arena buffers overlap only if one's last launch comes before the other's first, or if
//    that is the same launch, and the later buffer names the earlier as one that it overwrites.
// 2. Buffers of the other regions never overlap, except those that name the same state.
// The order of launches on different streams is then enforced by graph/schedule.h.
#pragma once

#include "ops/builder.h"

typedef struct {
    size_t region_bytes[REGION_COUNT];
    size_t live_bytes; // the most that the arena's buffers need at once: its lower bound
} MemoryPlan;

// `turn` is the first launch of the backward pass. Without `reuse`, no buffers overlap.
MemoryPlan place_buffers(Builder *builder, int turn, bool reuse);
