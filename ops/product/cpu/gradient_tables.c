// Tables for the weight gradient.
#include "ops/product/cpu/tables.h"

enum { BLOCK_PIXELS = 512, TASKS_PER_THREAD = 8, FEWEST_TILES_PER_JOB = 9 };

// A band of the input holds every row that its band of the output reads, the padding's included.
Geometry banded_geometry(const Geometry *geometry, int bands) {
    Geometry banded = *geometry;
    WindowAxis *down = &banded.window.axis[AXIS_Y];
    if (bands > 1) {
        banded.samples *= bands;
        banded.output.height = divide_up(geometry->output.height, bands);
        down->pad = 0;
        banded.input.height = window_input(*down, banded.output.height - 1, down->size - 1) + 1;
    }
    return banded;
}

// In rows of one tap. Copying a row of the input is taken to cost half of that.
static double gradient_cost(Geometry geometry, int bands_per_word) {
    WindowAxis down = geometry.window.axis[AXIS_Y];
    double rows = geometry.input.height / 2.0;
    for (int tap = 0; tap < down.size; tap++) {
        int end = window_first_output(down, geometry.input.height, tap);
        rows +=
            max_int(0, min_int(end, geometry.output.height) - window_first_output(down, 0, tap));
    }
    return rows * divide_up(geometry.samples, bands_per_word);
}

int choose_bands(const Geometry *geometry, int bands_per_word) {
    if (geometry->samples % bands_per_word == 0)
        return 1;
    int bands = geometry->samples % PAIR ? bands_per_word : PAIR;
    bool pays = gradient_cost(banded_geometry(geometry, bands), bands_per_word) <
                gradient_cost(*geometry, bands_per_word);
    return geometry->output.height >= bands && pays ? bands : 1;
}

// Output pixels [first, first + count) of each of `units`. A unit is the samples that share words.
typedef struct {
    int units, first, count;
} Extent;

static int32_t input_anchor(const Geometry *geometry, int pixel) {
    int y = pixel / geometry->output.width * geometry->window.axis[AXIS_Y].stride;
    int x = pixel % geometry->output.width * geometry->window.axis[AXIS_X].stride;
    return (y * geometry->input.width + x) * DATA_BLOCK;
}

static int list_tap_terms(const Product *product, Extent extent, int tap, Term *terms) {
    const Geometry *geometry = &product->geometry;
    const WindowAxis *axis = geometry->window.axis;
    int32_t anchor = input_anchor(geometry, extent.first);
    int count = 0;
    for (int i = 0; i < extent.count; i++) {
        int pixel = extent.first + i;
        int y = window_input(axis[AXIS_Y], pixel / geometry->output.width, tap / axis[AXIS_X].size);
        int x = window_input(axis[AXIS_X], pixel % geometry->output.width, tap % axis[AXIS_X].size);
        if (y >= 0 && y < geometry->input.height && x >= 0 && x < geometry->input.width)
            terms[count++] = (Term){(y * geometry->input.width + x) * DATA_BLOCK - anchor,
                                    (int32_t)(i * product->data[1].pixel_stride)};
    }
    for (int i = count; i < count * extent.units; i++)
        terms[i] = (Term){terms[i - count].broadcast + (int32_t)product->data[0].sample_stride,
                          terms[i - count].vector + (int32_t)product->data[1].sample_stride};
    return count * extent.units;
}

// Most blocks have the same terms as the one before, and sharing them keeps them in cache.
static const TermList *list_terms(Pool *pool, const Product *product, Extent extent,
                                  const TermList *previous) {
    int taps = window_taps(product->geometry.window);
    TermList *by_tap = POOL_NEW(pool, TermList, taps);
    for (int tap = 0; tap < taps; tap++) {
        Term terms[BLOCK_PIXELS];
        int count = list_tap_terms(product, extent, tap, terms);
        size_t bytes = count * sizeof *terms;
        bool same = previous && previous[tap].count == count &&
                    memcmp(previous[tap].terms, terms, bytes) == 0;
        by_tap[tap] = same ? previous[tap] : (TermList){pool_copy(pool, terms, bytes), count};
    }
    return by_tap;
}

