// Tile kernels on the CPU: a call owns its whole slot, so the collectives have nothing to combine.
#pragma once

#include "runtime/threads.h"

#include <string.h>

enum { TILE_ROWS = SLOT_ROWS, SPECIALIZES_LOOPS = LANES > 1 };

// The name of a loop variable cannot be parenthesised.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define EACH_ROW(tile, i) for (int i = 0; i < (tile).rows; i++)

// Overwrites the terms. A lone last term moves up a level unchanged.
INLINE Vec tile_sum(Tile tile, Vec *terms) {
    int count = tile.rows;
    // Three levels at a time while they are complete, to spare loads and stores.
    for (; count > 0 && count % 8 == 0; count /= 8)
        for (int i = 0; i < count / 8; i++) {
            const Vec *t = terms + 8 * i;
            terms[i] = ((t[0] + t[1]) + (t[2] + t[3])) + ((t[4] + t[5]) + (t[6] + t[7]));
        }
    for (; count > 1; count = (count + 1) / 2) {
        for (int i = 0; i < count / 2; i++)
            terms[i] = terms[2 * i] + terms[2 * i + 1];
        if (count % 2)
            terms[count / 2] = terms[count - 1];
    }
    return count > 0 ? terms[0] + vec(0) : vec(0);
}

INLINE Vec tile_max(Tile tile, Vec value) { return (void)tile, value; }
INLINE Vec tile_min(Tile tile, Vec value) { return (void)tile, value; }

// The processor sees the pattern by itself.
INLINE void tile_prefetch(const float *from, int stride, int rows) {
    (void)from, (void)stride, (void)rows;
}

// A tile of a wide tensor takes one cache line from each row, which the processor does not foresee.
INLINE void prefetch_next_tile(const float *at, int stride, int channel) {
    if (LANES > 1) {
        ptrdiff_t ahead =
            channel + LANES < stride ? LANES : (ptrdiff_t)SLOT_ROWS * stride - channel;
        __builtin_prefetch(at + ahead, 0, 2);
    }
}

// A processor fetches a line from memory or another core before a store replaces it, but not when
// it clears a long run. So clearing a slot first takes less time than it saves.
INLINE void tile_claim(Tile tile, void *rows, size_t row_bytes) {
    if (tile.claims)
        memset(rows, 0, tile.rows * row_bytes);
}

typedef uint32_t __attribute__((may_alias)) AliasedWord;

INLINE void raise_word(void *to, uint32_t word) {
    uint32_t seen = __atomic_load_n((AliasedWord *)to, __ATOMIC_RELAXED);
    while (word > seen && !__atomic_compare_exchange_n((AliasedWord *)to, &seen, word, true,
                                                       __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
}

// Floats from +0 up are ordered as their bits are.
INLINE void tile_raise(Tile tile, float *to, Vec value) {
    uint32_t words[LANES];
    ints_store(words, vec_bits(value), LANES);
    for (int lane = 0; lane < tile.lanes; lane++)
        raise_word(to + lane, words[lane]);
}

INLINE void tile_raise_one(Tile tile, float *to, Vec value) {
    uint32_t seen = __atomic_load_n((AliasedWord *)to, __ATOMIC_RELAXED);
    if (!mask_any(vec_greater(value, vec_from_bits(ints(seen))), tile.lanes))
        return;
    Mask present = vec_greater(vec((float)tile.lanes), ints_to_vec(ints_lane_index()));
    float largest = vec_largest_lane(vec_select(present, value, vec(0)));
    uint32_t word;
    memcpy(&word, &largest, sizeof word);
    raise_word(to, word);
}

INLINE void tile_add_one(Tile tile, uint32_t *to, VecInt value) {
    uint32_t words[LANES];
    uint32_t total = 0;
    ints_store(words, value, LANES);
    for (int lane = 0; lane < tile.lanes; lane++)
        total += words[lane];
    __atomic_fetch_add(to, total, __ATOMIC_RELAXED);
}

// A task is a run of tiles, in the order slot, then channel.
typedef struct {
    const void *arguments;
    Grid grid;
    int vectors_per_group, vectors;
    size_t tiles, tiles_per_task;
    bool claims;
} TileTasks;

size_t tiles_per_task(size_t tiles, int tiles_per_slot, int rows_per_tile);

void run_tile_tasks(const Launch *launch, int lanes, Task *task);

INLINE void place_tile_in_slot(Tile *tile, Grid grid) {
    tile->row = tile->slot_row;
    tile->rows = tile->slot_rows = min_int(grid.slot_rows, grid.rows - tile->row);
    tile->offset = (size_t)tile->sample * grid.rows + tile->row;
}

INLINE Tile first_tile(const TileTasks *tasks, size_t index) {
    Grid grid = tasks->grid;
    int vector = (int)(index % tasks->vectors);
    Tile tile = {.slot = (int)(index / tasks->vectors), .leader = true, .claims = tasks->claims};
    tile.sample = tile.slot / grid_slots_per_sample(grid);
    tile.slot_row = tile.slot % grid_slots_per_sample(grid) * grid.slot_rows;
    tile.group = vector / tasks->vectors_per_group;
    tile.channel = tile.group * grid.group_channels + vector % tasks->vectors_per_group * LANES;
    place_tile_in_slot(&tile, grid);
    return tile;
}

INLINE void advance_tile(Tile *tile, Grid grid) {
    tile->channel += tile->lanes;
    tile->group += tile->channel == (tile->group + 1) * grid.group_channels;
    if (tile->channel < grid.channels)
        return;
    tile->channel = tile->group = 0;
    tile->slot++;
    tile->slot_row += tile->slot_rows;
    if (tile->slot_row == grid.rows) {
        tile->slot_row = 0;
        tile->sample++;
    }
    place_tile_in_slot(tile, grid);
}

// The arguments are copied so that the compiler knows that no store changes them.
// NOLINTBEGIN(bugprone-macro-parentheses): `Arguments` is a type
#define TILE_KERNEL(name, Arguments)                                                               \
    KERNEL_TABLE(name)                                                                             \
    INLINE void name##_tile(const Arguments *args, Tile tile);                                     \
    static void name##_task(void *context, int index, int thread) {                                \
        (void)thread;                                                                              \
        const TileTasks tasks = *(const TileTasks *)context;                                       \
        const Arguments args = *(const Arguments *)tasks.arguments;                                \
        size_t first = index * tasks.tiles_per_task;                                               \
        Tile tile = first_tile(&tasks, first);                                                     \
        for (size_t left = min_size(tasks.tiles_per_task, tasks.tiles - first); left; left--) {    \
            int group_end = (tile.group + 1) * tasks.grid.group_channels;                          \
            tile.lanes = min_int(LANES, group_end - tile.channel);                                 \
            name##_tile(&args, tile);                                                              \
            advance_tile(&tile, tasks.grid);                                                       \
        }                                                                                          \
    }                                                                                              \
    void ON_TARGET(name)(const Launch *launch, void *queue) {                                      \
        (void)queue;                                                                               \
        run_tile_tasks(launch, LANES, name##_task);                                                \
    }                                                                                              \
    INLINE void name##_tile(const Arguments *args, Tile tile)
// NOLINTEND(bugprone-macro-parentheses)
