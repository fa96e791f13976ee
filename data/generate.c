#include "data/state.h"

typedef struct {
    const Generator *generator;
    RandomKey key;
    int classes, first;
    Format input, label;
    char *inputs, *labels;
    Scratch *planes;
} Drawing;

static void draw_sample(void *context, int index, int thread) {
    const Drawing *drawing = context;
    Shape shape = drawing->input.shape;
    Draws draws = {.key = drawing->key, .sample = drawing->first + index};
    Canvas canvas = {shape, drawing->classes,
                     drawing->inputs + index * format_bytes(drawing->input),
                     drawing->labels + index * format_bytes(drawing->label),
                     scratch_get(&drawing->planes[thread], shape_pixels(shape) * sizeof(float))};
    drawing->generator->draw(&draws, canvas);
}

bool generate_samples(Loader *loader, Split split, Samples *samples) {
    const DataConfig *config = &loader->config;
    const Generator *generator = config->generator;
    Shape shape = config->generated_shape;
    const char *name = pool_format(&loader->pool, "%s/%s", generator->name, split_name(split));
    Drawing drawing = {.generator = generator,
                       .key = random_key(0, name),
                       .classes = config->classes,
                       .input = {shape, generator->type, generator->type == VALUES_U8},
                       .label = ONE_FLOAT};
    if (generator->per_pixel)
        drawing.label = (Format){{2, shape.height, shape.width, 1}, VALUES_U8, false};
    int total = config->generated_counts[split];
    double bytes = (double)(format_bytes(drawing.input) + format_bytes(drawing.label));
    if (total == 0 || !store_check_room(loader->store, total * bytes, name, loader->error))
        return total == 0;
    int block =
        max_int(samples_per_block(format_bytes(drawing.input)), min_int(threads_in_use(), 16));
    Pool pool = {0};
    drawing.inputs = pool_allocate(&pool, block, format_bytes(drawing.input));
    drawing.labels = pool_allocate(&pool, block, format_bytes(drawing.label));
    drawing.planes = POOL_NEW(&pool, Scratch, threads_in_use());
    Progress progress = progress_begin(loader, name);
    bool added = true;
    for (; added && drawing.first < total; drawing.first += block) {
        Stack stack = {.format = drawing.input,
                       .count = min_int(block, total - drawing.first),
                       .file = name,
                       .unit = "sample",
                       .number = drawing.first + 1};
        run_tasks(stack.count, draw_sample, &drawing);
        added = loader_add(loader, &samples->inputs, stack, drawing.inputs);
        stack.format = drawing.label;
        added = added && loader_add(loader, &samples->labels, stack, drawing.labels);
        progress_show(&progress, samples->inputs.count, total);
    }
    progress_end(&progress);
    for (int i = 0; i < threads_in_use(); i++)
        scratch_release(&drawing.planes[i]);
    pool_release(&pool);
    return added;
}
