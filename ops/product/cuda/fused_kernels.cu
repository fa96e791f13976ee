#include "ops/product/cuda/fused_loads.cuh"

enum { HIGH_BYTES = 0x7531, LOW_BYTES = 0x6420 };

template <bool FOR_WEIGHTS>
DEVICE Work work_of_block(const FusedArguments &args, int rows, int columns) {
    Work work;
    // Blocks that read the same data are neighbours, so that it is still in the cache.
    int tile = (int)blockIdx.x;
    work.first_column = take_remainder(tile, args.column_tiles) * columns;
    work.phase_x = FOR_WEIGHTS ? 0 : take_remainder(tile, args.axis[AXIS_X].phase_count);
    work.phase_y = FOR_WEIGHTS ? 0 : take_remainder(tile, args.axis[AXIS_Y].phase_count);
    work.first_row = tile * rows;
    work.group = (int)blockIdx.z;
    work.down = args.axis[AXIS_Y].phases[work.phase_y];
    work.across = args.axis[AXIS_X].phases[work.phase_x];
    work.pixels = args.samples * work.down.positions * work.across.positions;
    work.chunks = work.down.taps * work.across.taps * args.chunks_per_tap.value;
    int steps =
        FOR_WEIGHTS ? divide_up(work.pixels, STEP_TERMS) : divide_up(work.chunks, STEP_CHUNKS);
    work.first_step = (int)blockIdx.y * args.steps_per_split;
    work.steps = clamp_int(steps - work.first_step, 0, args.steps_per_split);
    return work;
}

// A warp's sums: DOWN x ACROSS tiles of 16 x 8.
template <int DOWN, int ACROSS> struct Sums {
    int32_t high[DOWN][ACROSS][4], middle[DOWN][ACROSS][4], low[DOWN][ACROSS][4];
};

template <typename Loads, int DOWN, int ACROSS>
DEVICE void multiply_stage(Sums<DOWN, ACROSS> &sums, const uint4 *stage, int row, int column,
                           int lane, bool one_byte) {
    // A value that fits one byte goes through the product of signed bytes alone.
    unsigned signed_bytes = one_byte ? LOW_BYTES : HIGH_BYTES;
    uint32_t pairs[4], b_high[ACROSS][2], b_low[ACROSS][2], a_high[4], a_low[4];
    UNROLLED
    for (int j = 0; j < ACROSS; j++) {
        Loads::Straight::load(pairs, stage + Loads::Windowed::CHUNKS, column + 8 * j, lane);
        UNROLLED
        for (int r = 0; r < 2; r++) {
            b_high[j][r] = __byte_perm(pairs[2 * r], pairs[2 * r + 1], signed_bytes);
            b_low[j][r] = __byte_perm(pairs[2 * r], pairs[2 * r + 1], LOW_BYTES);
        }
    }
    UNROLLED
    for (int i = 0; i < DOWN; i++) {
        UNROLLED
        for (int half = 0; half < 2; half++) {
            Loads::Windowed::load(pairs, stage, row + 16 * i + 8 * half, lane);
            UNROLLED
            for (int r = 0; r < 2; r++) {
                a_high[2 * r + half] = __byte_perm(pairs[2 * r], pairs[2 * r + 1], signed_bytes);
                a_low[2 * r + half] = __byte_perm(pairs[2 * r], pairs[2 * r + 1], LOW_BYTES);
            }
        }
        UNROLLED
        for (int j = 0; j < ACROSS; j++)
            multiply_bytes<true, true>(sums.high[i][j], a_high, b_high[j]);
        if (one_byte)
            continue;
        // The two products that share a sum stand apart, so that neither waits for the other.
        UNROLLED
        for (int j = 0; j < ACROSS; j++)
            multiply_bytes<true, false>(sums.middle[i][j], a_high, b_low[j]);
        UNROLLED
        for (int j = 0; j < ACROSS; j++)
            multiply_bytes<false, false>(sums.low[i][j], a_low, b_low[j]);
        UNROLLED
        for (int j = 0; j < ACROSS; j++)
            multiply_bytes<false, true>(sums.middle[i][j], a_low, b_high[j]);
    }
}

