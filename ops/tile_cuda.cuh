// Tile kernels on the GPU. runtime/cuda/tiling.h says which threads share a slot.
#pragma once

#include "runtime/cuda/kernel.cuh"
#include "runtime/cuda/tiling.h"

enum { TILE_ROWS = TILE_THREAD_ROWS, TILE_WARPS = TILE_BLOCK_THREADS / WARP_THREADS };

// Stops the kernel in a slot longer than SLOT_ROWS, rather than skip some of its rows.
INLINE int first_of_few_rows(Tile tile) {
    if (tile.rows > TILE_ROWS)
        __trap();
    return 0;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the name of a loop variable cannot be parenthesised
#define EACH_ROW(tile, i)                                                                          \
    UNROLLED for (int i = first_of_few_rows(tile); i < TILE_ROWS; i++) if (i < (tile).rows)
// NOLINTEND(bugprone-macro-parentheses)

INLINE Vec shuffle_xor(unsigned members, Vec value, unsigned distance) {
    return {
        __shfl_xor_sync(members, value.x, distance), __shfl_xor_sync(members, value.y, distance),
        __shfl_xor_sync(members, value.z, distance), __shfl_xor_sync(members, value.w, distance)};
}

// Joins the values of a slot's threads as a tree of adjacent pairs, earlier rows on the left.
template <Vec JOIN_PAIR(Vec, Vec)> INLINE Vec combine_parts(Vec value) {
    unsigned threads = blockDim.x * blockDim.y, lane = thread_in_block() % WARP_THREADS;
    unsigned members =
        threads >= WARP_THREADS ? ~0U : ((1U << threads) - 1) << (lane & ~(threads - 1));
    for (unsigned apart = blockDim.x; apart < threads && apart < WARP_THREADS; apart *= 2) {
        Vec other = shuffle_xor(members, value, apart);
        value = lane & apart ? JOIN_PAIR(other, value) : JOIN_PAIR(value, other);
    }
    if (threads <= WARP_THREADS)
        return value;

    Vec *first = (Vec *)shared_memory() + threadIdx.x;
    auto of_warp = [=](unsigned warp) -> Vec & { return first[warp * blockDim.x]; };
    if (lane < blockDim.x)
        of_warp(thread_in_block() / WARP_THREADS) = value;
    __syncthreads();
    value = JOIN_PAIR(of_warp(0), of_warp(1));
    if (threads > 2 * WARP_THREADS)
        value = JOIN_PAIR(value, JOIN_PAIR(of_warp(2), of_warp(3)));
    if (threads > 4 * WARP_THREADS)
        value = JOIN_PAIR(
            value, JOIN_PAIR(JOIN_PAIR(of_warp(4), of_warp(5)), JOIN_PAIR(of_warp(6), of_warp(7))));
    __syncthreads(); // the next collective writes the same cells
    return value;
}
static_assert(TILE_WARPS == 8, "combine_parts joins eight warps");

INLINE Vec vec_add(Vec a, Vec b) { return a + b; }

// Absent terms count as +0. That can only turn a -0 into +0, which the last addition does anyway.
INLINE Vec tile_sum(Tile tile, const Vec *terms) {
    Vec t[TILE_ROWS];
    UNROLLED
    for (int i = 0; i < TILE_ROWS; i++)
        t[i] = i < tile.rows ? terms[i] : vec(0);
    Vec own = ((t[0] + t[1]) + (t[2] + t[3])) + ((t[4] + t[5]) + (t[6] + t[7]));
    return combine_parts<vec_add>(own) + vec(0);
}
static_assert(TILE_ROWS == 8, "tile_sum adds eight rows");

INLINE Vec tile_max(Tile, Vec value) { return combine_parts<vec_max>(value); }
INLINE Vec tile_min(Tile, Vec value) { return combine_parts<vec_min>(value); }

// A thread handles its rows in turn, which alone keeps too few loads in flight to fill the bus.
INLINE void tile_prefetch(const float *from, int stride, int rows) {
#pragma unroll 1
    for (; rows > 0; rows--, from += stride)
        prefetch(from);
}

enum { SPECIALIZES_LOOPS = false };

INLINE void prefetch_next_tile(const float *, int, int) {}
INLINE void tile_claim(Tile, void *, size_t) {}

// Atomics on one address run one after another, so a warp sends one for all its threads.
template <bool ADD> INLINE void update_word(uint32_t *to, uint32_t word) {
#if HAS_SM_80
    unsigned peers = __match_any_sync(__activemask(), (unsigned long long)(uintptr_t)to);
    word = ADD ? __reduce_add_sync(peers, word) : __reduce_max_sync(peers, word);
    if (peers & ((1U << thread_in_block() % WARP_THREADS) - 1))
        return;
#endif
    if (ADD)
        atomicAdd(to, word);
    else
        atomicMax(to, word);
}

// The word only grows, so a stale reading costs an atomic and no more.
INLINE void raise_word(void *to, uint32_t word) {
    if (word > *(const volatile uint32_t *)to)
        update_word<false>((uint32_t *)to, word);
}

// Floats from +0 up are ordered as their bits are.
INLINE void tile_raise(Tile tile, float *to, Vec value) {
    VecInt bits = vec_bits(value);
    uint32_t words[LANES] = {bits.x, bits.y, bits.z, bits.w}, seen[LANES];
    UNROLLED
    for (int lane = 0; lane < LANES; lane++)
        seen[lane] = lane < tile.lanes ? ((const volatile uint32_t *)to)[lane] : UINT32_MAX;
    UNROLLED
    for (int lane = 0; lane < LANES; lane++)
        if (words[lane] > seen[lane])
            update_word<false>((uint32_t *)to + lane, words[lane]);
}

INLINE Vec present_lanes(Tile tile, Vec value) {
    return vec_select({tile.lanes > 0, tile.lanes > 1, tile.lanes > 2, tile.lanes > 3}, value,
                      vec(0));
}

INLINE void tile_raise_one(Tile tile, float *to, Vec value) {
    if (tile.lanes)
        raise_word(to, __float_as_uint(vec_largest_lane(present_lanes(tile, value))));
}

INLINE void tile_add_one(Tile tile, uint32_t *to, VecInt value) {
    VecInt words = vec_bits(present_lanes(tile, vec_from_bits(value)));
    if (uint32_t total = words.x + words.y + words.z + words.w)
        update_word<true>(to, total);
}

// A thread with no rows or no lanes still points at a row and a channel that exist.
INLINE Tile tile_of_thread(const Tiling &tiling, int unit) {
    const Grid &grid = tiling.grid;
    Tile tile;
    int vector = take_remainder(unit, tiling.units_per_slot) * tiling.across + (int)threadIdx.x;
    tile.slot = unit;
    tile.slot_row = take_remainder(unit, tiling.slots_per_sample) * grid.slot_rows;
    tile.sample = unit;
    tile.slot_rows = min_int(grid.slot_rows, grid.rows - tile.slot_row);

    bool exists = vector < tiling.vectors;
    int group = exists ? vector : tiling.vectors - 1;
    int within_group = take_remainder(group, tiling.vectors_per_group) * LANES;
    tile.group = group;
    tile.channel = tile.group * grid.group_channels + within_group;
    tile.lanes = exists ? min_int(LANES, grid.group_channels - within_group) : 0;
    tile.leader = exists && threadIdx.y == 0;
    tile.claims = false;

    int first = (int)threadIdx.y * tiling.thread_rows;
    tile.rows = exists ? clamp_int(tile.slot_rows - first, 0, tiling.thread_rows) : 0;
    tile.row = tile.slot_row + (tile.rows ? first : 0);
    tile.offset = (size_t)tile.sample * grid.rows + tile.row;
    return tile;
}

// Two C files may give different types one name, and C++ would merge the templates made for them.
namespace {
template <typename Arguments> struct TileLaunch {
    Arguments arguments;
    Tiling tiling;
};
} // namespace

template <typename Arguments>
static void launch_tiles(const Launch *launch, CudaQueue *queue,
                         void (*entry)(TileLaunch<Arguments>)) {
    TileLaunch<Arguments> all = {*(const Arguments *)launch->arguments, {}};
    Tiling &tiling = all.tiling;
    if (plan_tiling(&tiling, launch->grid, LANES, queue))
        launch_kernel(queue, entry, dim3((tiling.units - 1) / tiling.units_per_block + 1),
                      dim3(tiling.across, tiling.parts, tiling.units_per_block),
                      sizeof(Vec[TILE_WARPS][TILE_BLOCK_VECTORS]), all);
}

// NOLINTBEGIN(bugprone-macro-parentheses): `Arguments` is a type
#define TILE_KERNEL(name, Arguments)                                                               \
    KERNEL_TABLE(name)                                                                             \
    INLINE void name##_tile(const Arguments *args, Tile tile);                                     \
    static __global__ void __launch_bounds__(TILE_BLOCK_THREADS, 1)                                \
        name##_entry(GRID_CONSTANT TileLaunch<Arguments> all) {                                    \
        int unit = (int)(blockIdx.x * blockDim.z + threadIdx.z);                                   \
        if (unit < all.tiling.units)                                                               \
            name##_tile(&all.arguments, tile_of_thread(all.tiling, unit));                         \
    }                                                                                              \
    void ON_TARGET(name)(const Launch *launch, void *queue) {                                      \
        launch_tiles(launch, (CudaQueue *)queue, name##_entry);                                    \
    }                                                                                              \
    INLINE void name##_tile(const Arguments *args, Tile tile)
// NOLINTEND(bugprone-macro-parentheses)
