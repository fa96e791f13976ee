// The direct and transposed products on the CPU.
#include "ops/product/cpu/microkernel.h"

typedef struct {
    const WindowArguments *args;
    const int32_t *data, *weights;
    int group;
    PanelColumns columns;
} Panel;

INLINE void store_tile(TileShape shape, const Panel *panel, const PixelTile *tile,
                       const Vec *sums) {
    const Finish *finish = &panel->args->finish;
    const PanelColumns *columns = &panel->columns;
    int groups = panel->args->panels.groups;
    size_t stride = (size_t)groups * panel->args->panels.group_channels;
    size_t step = tile->pixels->step * stride;
    float *result = finish->result + columns->first_channel;
    int lanes[MOST_VECTORS];
    UNROLLED
    for (int v = 0; v < shape.vectors; v++)
        lanes[v] = lanes_of_vector(columns, v);
    // The padding's sums are zero, so every lane can go through the guards.
    Vec guards[2] = {vec(0), vec(0)};
    UNROLLED
    for (int i = 0; i < TILE_RUNS; i++) {
        PixelRun run = tile->runs[i];
        Vec unit = finish_unit(finish,
                               vec(finish->row_ranges[(size_t)run.sample * groups + panel->group]));
        float *to = result + run.to * stride;
        UNROLLED
        for (int row = 0; row < shape.run_length; row++, to += step) {
            if (row >= run.length)
                continue;
            UNROLLED
            for (int v = 0; v < shape.vectors; v++) {
                Vec value = finish_sum(sums[(i * shape.run_length + row) * shape.vectors + v],
                                       columns->units[v], unit, columns->bias[v]);
                vec_store(to + v * LANES, value, lanes[v]);
                guards[(row + v) % 2] = vec_guard(guards[(row + v) % 2], value);
            }
        }
    }
    check_guard(finish->fault, guards[0] + guards[1], LANES);
}

INLINE void run_tile(const Panel *panel, const PixelTile *tile, int run_length, int vectors) {
    const TileShape shape = {TILE_RUNS, run_length, vectors, DATA_BLOCK / 2};
    TileOperands operands = {.vectors = panel->weights};
    UNROLLED
    for (int i = 0; i < TILE_RUNS; i++)
        operands.runs[i] = panel->data + tile->runs[i].from;
    VecInt low[TILE_SUMS];
    VecInt high[TILE_SUMS];
    Vec sums[TILE_SUMS];
    UNROLLED
    for (int i = 0; i < tile_sum_count(shape); i++)
        low[i] = ints(0);

    TermList list = tile->pixels->terms;
    int terms_per_carry = panel->args->terms_per_carry;
    add_terms(shape, &operands, list.terms, list.terms + min_int(list.count, terms_per_carry), low);
    if (list.count > terms_per_carry) {
        carry(shape, low, high, true);
        TermList rest = {list.terms + terms_per_carry, list.count - terms_per_carry};
        add_terms_with_carries(shape, &operands, rest, terms_per_carry, low, high);
        UNROLLED
        for (int i = 0; i < tile_sum_count(shape); i++)
            sums[i] = sum_to_float(low[i], high[i]);
    } else {
        UNROLLED
        for (int i = 0; i < tile_sum_count(shape); i++)
            sums[i] = ints_to_vec(low[i]);
    }
    store_tile(shape, panel, tile, sums);
}

static void run_panel(const Panel *panel, const PixelTile *first, const PixelTile *end) {
    for (const PixelTile *tile = first; tile < end; tile++) {
#define RUN_TILE(run_length, vectors) run_tile(panel, tile, run_length, vectors)
        WITH_TILE_WIDTH(tile->pixels->run_length, panel->columns.vectors, RUN_TILE);
    }
}

// Tiles come innermost in the tasks' order, so that a thread keeps its weights for long.
static void run_task(void *context, int index, int thread) {
    (void)thread;
    enum { TILES_TOGETHER = 16 };
    const WindowArguments *args = context;
    int tile_tasks = divide_up(args->tile_count, args->tiles_per_task);
    int panel_tasks = divide_up(args->panels.panels, args->panels_per_task);
    int first_tile = index % tile_tasks * args->tiles_per_task;
    int end_tile = min_int(first_tile + args->tiles_per_task, args->tile_count);
    int first_panel = index / tile_tasks % panel_tasks * args->panels_per_task;
    int end_panel = min_int(first_panel + args->panels_per_task, args->panels.panels);
    Panel panel = {.args = args, .group = index / tile_tasks / panel_tasks};
    panel.data = args->data + panel.group * args->data_group_stride;
    for (int tile = first_tile; tile < end_tile; tile += TILES_TOGETHER)
        for (int i = first_panel; i < end_panel; i++) {
            panel.weights = args->weights + panel.group * args->weight_group_stride +
                            i * args->weight_panel_stride;
            panel.columns = open_panel(args->panels, &args->finish, panel.group, i);
            run_panel(&panel, args->tiles + tile,
                      args->tiles + min_int(tile + TILES_TOGETHER, end_tile));
        }
}

KernelFunction ON_TARGET(window_product);

void ON_TARGET(window_product)(const Launch *launch, void *queue) {
    (void)queue;
    const WindowArguments *args = launch->arguments;
    run_tasks(args->panels.groups * divide_up(args->panels.panels, args->panels_per_task) *
                  divide_up(args->tile_count, args->tiles_per_task),
              run_task, launch->arguments);
}