// Copies run STAGES - 1 steps ahead. A step's one barrier tells each thread that all copies of this
// step have arrived, and that all warps have left the stage that the next copies overwrite.
template <typename Loads, int DOWN, int ACROSS>
DEVICE void sum_terms(Sums<DOWN, ACROSS> &sums, const FusedArguments &args, const Work &work,
                      int thread, int row, int column) {
    uint4 *stages = (uint4 *)shared_memory();
    Loads loads(args, work, thread);
    for (int step = 1 - STAGES; step < work.steps; step++) {
        if (step >= 0) {
            wait_for_copies<STAGES - 2>();
            __syncthreads();
        }
        unsigned ahead = step + STAGES - 1;
        if ((int)ahead < work.steps)
            loads.start(args, work, thread, ahead, stages + ahead % STAGES * Loads::STAGE_CHUNKS);
        commit_copies();
        if (step >= 0)
            multiply_stage<Loads>(sums, stages + (unsigned)step % STAGES * Loads::STAGE_CHUNKS, row,
                                  column, thread % WARP_THREADS, args.one_byte);
    }
}

// Adds the block's part to its tile's totals. The block that arrives last reads them back and
// returns true.
template <int COUNT, int THREADS>
DEVICE bool gather_splits(int64_t (&sums)[COUNT], const FusedArguments &args, int thread) {
    size_t tile = (size_t)blockIdx.z * gridDim.x + blockIdx.x;
    unsigned long long *totals = args.totals + tile * COUNT * THREADS + thread;
    UNROLLED
    for (int i = 0; i < COUNT; i++)
        if (sums[i])
            atomicAdd(totals + i * THREADS, (unsigned long long)sums[i]);
    __threadfence();
    __syncthreads();
    unsigned *earlier = (unsigned *)shared_memory();
    if (thread == 0) {
        *earlier = atomicAdd(args.arrivals + tile, 1U);
        __threadfence();
    }
    __syncthreads();
    // The remainder lets a launch be timed again without clearing.
    if (*earlier % gridDim.y != gridDim.y - 1)
        return false;
    UNROLLED
    for (int i = 0; i < COUNT; i++)
        sums[i] = (int64_t)((const volatile unsigned long long *)totals)[i * THREADS];
    return true;
}

// A row of the result, from the group's first column. One that is only padding has no `values`.
struct ResultRow {
    float *values;
    float range;
};

template <bool FOR_WEIGHTS>
DEVICE ResultRow result_row(const FusedArguments &args, const Work &work, int row) {
    const FusedAxis &down = args.axis[AXIS_Y], &across = args.axis[AXIS_X];
    bool real;
    int index, range;
    if (FOR_WEIGHTS) {
        int tap = row / CHUNK_CHANNELS;
        int channel =
            take_remainder(tap, args.chunks_per_tap) * CHUNK_CHANNELS + row % CHUNK_CHANNELS;
        real = row / CHUNK_CHANNELS < work.chunks && channel < args.group_channels;
        index = tap * args.group_channels + channel;
        range = work.group * args.group_channels + (real ? channel : 0);
    } else {
        real = row < work.pixels;
        int sample = real ? row : 0;
        int x = take_remainder(sample, work.across.by_positions) * across.phase_count.value;
        int y = take_remainder(sample, work.down.by_positions) * down.phase_count.value;
        index = (sample * down.to_size + y + work.phase_y) * across.to_size + x + work.phase_x;
        range = sample * args.groups + work.group;
    }
    float *first = args.finish.result + work.group * args.columns;
    return {real ? first + (size_t)index * (args.groups * args.columns) : nullptr,
            args.finish.row_ranges[range]};
}

template <bool PAIRED>
DEVICE void store_pair(ResultRow row, int column, int columns, float first, float second) {
    if (PAIRED && row.values && column < columns)
        *(uint2 *)(row.values + column) = uint2{__float_as_uint(first), __float_as_uint(second)};
    if (!PAIRED && row.values && column < columns)
        row.values[column] = first;
    if (!PAIRED && row.values && column + 1 < columns)
        row.values[column + 1] = second;
}

