// The direct and transposed products on the CPU.
#include "ops/product/cpu/microkernel.h"

typedef struct {
    const WindowArguments *args;
    const int32_t *data, *weights, *starts;
    const float *ranges;
    float *result;
    size_t groups, stride; // of the ranges, and of the result
    int prefetched_blocks;
    PanelColumns columns;
} Panel;

INLINE size_t panel_channels(const WindowArguments *args) {
    return (size_t)args->panels.vectors * LANES;
}

// `panel` counts over all the groups.
INLINE int32_t *starts_of_panel(const WindowArguments *args, int panel) {
    return args->starts ? args->starts + panel_channels(args) * args->class_count * panel : NULL;
}

INLINE void prefetch_result(const Panel *panel, const PixelTile *tile, int vectors) {
    for (const PixelRun *run = tile->runs; run < tile->runs + TILE_RUNS; run++) {
        const float *to = panel->result + run->to * panel->stride;
        for (int row = 0; row < run->length; row++, to += tile->pixels->step * panel->stride) {
            UNROLLED
            for (int v = 0; v < vectors; v++)
                prefetch_to_write(to + v * LANES);
        }
    }
}

// With one tap, each block of channels is read so briefly that the processor cannot get ahead.
INLINE void prefetch_data(const Panel *panel, const PixelTile *tile) {
    enum { LINE_WORDS = 16 };
    const WindowArguments *args = panel->args;
    for (int i = 0; i < TILE_RUNS; i++) {
        int32_t from = tile->runs[i].from;
        if (i > 0 && from / LINE_WORDS == tile->runs[i - 1].from / LINE_WORDS)
            continue;
        for (int block = 0; block < panel->prefetched_blocks; block++)
            __builtin_prefetch(panel->data + from + block * args->data_block_stride, 0, 2);
    }
}

typedef enum { LOW_ONLY, LOW_AND_HIGH, BY_LIMBS } SumParts;

INLINE Vec sum_at(const TileSums *sums, int index, SumParts parts) {
    if (parts == LOW_ONLY)
        return ints_to_vec(sums->low[index]);
    if (parts == LOW_AND_HIGH)
        return sum_to_float(sums->low[index], sums->high[index]);
    VecInt low[LIMB_WEIGHTS] = {sums[0].low[index], sums[1].low[index], sums[2].low[index]};
    VecInt high[LIMB_WEIGHTS] = {sums[0].high[index], sums[1].high[index], sums[2].high[index]};
    return wide_sum_to_float(low, high, LIMB_WEIGHTS);
}

// The padding's sums are zero, so every lane can go through the guards.
INLINE void store_tile(const Panel *panel, const PixelTile *tile, const TileSums *sums,
                       int row_vectors, int vectors, bool whole, SumParts parts, Vec *guards) {
    const Finish *finish = &panel->args->finish;
    const PanelColumns *columns = &panel->columns;
    size_t step = tile->pixels->step * panel->stride;
    int run_sums = tile->pixels->run_length * row_vectors;
    for (int i = 0; i < TILE_RUNS; i++) {
        PixelRun run = tile->runs[i];
        Vec unit = finish_unit(finish, vec(panel->ranges[run.sample * panel->groups]));
        float *to = panel->result + run.to * panel->stride;
        for (int row = 0; row < run.length; row++, to += step) {
            UNROLLED
            for (int v = 0; v < vectors; v++) {
                int index = i * run_sums + row * row_vectors + v;
                Vec sum = sum_at(sums, index, parts);
                Vec value = finish_sum(sum, columns->units[v], unit, columns->bias[v]);
                vec_store(to + v * LANES, value,
                          whole || v + 1 < vectors ? LANES : lanes_of_vector(columns, v));
                guards[v] = vec_guard(guards[v], value);
            }
        }
    }
}

