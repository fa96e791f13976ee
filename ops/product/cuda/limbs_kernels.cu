#include "ops/product/cuda/limbs.h"

enum { THREADS = 256, WORD_BYTES = 4 };

struct Chunk {
    int values[CHUNK_CHANNELS];
};

DEVICE Chunk load_chunk(const Patches &from, int row, int chunk) {
    Chunk loaded = {};
    if (row >= from.rows || chunk >= from.chunks)
        return loaded;
    const PatchAxis &down = from.axis[AXIS_Y], &across = from.axis[AXIS_X];
    int in_tap = take_remainder(chunk, from.chunks_per_tap);
    int to_x = take_remainder(row, across.positions), tap_x = take_remainder(chunk, across.taps);
    int to_y = take_remainder(row, down.positions);
    int x = reached(across.reach, true, to_x, tap_x), y = reached(down.reach, true, to_y, chunk);
    if (x < 0 || y < 0)
        return loaded;
    size_t pixel = ((size_t)row * down.reach.length + y) * across.reach.length + x;
    size_t index = from.first_chunk + pixel * from.pixel_chunks + in_tap;
    const uint4 *at = (const uint4 *)from.elements + (from.wide ? 2 * index : index);
    uint4 first = at[0], second = from.wide ? at[1] : first;
    uint32_t words[] = {first.x, first.y, first.z, first.w, second.x, second.y, second.z, second.w};
    UNROLLED
    for (int i = 0; i < CHUNK_CHANNELS; i++)
        loaded.values[i] = from.wide ? (int32_t)words[i] : (int16_t)(words[i / 2] >> i % 2 * 16);
    return loaded;
}

// The planes are limbs 0, 1, 0 + 1, 2, 0 + 2 and 1 + 2, so fewer limbs use the first few.
DEVICE void store_planes(const Split &split, size_t byte, const int (&values)[WORD_BYTES]) {
    uint32_t words[MOST_PLANES] = {};
    UNROLLED
    for (int i = 0; i < WORD_BYTES; i++) {
        int upper = split.limbs > 1 ? (values[i] + 64) >> 7 : 0;
        int top = split.limbs > 2 ? (upper + 64) >> 7 : 0;
        int low = values[i] - 128 * upper, middle = upper - 128 * top;
        int bytes[MOST_PLANES] = {low, middle, low + middle, top, low + top, middle + top};
        UNROLLED
        for (int plane = 0; plane < MOST_PLANES; plane++)
            words[plane] |= (uint32_t)(uint8_t)bytes[plane] << 8 * i;
    }
    UNROLLED
    for (int plane = 0; plane < MOST_PLANES; plane++)
        if (plane < planes_for(split.limbs))
            *(uint32_t *)(split.planes + plane * split.plane_bytes + byte) = words[plane];
}

static __global__ void __launch_bounds__(THREADS) split_rows_entry(GRID_CONSTANT Split split) {
    unsigned index = blockIdx.x * THREADS + threadIdx.x;
    int row = (int)(index / split.chunks), chunk = (int)(index % split.chunks);
    if (row >= split.rows)
        return;
    Chunk loaded = load_chunk(split.from, split.first_row + row, split.first_chunk + chunk);
    const int *v = loaded.values;
    store_planes(split, (size_t)index * CHUNK_CHANNELS, {v[0], v[1], v[2], v[3]});
    store_planes(split, (size_t)index * CHUNK_CHANNELS + WORD_BYTES, {v[4], v[5], v[6], v[7]});
}

// A thread takes one chunk of four rows, and so has a word for each of eight lines.
static __global__ void __launch_bounds__(THREADS) split_columns_entry(GRID_CONSTANT Split split) {
    unsigned index = blockIdx.x * THREADS + threadIdx.x, words = split.rows / WORD_BYTES;
    int row = (int)(index % words) * WORD_BYTES, chunk = (int)(index / words);
    if (chunk >= split.chunks)
        return;
    Chunk rows[WORD_BYTES];
    UNROLLED
    for (int i = 0; i < WORD_BYTES; i++)
        rows[i] = load_chunk(split.from, split.first_row + row + i, split.first_chunk + chunk);
    UNROLLED
    for (int i = 0; i < CHUNK_CHANNELS; i++)
        store_planes(split, (size_t)(chunk * CHUNK_CHANNELS + i) * split.rows + row,
                     {rows[0].values[i], rows[1].values[i], rows[2].values[i], rows[3].values[i]});
}