// The four sums that a thread has of each 16 x 8 tile are two columns of two rows. Padding borrows
// a real row's or column's range, so this needs no branches, and is finite if the real results are.
template <int DOWN, int ACROSS, bool PAIRED>
DEVICE Vec finish_tiles(const int64_t *sums, const FusedArguments &args, const Work &work,
                        const ResultRow (&rows)[DOWN][2], int first_column) {
    const Finish *finish = &args.finish;
    Vec guard = vec(0);
    Vec column_units[ACROSS], biases[ACROSS];
    UNROLLED
    for (int j = 0; j < ACROSS; j++) {
        int left = work.group * args.columns + min_int(first_column + 8 * j, args.columns - 1);
        int right = work.group * args.columns + min_int(first_column + 8 * j + 1, args.columns - 1);
        const float *ranges = finish->column_ranges, *bias = finish->bias;
        column_units[j] =
            finish_unit(finish, {ranges[left], ranges[right], ranges[left], ranges[right]});
        biases[j] = bias ? Vec{bias[left], bias[right], bias[left], bias[right]} : vec(0);
    }
    UNROLLED
    for (int i = 0; i < DOWN; i++) {
        ResultRow upper = rows[i][0], lower = rows[i][1];
        Vec row_unit = finish_unit(finish, {upper.range, upper.range, lower.range, lower.range});
        UNROLLED
        for (int j = 0; j < ACROSS; j++) {
            const int64_t *sum = sums + (i * ACROSS + j) * 4;
            Vec value = finish_sum({(float)sum[0], (float)sum[1], (float)sum[2], (float)sum[3]},
                                   column_units[j], row_unit, biases[j]);
            store_pair<PAIRED>(upper, first_column + 8 * j, args.columns, value.x, value.y);
            store_pair<PAIRED>(lower, first_column + 8 * j, args.columns, value.z, value.w);
            guard = vec_guard(guard, value);
        }
    }
    return guard;
}

template <int DOWN, int ACROSS>
DEVICE void hand_over_tiles(const int64_t *sums, const FusedArguments &args,
                            const ResultRow (&rows)[DOWN][2], int first_column) {
    UNROLLED
    for (int n = 0; n < DOWN * ACROSS * 4; n++) {
        const float *row = rows[n / 4 / ACROSS][n / 2 % 2].values;
        int column = first_column + 8 * (n / 4 % ACROSS) + n % 2;
        if (row && column < args.columns)
            args.finish.exact_sums[row - args.finish.result + column] = sums[n];
    }
}

template <int DOWN, int ACROSS, bool FOR_WEIGHTS>
DEVICE void finish_warp(const int64_t *sums, const FusedArguments &args, const Work &work, int row,
                        int column) {
    ResultRow rows[DOWN][2];
    UNROLLED
    for (int i = 0; i < 2 * DOWN; i++)
        rows[i / 2][i % 2] = result_row<FOR_WEIGHTS>(args, work, row + 8 * i);
    if (FOR_WEIGHTS && args.finish.exact_sums)
        return hand_over_tiles<DOWN, ACROSS>(sums, args, rows, column);
    bool paired = args.columns % 2 == 0 && (uintptr_t)args.finish.result % sizeof(uint2) == 0;
    Vec guard = paired ? finish_tiles<DOWN, ACROSS, true>(sums, args, work, rows, column)
                       : finish_tiles<DOWN, ACROSS, false>(sums, args, work, rows, column);
    if (!FOR_WEIGHTS)
        check_guard(args.finish.fault, guard, LANES);
}

// Reads the block's results back while they are in the cache. Its threads are laid out as a tile
// kernel's are: vectors of columns by parts of the slot.
template <int PARTS> DEVICE void take_moments(const FusedArguments &args, const Work &work) {
    __syncthreads();
    int column = work.first_column + (int)threadIdx.x * LANES;
    Tile tile = {};
    tile.slot = work.first_row / SLOT_ROWS;
    tile.slot_rows = SLOT_ROWS;
    tile.rows = SLOT_ROWS / PARTS;
    tile.offset = (size_t)work.first_row + threadIdx.y * tile.rows;
    tile.lanes = clamp_int(args.columns - column, 0, LANES);
    tile.channel = work.group * args.columns + (tile.lanes ? column : 0);
    tile.leader = threadIdx.y == 0;
    take_slot_moments(&args.moments, tile);
}

