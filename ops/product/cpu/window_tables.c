// Tables for the direct and transposed products.
#include "ops/product/cpu/tables.h"

#include <stdlib.h>

enum {
    MOST_TABLE_TERMS = 1 << 24,
    TASKS_PER_THREAD = 16,
    FEWEST_TERMS_PER_TASK = 512,
    EPILOGUE_IN_TERMS = 8,
    MOST_FOLLOWED_STREAMS = 8, // by a processor's own prefetcher
    // A task takes several panels while their weights fit in this.
    SHARED_PANEL_BYTES = 256 << 10,
};

// Positions along one axis of the result that the same taps reach.
typedef struct {
    int first, count;
} Span;

typedef struct {
    WindowAxis window;
    ProductKind kind;
    int from_length, to_length;
    int step; // between a span's positions
    Span *spans;
    int span_count;
    int *span_of; // by position
} Axis;

// Where a position's terms are measured from.
static int anchor(const Axis *axis, int position) {
    return axis->kind == PRODUCT_DIRECT ? position * axis->window.stride : position / axis->step;
}

// The position that a tap reads, or -1.
static int reach(const Axis *axis, int position, int tap) {
    int from = product_reach(axis->window, axis->kind, position, tap);
    return from >= 0 && from < axis->from_length ? from : -1;
}

// By position: whether a tap starts or stops reading the operand there.
static const bool *find_edges(Pool *pool, const Axis *axis) {
    bool *is_edge = POOL_NEW(pool, bool, axis->to_length);
    for (int tap = 0; tap < axis->window.size; tap++) {
        int edges[2];
        for (int i = 0; i < 2; i++)
            edges[i] = (axis->kind == PRODUCT_DIRECT ? window_first_output : window_input)(
                axis->window, i * axis->from_length, tap);
        for (int i = 0; i < 2 && edges[0] < edges[1]; i++)
            if (edges[i] >= 0 && edges[i] < axis->to_length)
                is_edge[edges[i]] = true;
    }
    return is_edge;
}

static Axis find_spans(Pool *pool, const Product *product, int which) {
    Shape from = product_from(&product->geometry, product->kind);
    Shape to = product_to(&product->geometry, product->kind);
    Axis axis = {.window = product->geometry.window.axis[which],
                 .kind = product->kind,
                 .from_length = which == AXIS_Y ? from.height : from.width,
                 .to_length = which == AXIS_Y ? to.height : to.width};
    axis.step = axis.kind == PRODUCT_DIRECT ? 1 : axis.window.stride;
    axis.span_of = POOL_NEW(pool, int, axis.to_length);
    const bool *is_edge = find_edges(pool, &axis);
    for (int phase = 0; phase < axis.step; phase++)
        for (int position = phase; position < axis.to_length; position += axis.step) {
            if (position == phase || is_edge[position])
                *POOL_PUSH(pool, axis.spans, axis.span_count) = (Span){position, 0};
            axis.span_of[position] = axis.span_count - 1;
            axis.spans[axis.span_count - 1].count++;
        }
    return axis;
}

static double taps_over_spans(const Axis *axis) {
    double taps = 0;
    for (int i = 0; i < axis->span_count; i++)
        for (int tap = 0; tap < axis->window.size; tap++)
            taps += reach(axis, axis->spans[i].first, tap) >= 0;
    return taps;
}

static int words_of_k(const Product *product) {
    return product->weights.padded_k / product->weights.packing.k_per_word;
}

bool window_tables_fit(const Product *product) {
    Pool pool = {0};
    Axis down = find_spans(&pool, product, AXIS_Y);
    Axis across = find_spans(&pool, product, AXIS_X);
    double terms = taps_over_spans(&down) * taps_over_spans(&across) * words_of_k(product);
    pool_release(&pool);
    return terms < MOST_TABLE_TERMS;
}

static TermList list_terms(Pool *pool, const Product *product, const Axis axes[2], int y, int x) {
    const DataLayout *data = &product->data[0];
    const WeightLayout *weights = &product->weights;
    const Axis *down = &axes[AXIS_Y];
    const Axis *across = &axes[AXIS_X];
    // One term for each tap, then those repeated for each word of channels.
    Term *taps = allocate(window_taps(product->geometry.window), sizeof *taps);
    int tap_count = 0;
    for (int row = 0; row < down->window.size; row++)
        for (int column = 0; column < across->window.size && reach(down, y, row) >= 0; column++) {
            int pixel = (reach(down, y, row) - anchor(down, y)) * across->from_length +
                        reach(across, x, column) - anchor(across, x);
            int tap = row * across->window.size + column;
            if (reach(across, x, column) >= 0)
                taps[tap_count++] = (Term){pixel * (int32_t)data->pixel_stride,
                                           (int32_t)weight_k_word(weights, tap, 0)};
        }
    Term *terms = POOL_NEW(pool, Term, (size_t)tap_count * words_of_k(product));
    int count = 0;
    for (int block = 0; block < weights->padded_k; block += DATA_BLOCK)
        for (const Term *tap = taps; tap < taps + tap_count; tap++)
            for (int k = block; k < min_int(block + DATA_BLOCK, weights->padded_k);
                 k += per_word(data))
                terms[count++] = (Term){tap->broadcast + (int32_t)data_word(data, 0, k),
                                        tap->vector + (int32_t)weight_k_word(weights, 0, k)};
    free(taps);
    return (TermList){terms, count};
}

// A run's pixels must be neighbours in the operand, and a short span must not waste most of one.
static int choose_run_length(const Axis *across, Span span, int longest) {
    bool adjacent = across->kind == PRODUCT_TRANSPOSED || across->window.stride == 1;
    return adjacent && 3 * round_up(span.count, longest) <= 4 * span.count ? longest : 1;
}