static dim3 blocks_for(size_t threads) { return {(unsigned)((threads + THREADS - 1) / THREADS)}; }

void launch_split(CudaQueue *queue, const Split *split) {
    size_t threads = (size_t)split->rows * split->chunks / (split->transposed ? WORD_BYTES : 1);
    launch_kernel(queue, split->transposed ? split_columns_entry : split_rows_entry,
                  blocks_for(threads), THREADS, 0, *split);
}

// Limbs i and j contribute 128^(i + j) (P[i + j] - P[i] - P[j]), and limb i alone 128^2i P[i].
DEVICE int64_t plane_weight(int plane, int limbs) {
    int64_t a = 1, b = limbs > 1 ? 1 << 7 : 0, c = limbs > 2 ? 1 << 14 : 0;
    int64_t weights[MOST_PLANES] = {a * (a - b - c), b * (b - a - c), a * b,
                                    c * (c - a - b), a * c,           b * c};
    return weights[plane];
}

DEVICE void finish_cells(const Total &total, int row, int column, const int64_t *sums) {
    const Finish *finish = &total.finish;
    int period = row, place = take_remainder(period, total.row_period);
    int lanes = clamp_int(total.columns - column, 0, LANES);
    if (!lanes || (total.for_weights && place >= total.group_channels))
        return;
    size_t index = total.for_weights ? (size_t)period * total.group_channels + place : row;
    size_t range = total.for_weights ? (size_t)total.group * total.group_channels + place
                                     : (size_t)period * total.groups + total.group;
    int channel = total.group * total.columns + column;
    index = index * total.groups * total.columns + channel;
    if (hand_over_sums(finish, index, sums, lanes))
        return;
    Vec value = finish_sum({(float)sums[0], (float)sums[1], (float)sums[2], (float)sums[3]},
                           finish_unit(finish, vec_load(finish->column_ranges + channel, lanes)),
                           finish_unit(finish, vec(finish->row_ranges[range])),
                           finish->bias ? vec_load(finish->bias + channel, lanes) : vec(0));
    vec_store(finish->result + index, value, lanes);
    if (!total.for_weights)
        check_guard(finish->fault, vec_guard(vec(0), value), lanes);
}

static __global__ void __launch_bounds__(THREADS) total_entry(GRID_CONSTANT Total total) {
    unsigned cell = (blockIdx.x * THREADS + threadIdx.x) * LANES;
    int row = (int)(cell / total.padded_columns), column = (int)(cell % total.padded_columns);
    if (row >= total.rows)
        return;
    int64_t sums[LANES] = {};
    UNROLLED
    for (int plane = 0; plane < MOST_PLANES; plane++)
        if (plane < planes_for(total.limbs)) {
            VecInt part = ints_load(total.planes + plane * total.plane_cells + cell, LANES);
            uint32_t words[LANES] = {part.x, part.y, part.z, part.w};
            UNROLLED
            for (int i = 0; i < LANES; i++)
                sums[i] += plane_weight(plane, total.limbs) * (int32_t)words[i];
        }
    UNROLLED
    for (int i = 0; i < LANES; i++) {
        if (!total.first_pass)
            sums[i] += total.carried[cell + i];
        if (!total.last_pass)
            total.carried[cell + i] = sums[i];
    }
    if (total.last_pass)
        finish_cells(total, total.first_row + row, column, sums);
}

void launch_total(CudaQueue *queue, const Total *total) {
    launch_kernel(queue, total_entry,
                  blocks_for((size_t)total->rows * total->padded_columns / LANES), THREADS, 0,
                  *total);
}