// As many as fit a multiprocessor without spilling registers.
constexpr int resident_blocks(int shape, bool for_weights) {
    return shape == TILE_128_64                  ? 1
           : shape == TILE_128_32 && for_weights ? 2
           : shape < TILE_128_16                 ? 3
                                                 : 4;
}

template <int SHAPE> struct Block {
    static constexpr int ROWS = tile_shapes[SHAPE].rows, COLUMNS = tile_shapes[SHAPE].columns;
    static constexpr int WARPS_DOWN = tile_shapes[SHAPE].warps_down;
    static constexpr int WARPS_ACROSS = tile_shapes[SHAPE].warps_across;
    static constexpr int THREADS = WARPS_DOWN * WARPS_ACROSS * WARP_THREADS;
    static constexpr int PARTS = THREADS / (COLUMNS / LANES);
    static constexpr int DOWN = ROWS / WARPS_DOWN / 16, ACROSS = COLUMNS / WARPS_ACROSS / 8;
};

template <int SHAPE, bool FOR_WEIGHTS>
static __global__ void __launch_bounds__(Block<SHAPE>::THREADS, resident_blocks(SHAPE, FOR_WEIGHTS))
    fused_entry(GRID_CONSTANT FusedArguments args) {
#if HAS_SM_80
    typedef Block<SHAPE> B;
    enum { DOWN = B::DOWN, ACROSS = B::ACROSS, COUNT = DOWN * ACROSS * 4 };
    Work work = work_of_block<FOR_WEIGHTS>(args, B::ROWS, B::COLUMNS);
    int thread = thread_in_block(), warp = thread / WARP_THREADS, lane = thread % WARP_THREADS;
    int row = warp % B::WARPS_DOWN * DOWN * 16, column = warp / B::WARPS_DOWN * ACROSS * 8;
    Sums<DOWN, ACROSS> parts = {};
    sum_terms<Loader<B::ROWS, B::COLUMNS, B::THREADS, FOR_WEIGHTS>>(parts, args, work, thread, row,
                                                                    column);
    int64_t sums[COUNT];
    int high_weight = args.one_byte ? 1 : 65536;
    UNROLLED
    for (int n = 0; n < COUNT; n++) {
        int i = n / 4 / ACROSS, j = n / 4 % ACROSS, r = n % 4;
        sums[n] = (int64_t)parts.high[i][j][r] * high_weight +
                  (int64_t)parts.middle[i][j][r] * 256 + (uint32_t)parts.low[i][j][r];
    }
    if (gridDim.y > 1 && !gather_splits<COUNT, B::THREADS>(sums, args, thread))
        return;
    finish_warp<DOWN, ACROSS, FOR_WEIGHTS>(sums, args, work, work.first_row + row + lane / 4,
                                           work.first_column + column + lane % 4 * 2);
    if (!FOR_WEIGHTS && B::ROWS == SLOT_ROWS && args.moments.moments)
        take_moments<B::PARTS>(args, work);
#endif
}

template <int SHAPE> static void launch_shape(CudaQueue *queue, const FusedArguments &args) {
    typedef Block<SHAPE> B;
    if (args.tile_shape == SHAPE)
        launch_kernel(
            queue, args.for_weights ? fused_entry<SHAPE, true> : fused_entry<SHAPE, false>,
            dim3(args.tiles, args.splits, args.groups), dim3(B::THREADS / B::PARTS, B::PARTS),
            sizeof(uint4[STAGES][B::ROWS + B::COLUMNS][STEP_CHUNKS]), args);
    else if constexpr (SHAPE + 1 < TILE_SHAPE_COUNT)
        launch_shape<SHAPE + 1>(queue, args);
}

void launch_fused(const Launch *launch, void *queue) {
    launch_shape<0>((CudaQueue *)queue, *(const FusedArguments *)launch->arguments);
}
