#include "ops/tile.h"

enum {
    TASKS_PER_THREAD = 8,
    // Less work than this costs more to hand to another thread than to do.
    FEWEST_VECTORS_PER_TASK = 512,
    TILE_OVERHEAD_IN_ROWS = 4,
    MOST_WORK_PER_ROW = 8,
    // Claiming pays for a thread's share of a tensor that is not in its own cache, and for a slot
    // that then stays there.
    CLAIMED_FROM = 1 << 20,
    SHORTEST_CLAIM = 4 << 10,
    LONGEST_CLAIM = 256 << 10,
};

size_t tiles_per_task(size_t tiles, int tiles_per_slot, int rows_per_tile) {
    size_t wanted = (size_t)threads_in_use() * TASKS_PER_THREAD;
    size_t size =
        max_size((tiles + wanted - 1) / wanted, divide_up(FEWEST_VECTORS_PER_TASK, rows_per_tile));
    // Whole slots where possible, so that two threads do not share cache lines.
    return size > (size_t)tiles_per_slot ? round_up_size(size, tiles_per_slot) : size;
}

void run_tile_tasks(const Launch *launch, int lanes, Task *task) {
    Grid grid = launch->grid;
    TileTasks tasks = {.arguments = launch->arguments, .grid = grid};
    tasks.vectors_per_group = divide_up(grid.group_channels, lanes);
    tasks.vectors = grid.channels / grid.group_channels * tasks.vectors_per_group;
    tasks.tiles = (size_t)grid.samples * grid_slots_per_sample(grid) * tasks.vectors;

    // A tile may read far more than its rows, as over a window's taps. Bytes can overstate that,
    // since they count the whole of each buffer.
    size_t rows = min_int(grid.rows, grid.slot_rows);
    size_t moved = launch->bytes / (lanes * sizeof(float)) / max_size(tasks.tiles, 1) / 2;
    int tile_work =
        (int)min_size(max_size(rows, moved), MOST_WORK_PER_ROW * rows) + TILE_OVERHEAD_IN_ROWS;
    tasks.tiles_per_task = tiles_per_task(tasks.tiles, tasks.vectors, tile_work);
    size_t row_bytes = grid.channels * sizeof(float);
    size_t slot_bytes = row_bytes * min_int(grid.rows, grid.slot_rows);
    tasks.claims = tasks.tiles_per_task % tasks.vectors == 0 &&
                   row_bytes * grid.rows * grid.samples / threads_in_use() >= CLAIMED_FROM &&
                   slot_bytes >= SHORTEST_CLAIM && slot_bytes <= LONGEST_CLAIM;
    run_tasks((int)((tasks.tiles + tasks.tiles_per_task - 1) / tasks.tiles_per_task), task, &tasks);
}
