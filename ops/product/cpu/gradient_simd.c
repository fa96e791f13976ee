// The weight gradient on the CPU.
#include "ops/product/cpu/microkernel.h"

typedef struct {
    const GradientArguments *args;
    int group, panel;
    const ChannelTile *tiles;
    int tile_count;
    PanelColumns columns;
    int vectors; // of each row of a tile
} Job;

// Panels come innermost, so that a thread keeps to the same rows of the weights, as it does when it
// updates and rounds them.
static Job open_job(const GradientArguments *args, int index) {
    int panels = args->panels.groups * args->panels.panels;
    int first_tile = index / panels * args->tiles_per_job;
    Job job = {.args = args,
               .group = index % panels / args->panels.panels,
               .panel = index % args->panels.panels,
               .tiles = args->tiles + first_tile,
               .tile_count = min_int(args->tiles_per_job, args->tile_count - first_tile)};
    job.columns = open_panel(args->panels, &args->finish, job.group, job.panel);
    job.vectors = args->run_length > 1 ? args->panels.vectors : job.columns.vectors;
    return job;
}

// For bytes. Tiles of one tap share them, and a job's taps come round in turn.
typedef int32_t Starts[MOST_VECTORS * LANES];

static void add_to_tile(const Job *job, const ChannelTile *tile, const PixelBlock *block,
                        TileSums *sums, SumMode mode, Starts *starts) {
    const GradientArguments *args = job->args;
    const int32_t *input = args->input + job->group * args->input_group_stride + block->input;
    TileOperands operands = {.shape = {tile->runs, args->run_length, job->vectors},
                             .vectors = args->output + job->group * args->output_group_stride +
                                        job->panel * args->output_panel_stride + block->output};
    for (int i = 0; i < tile->runs; i++) {
        // A spare run repeats the first.
        unsigned channel = tile->first_channel + i * args->run_length;
        channel = channel < (unsigned)args->group_inputs ? channel : (unsigned)tile->first_channel;
        operands.runs[i] =
            input + channel / DATA_BLOCK * args->input_block_stride + channel % DATA_BLOCK;
    }
    TermList list = block->by_tap[tile->tap];
    if (args->bytes) {
        int index = (int)(tile - job->tiles);
        if (index < args->taps)
            ON_TARGET(find_starts)(operands.vectors, job->vectors, list, starts[index]);
        operands.starts = starts[index % args->taps];
    }
    if (args->limbs.broadcast)
        sum_limbs(ON_TARGET(sum_channel_rows), &operands, args->limbs, list, mode, sums);
    else
        ON_TARGET(sum_channel_rows)(&operands, list, mode, sums);
}

// Adds `parts` partial sums, which lie `part_stride` apart.
INLINE void add_parts(const TileSums *sums, int index, int sets, int parts, size_t part_stride,
                      VecInt *low, VecInt *high) {
    for (int set = 0; set < sets; set++) {
        low[set] = sums[set].low[index];
        high[set] = sums[set].high[index];
        for (int part = 1; part < parts; part++) {
            const TileSums *next = &sums[part * part_stride + set];
            high[set] += next->high[index] + carry_of(low[set]);
            low[set] = after_carry(low[set]) + next->low[index];
        }
    }
}

INLINE Vec total_of(const TileSums *sums, int index, int sets, int parts, size_t part_stride) {
    VecInt low[LIMB_WEIGHTS];
    VecInt high[LIMB_WEIGHTS];
    add_parts(sums, index, sets, parts, part_stride, low, high);
    // Without limbs, only a sum over millions of pixels is too large for the quick conversion.
    Vec sum = sum_to_float(low[0], high[0]);
    bool wide = sets > 1 || mask_any(vec_greater(vec_abs(sum), vec(0x1p47F)), LANES);
    return wide ? wide_sum_to_float(low, high, sets) : sum;
}

// Where a tile's sums go.
typedef struct {
    size_t first, stride;
    int rows;
} Destination;

INLINE Destination destination_of(const Job *job, const ChannelTile *tile) {
    const GradientArguments *args = job->args;
    size_t stride = (size_t)args->panels.groups * args->panels.group_channels;
    size_t row = (size_t)tile->tap * args->group_inputs + tile->first_channel;
    return (Destination){
        row * stride + job->columns.first_channel, stride,
        min_int(tile->runs * args->run_length, args->group_inputs - tile->first_channel)};
}

INLINE void prefetch_result(const Job *job, const ChannelTile *tile) {
    const Finish *finish = &job->args->finish;
    Destination to = destination_of(job, tile);
    for (int row = 0; row < to.rows; row++)
        for (int v = 0; v < job->columns.vectors; v++) {
            size_t index = to.first + row * to.stride + v * LANES;
            if (finish->exact_sums) {
                prefetch_to_write(finish->exact_sums + index);
                prefetch_to_write(finish->exact_sums + index + LANES / 2);
            } else {
                prefetch_to_write(finish->result + index);
            }
        }
}

