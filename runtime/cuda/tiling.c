#include "runtime/cuda/tiling.h"

enum { WARP_THREADS = 32, MOST_BLOCK_DEPTH = 64, THREADS_TO_FILL_A_MULTIPROCESSOR = 1024 };

enum { MOST_FREE_ROWS = 16 }; // of a thread, where the slots are ours to choose

static int power_of_two_from(int value) {
    int power = 1;
    while (power < value)
        power *= 2;
    return power;
}

bool plan_tiling(Tiling *tiling, Grid grid, int lanes, const CudaQueue *queue) {
    if (!grid.samples || !grid.rows || !grid.channels)
        return false;
    int vectors_per_group = divide_up(grid.group_channels, lanes);
    int vectors = grid.channels / grid.group_channels * vectors_per_group;
    int across = min_int(power_of_two_from(vectors), TILE_BLOCK_VECTORS);
    int most_parts = TILE_BLOCK_THREADS / across;

    // Many rows to a thread spread its set-up, but a small grid gains more from more threads.
    size_t filling = (size_t)queue->multiprocessors * THREADS_TO_FILL_A_MULTIPROCESSOR;
    if (grid.slot_rows == ANY_SLOT_ROWS) {
        int thread_rows = MOST_FREE_ROWS;
        while (thread_rows > 1 &&
               (size_t)grid.samples * grid.rows * vectors < filling * thread_rows)
            thread_rows /= 2;
        most_parts = WARP_THREADS / across;
        grid.slot_rows = most_parts * thread_rows;
    }
    size_t slots = (size_t)grid.samples * grid_slots_per_sample(grid);
    int rows = power_of_two_from(min_int(grid.rows, grid.slot_rows));
    most_parts = min_int(rows, most_parts);
    int parts = clamp_int(rows / TILE_THREAD_ROWS, 1, most_parts);
    while (parts < most_parts && slots * vectors * parts < filling)
        parts *= 2;
    if (across * parts < WARP_THREADS)
        across = min_int(power_of_two_from(vectors), WARP_THREADS / parts);

    int unit_threads = across * parts, units_per_slot = divide_up(vectors, across);
    if (slots * units_per_slot > INT32_MAX - MOST_BLOCK_DEPTH)
        return fail(queue->error, "%s has too many elements for one launch", queue->kernel);
    int units_per_block = min_int(TILE_BLOCK_THREADS / unit_threads, MOST_BLOCK_DEPTH);
    *tiling = (Tiling){
        .grid = grid,
        .across = across,
        .parts = parts,
        .units_per_block = unit_threads > WARP_THREADS ? 1 : units_per_block,
        .thread_rows = rows / parts,
        .vectors = vectors,
        .units = (int)(slots * units_per_slot),
        .units_per_slot = divisor_of(units_per_slot),
        .slots_per_sample = divisor_of(grid_slots_per_sample(grid)),
        .vectors_per_group = divisor_of(vectors_per_group),
    };
    return true;
}