INLINE void run_tiles(Panel panel, const PixelTile *first, const PixelTile *end, int vectors) {
    Vec guards[MOST_VECTORS] = {vec(0)};
    bool whole = panel.columns.channels == vectors * LANES;
    for (const PixelTile *tile = first; tile < end; tile++) {
        const PixelClass *pixels = tile->pixels;
        TileShape shape = {TILE_RUNS, pixels->run_length,
                           pixels->run_length > 1 ? panel.args->panels.vectors : vectors};
        TileOperands operands = {.shape = shape, .vectors = panel.weights};
        if (panel.starts)
            operands.starts =
                panel.starts + (pixels - panel.args->classes) * panel_channels(panel.args);
        for (int i = 0; i < TILE_RUNS; i++)
            operands.runs[i] = panel.data + tile->runs[i].from;
        SumRows *sum_rows = ON_TARGET(sum_pixel_rows);
        SumParts parts = panel.args->limbs.broadcast                             ? BY_LIMBS
                         : pixels->terms.count > panel.args->terms_without_carry ? LOW_AND_HIGH
                                                                                 : LOW_ONLY;
        TileSums sums[LIMB_WEIGHTS];
        prefetch_result(&panel, tile + (tile + 1 < end), vectors);
        if (panel.prefetched_blocks)
            prefetch_data(&panel, tile + (tile + 1 < end));
        if (parts == BY_LIMBS)
            sum_limbs(sum_rows, &operands, panel.args->limbs, pixels->terms, SUMS_SET, sums);
        else
            sum_rows(&operands, pixels->terms, parts == LOW_ONLY ? SUMS_SET_LOW : SUMS_SET, sums);
        if (whole && parts == LOW_AND_HIGH)
            store_tile(&panel, tile, sums, shape.vectors, vectors, true, LOW_AND_HIGH, guards);
        else if (whole && parts == LOW_ONLY)
            store_tile(&panel, tile, sums, shape.vectors, vectors, true, LOW_ONLY, guards);
        else
            store_tile(&panel, tile, sums, shape.vectors, vectors, false, parts, guards);
    }
    for (int v = 0; v < vectors; v++)
        check_guard(panel.args->finish.fault, guards[v], LANES);
}

static void run_panel(const Panel *panel, const PixelTile *first, const PixelTile *end) {
    if (panel->columns.vectors == 1)
        run_tiles(*panel, first, end, 1);
    else if (panel->columns.vectors == MOST_VECTORS)
        run_tiles(*panel, first, end, MOST_VECTORS);
    else if (panel->columns.vectors == 2)
        run_tiles(*panel, first, end, 2);
    else
        run_tiles(*panel, first, end, MOST_VECTORS - 1);
}

// Tiles come innermost in the tasks' order, so that a thread keeps its weights for long.
static void window_task(void *context, int index, int thread) {
    (void)thread;
    enum { TILES_TOGETHER = 16 };
    const WindowArguments *args = context;
    int tile_tasks = divide_up(args->tile_count, args->tiles_per_task);
    int panel_tasks = divide_up(args->panels.panels, args->panels_per_task);
    int first_tile = index % tile_tasks * args->tiles_per_task;
    int end_tile = min_int(first_tile + args->tiles_per_task, args->tile_count);
    int first_panel = index / tile_tasks % panel_tasks * args->panels_per_task;
    int end_panel = min_int(first_panel + args->panels_per_task, args->panels.panels);
    int group = index / tile_tasks / panel_tasks;
    Panel panel = {.args = args,
                   .data = args->data + group * args->data_group_stride,
                   .ranges = args->finish.row_ranges + group,
                   .groups = args->panels.groups,
                   .stride = (size_t)args->panels.groups * args->panels.group_channels};
    for (int tile = first_tile; tile < end_tile; tile += TILES_TOGETHER)
        for (int i = first_panel; i < end_panel; i++) {
            panel.weights =
                args->weights + group * args->weight_group_stride + i * args->weight_panel_stride;
            panel.prefetched_blocks = i == first_panel ? args->prefetched_blocks : 0;
            panel.starts = starts_of_panel(args, group * args->panels.panels + i);
            panel.columns = open_panel(args->panels, &args->finish, group, i);
            panel.result = args->finish.result + panel.columns.first_channel;
            run_panel(&panel, args->tiles + tile,
                      args->tiles + min_int(tile + TILES_TOGETHER, end_tile));
        }
}

static void find_class_starts(void *context, int index, int thread) {
    (void)thread;
    const WindowArguments *args = context;
    ON_TARGET(find_starts)
    (args->weights + index / args->class_count * args->weight_panel_stride, args->panels.vectors,
     args->classes[index % args->class_count].terms, args->starts + index * panel_channels(args));
}

KernelFunction ON_TARGET(window_product);

void ON_TARGET(window_product)(const Launch *launch, void *queue) {
    (void)queue;
    const WindowArguments *args = launch->arguments;
    if (args->starts)
        run_tasks(args->panels.groups * args->panels.panels * args->class_count, find_class_starts,
                  launch->arguments);
    run_tasks(args->panels.groups * divide_up(args->panels.panels, args->panels_per_task) *
                  divide_up(args->tile_count, args->tiles_per_task),
              window_task, launch->arguments);
}