// `quick` is for whole vectors of sums that are in one part and known to be small.
INLINE void store_floats(const Job *job, const ChannelTile *tile, const TileSums *sums, int parts,
                         size_t part_stride, bool quick) {
    const GradientArguments *args = job->args;
    const Finish finish = args->finish;
    Destination to = destination_of(job, tile);
    const float *ranges = finish.row_ranges + job->group * args->group_inputs + tile->first_channel;
    int vectors = quick ? MOST_VECTORS : job->columns.vectors;
    for (int row = 0; row < to.rows; row++) {
        Vec unit = finish_unit(&finish, vec(ranges[row]));
        float *result = finish.result + to.first + row * to.stride;
        UNROLLED
        for (int v = 0; v < MOST_VECTORS; v++) {
            if (v >= vectors)
                continue;
            int index = row * (quick ? MOST_VECTORS : job->vectors) + v;
            Vec sum = quick ? sum_to_float(sums->low[index], sums->high[index])
                      : args->limbs.broadcast
                          ? total_of(sums, index, LIMB_WEIGHTS, parts, part_stride)
                          : total_of(sums, index, 1, parts, part_stride);
            vec_store(result + v * LANES, finish_sum(sum, job->columns.units[v], unit, vec(0)),
                      quick ? LANES : lanes_of_vector(&job->columns, v));
        }
    }
}

INLINE void store_exact_sums(const Job *job, const ChannelTile *tile, const TileSums *sums,
                             int sets, int parts, size_t part_stride) {
    Destination to = destination_of(job, tile);
    int64_t *exact = job->args->finish.exact_sums + to.first;
    for (int row = 0; row < to.rows; row++, exact += to.stride)
        for (int v = 0; v < job->columns.vectors; v++) {
            VecInt low[LIMB_WEIGHTS];
            VecInt high[LIMB_WEIGHTS];
            add_parts(sums, row * job->vectors + v, sets, parts, part_stride, low, high);
            Wide sum;
            widen_sum(&sum, low, high, sets);
            int lanes = lanes_of_vector(&job->columns, v);
            if (lanes == LANES)
                memcpy(exact + v * LANES, &sum, sizeof sum);
            else
                for (int lane = 0; lane < lanes; lane++)
                    exact[v * LANES + lane] = sum[lane];
        }
}

static void store_tile(const Job *job, const ChannelTile *tile, const TileSums *sums, int parts,
                       size_t part_stride) {
    const GradientArguments *args = job->args;
    if (args->finish.exact_sums && args->limbs.broadcast)
        store_exact_sums(job, tile, sums, LIMB_WEIGHTS, parts, part_stride);
    else if (args->finish.exact_sums)
        store_exact_sums(job, tile, sums, 1, parts, part_stride);
    else if (parts == 1 && args->small_sums && job->columns.channels == MOST_VECTORS * LANES)
        store_floats(job, tile, sums, 1, 0, true);
    else
        store_floats(job, tile, sums, parts, part_stride, false);
}

// Splits come outermost in the tasks' order, so that a thread keeps to the same pixels.
static void gradient_task(void *context, int index, int thread) {
    (void)thread;
    const GradientArguments *args = context;
    int jobs = gradient_jobs(args);
    Job job = open_job(args, index % jobs);
    int64_t split = index / jobs;
    const PixelBlock *first = args->blocks + split * args->block_count / args->splits;
    const PixelBlock *last = args->blocks + (split + 1) * args->block_count / args->splits - 1;
    size_t sets = sum_sets(args->limbs);
    TileSums own[MOST_TILES_PER_TASK];
    _Alignas(VecInt) Starts starts[MOST_TILES_PER_TASK];
    TileSums *sums = args->splits > 1 ? (TileSums *)args->partial_sums +
                                            (size_t)index * args->tiles_per_job * sets
                                      : own;
    for (const PixelBlock *block = first; block <= last; block++)
        for (int i = 0; i < job.tile_count; i++) {
            TileSums *tile_sums = args->block_count == 1 ? sums : sums + i * sets;
            if (block == last && args->splits == 1)
                prefetch_result(&job, &job.tiles[i]);
            add_to_tile(&job, &job.tiles[i], block, tile_sums, block == first ? SUMS_SET : SUMS_ADD,
                        starts);
            if (block == last && args->splits == 1)
                store_tile(&job, &job.tiles[i], tile_sums, 1, 0);
        }
}

static void add_splits(void *context, int index, int thread) {
    (void)thread;
    const GradientArguments *args = context;
    Job job = open_job(args, index / args->tiles_per_job);
    size_t sets = sum_sets(args->limbs);
    if (index % args->tiles_per_job < job.tile_count)
        store_tile(&job, &job.tiles[index % args->tiles_per_job],
                   (TileSums *)args->partial_sums + index * sets, args->splits,
                   sets * gradient_jobs(args) * args->tiles_per_job);
}

KernelFunction ON_TARGET(weight_gradient);

void ON_TARGET(weight_gradient)(const Launch *launch, void *queue) {
    (void)queue;
    const GradientArguments *args = launch->arguments;
    run_tasks(gradient_jobs(args) * args->splits, gradient_task, launch->arguments);
    if (args->splits > 1)
        run_tasks(gradient_jobs(args) * args->tiles_per_job, add_splits, launch->arguments);
}