// A block is several whole units of small images, or whole rows of one unit, or part of a row.
static void plan_blocks(Pool *pool, const Product *product, bool listed, GradientArguments *args) {
    const Geometry *geometry = &product->geometry;
    int units = divide_up(geometry->samples, per_word(&product->data[0]));
    int pixels = shape_pixels(geometry->output);
    int width = geometry->output.width;
    int units_per_block = max_int(1, BLOCK_PIXELS / pixels);
    int length = width > BLOCK_PIXELS ? BLOCK_PIXELS : BLOCK_PIXELS / width * width;
    int parts = divide_up(pixels, length);
    args->block_count = divide_up(units, units_per_block) * parts;
    if (!listed)
        return;
    PixelBlock *blocks = POOL_NEW(pool, PixelBlock, args->block_count);
    for (int i = 0; i < args->block_count; i++) {
        int unit = i / parts * units_per_block;
        Extent extent = {min_int(units_per_block, units - unit), i % parts * length, 0};
        extent.count = min_int(length, pixels - extent.first);
        blocks[i].input =
            (int32_t)(unit * product->data[0].sample_stride) + input_anchor(geometry, extent.first);
        blocks[i].output = (int32_t)(unit * product->data[1].sample_stride +
                                     extent.first * product->data[1].pixel_stride);
        blocks[i].by_tap = i >= parts && extent.units == units_per_block
                               ? blocks[i - parts].by_tap
                               : list_terms(pool, product, extent, i ? blocks[i - 1].by_tap : NULL);
    }
    args->blocks = blocks;
}

// Tiles have an even number of runs, and two of four are faster than six and two. Taps come
// innermost because they read the same channels.
static void plan_tiles(Pool *pool, GradientArguments *args) {
    ChannelTile *tiles = NULL;
    int runs = round_up(divide_up(args->group_inputs, args->run_length), 2);
    for (int done = 0, size; done < runs; done += size) {
        size = runs - done == TILE_RUNS + 2 ? 4 : min_int(TILE_RUNS, runs - done);
        for (int tap = 0; tap < args->taps; tap++)
            *POOL_PUSH(pool, tiles, args->tile_count) =
                (ChannelTile){tap, done * args->run_length, size};
    }
    args->tiles = tiles;
}

// Splitting the pixels costs a pass over partial sums, and splitting the tiles costs reading the
// operands again. So large weights are split by tile, and small ones by pixel.
static void divide_into_tasks(GradientArguments *args) {
    int wanted = threads_in_use() * TASKS_PER_THREAD;
    int panels = args->panels.groups * args->panels.panels;
    int jobs = divide_up(args->tile_count, MOST_TILES_PER_TASK / sum_sets(args->limbs));
    int splits_at_most = max_int(1, args->block_count / 4);
    int more_jobs = divide_up(divide_up(wanted, panels), splits_at_most);
    jobs = max_int(jobs, min_int(more_jobs, divide_up(args->tile_count, FEWEST_TILES_PER_JOB)));
    // With very many threads, even single tiles are better than idle cores.
    int needed = divide_up(divide_up(2 * threads_in_use(), panels), args->block_count);
    jobs = max_int(jobs, min_int(needed, args->tile_count));
    args->tiles_per_job = divide_up(args->tile_count, jobs);
    args->splits = min_int(args->block_count, divide_up(wanted, gradient_jobs(args)));
}

void plan_weight_gradient(Pool *pool, const Product *product, TileLimits limits, bool listed,
                          GradientArguments *args) {
    const Geometry *geometry = &product->geometry;
    int longest = longest_run(limits, args->panels.vectors);
    args->group_inputs = geometry->input.channels / geometry->groups;
    args->run_length = args->group_inputs > TILE_RUNS ? longest : 1;
    args->input_group_stride = product->data[0].group_stride;
    args->input_block_stride = product->data[0].packing.block_stride;
    args->output_group_stride = product->data[1].group_stride;
    args->output_panel_stride = product->data[1].packing.block_stride;
    args->taps = window_taps(geometry->window);
    args->bytes = per_word(&product->data[0]) == QUAD;
    double terms = (double)geometry->samples * shape_pixels(geometry->output);
    args->small_sums = !args->limbs.broadcast && terms * product->limit * product->limit < 0x1p47;
    Product banded = *product;
    banded.geometry = banded_geometry(geometry, product->data[0].packing.bands.count);
    plan_blocks(pool, &banded, listed, args);
    plan_tiles(pool, args);
    divide_into_tasks(args);
}