size_t window_tile_bytes(const Product *product, TileLimits limits, Panels panels) {
    Pool pool = {0};
    Axis across = find_spans(&pool, product, AXIS_X);
    size_t runs = 0;
    for (const Span *span = across.spans; span < across.spans + across.span_count; span++)
        runs += divide_up(span->count,
                          choose_run_length(&across, *span, longest_run(limits, panels.vectors)));
    pool_release(&pool);
    return runs * product->geometry.samples * product_to(&product->geometry, product->kind).height *
           sizeof(PixelTile) / TILE_RUNS;
}

typedef struct {
    PixelTile tile;
    int filled;
} OpenTile;

static void close_tile(OpenTile *open, PixelTile *tiles, int *count) {
    for (int i = open->filled; i < TILE_RUNS; i++) {
        open->tile.runs[i] = open->tile.runs[0];
        open->tile.runs[i].length = 0;
    }
    tiles[(*count)++] = open->tile;
    open->filled = 0;
}

// Goes through the result in order, with one tile open for each class, so that tiles are full and
// neighbours in the list are neighbours in memory. Returns the count.
static int fill_tiles(const Product *product, const Axis axes[2], OpenTile *open,
                      PixelTile *tiles) {
    int pixel_words = (int)product->data[0].pixel_stride;
    const Axis *down = &axes[AXIS_Y];
    const Axis *across = &axes[AXIS_X];
    int count = 0;
    for (int line = 0; line < product->geometry.samples * down->to_length; line++) {
        int sample = line / down->to_length;
        int y = line % down->to_length;
        int from_line = sample * down->from_length + anchor(down, y);
        for (int i = 0; i < across->span_count; i++) {
            OpenTile *tile = &open[down->span_of[y] * across->span_count + i];
            Span span = across->spans[i];
            int length = tile->tile.pixels->run_length;
            for (int done = 0; done < span.count; done += length) {
                int x = span.first + done * across->step;
                tile->tile.runs[tile->filled++] = (PixelRun){
                    (from_line * across->from_length + anchor(across, x)) * pixel_words,
                    line * across->to_length + x, sample, min_int(length, span.count - done)};
                if (tile->filled == TILE_RUNS)
                    close_tile(tile, tiles, &count);
            }
        }
    }
    for (int i = 0; i < down->span_count * across->span_count; i++)
        if (open[i].filled)
            close_tile(&open[i], tiles, &count);
    return count;
}

static void divide_into_tasks(const Product *product, WindowArguments *args) {
    size_t panel_bytes = product->weights.packing.panel_stride * sizeof(int32_t);
    int panels = args->panels.panels;
    int wanted = threads_in_use() * TASKS_PER_THREAD;
    int together = (int)min_size(max_size(SHARED_PANEL_BYTES / panel_bytes, 1), panels);
    together =
        min_int(together, divide_up(panels, divide_up(wanted, max_int(1, args->tile_count))));
    args->panels_per_task = divide_up(panels, divide_up(panels, together));
    int columns = args->panels.groups * divide_up(panels, args->panels_per_task);
    int terms = window_taps(product->geometry.window) * words_of_k(product);
    args->tiles_per_task =
        max_int(divide_up(args->tile_count, divide_up(wanted, columns)),
                FEWEST_TERMS_PER_TASK / args->panels_per_task / (terms + EPILOGUE_IN_TERMS));
}

void plan_window_product(Pool *pool, const Product *product, TileLimits limits,
                         WindowArguments *args) {
    Pool scratch = {0};
    Axis axes[2] = {find_spans(&scratch, product, AXIS_Y), find_spans(&scratch, product, AXIS_X)};
    int columns = axes[AXIS_X].span_count;
    int class_count = axes[AXIS_Y].span_count * columns;
    PixelClass *classes = POOL_NEW(pool, PixelClass, class_count);
    OpenTile *open = POOL_NEW(&scratch, OpenTile, class_count);
    size_t tile_count = 0;
    for (int i = 0; i < class_count; i++) {
        Span down = axes[AXIS_Y].spans[i / columns];
        Span across = axes[AXIS_X].spans[i % columns];
        int length =
            choose_run_length(&axes[AXIS_X], across, longest_run(limits, args->panels.vectors));
        classes[i] = (PixelClass){list_terms(pool, product, axes, down.first, across.first), length,
                                  axes[AXIS_X].step};
        open[i].tile.pixels = &classes[i];
        tile_count += divide_up(
            product->geometry.samples * down.count * divide_up(across.count, length), TILE_RUNS);
    }
    PixelTile *tiles = POOL_NEW(pool, PixelTile, tile_count);
    args->tiles = tiles;
    args->tile_count = fill_tiles(product, axes, open, tiles);
    args->classes = classes;
    args->class_count = class_count;
    args->data_group_stride = product->data[0].group_stride;
    args->data_block_stride = product->data[0].packing.block_stride;
    int blocks = divide_up(product->weights.padded_k, DATA_BLOCK);
    if (window_taps(product->geometry.window) == 1 && blocks > MOST_FOLLOWED_STREAMS)
        args->prefetched_blocks = blocks;
    args->weight_group_stride = product->weights.group_stride;
    args->weight_panel_stride = product->weights.packing.panel_stride;
    if (product->data[0].packing.unsigned_bytes)
        args->starts =
            POOL_NEW(pool, int32_t,
                     (size_t)class_count * product->geometry.groups * product->weights.padded_m);
    divide_into_tasks(product, args);
    pool_release(&scratch);
}
