// How a tile kernel's Grid is spread over a GPU's threads.
//
// A unit is one slot of `across` adjacent vectors, shared by across x parts threads: threadIdx.x
// picks the vector and threadIdx.y the part of the rows. A unit either lies within a warp, and then
// threadIdx.z picks one of the block's units, or is a whole block. So a collective never waits for
// a thread of another slot.
#pragma once

#include "runtime/cuda/queue.h"

enum {
    TILE_BLOCK_THREADS = 256,
    TILE_THREAD_ROWS = 8,   // the most, unless slots are longer than SLOT_ROWS
    TILE_BLOCK_VECTORS = 8, // the most, in a unit that is a block: one cache line of floats
};

typedef struct {
    Grid grid;
    int across, parts, units_per_block;
    int thread_rows; // a power of two, so that a thread's rows are a subtree of the slot's sum
    int vectors, units;
    Divisor units_per_slot, slots_per_sample, vectors_per_group;
} Tiling;

// False if there is nothing to launch, or on an error.
C_LINKAGE bool plan_tiling(Tiling *tiling, Grid grid, int lanes, const CudaQueue *queue);
