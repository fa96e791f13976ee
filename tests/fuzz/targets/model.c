// Model files: the syntax, every setting, blocks, shapes, and the plan of a training step.
#include "data/config.h"
#include "graph/step.h"
#include "graph/train_options.h"
#include "tests/fuzz/harness.h"

enum { MOST_PLANNED_LAYERS = 100, CLASSES = 3 };

static bool read_shapes(Pool *pool, Settings *data, SampleShape *shape, Error *error) {
    Codebook book = {.pool = pool, .indices = json_object()};
    DataConfig config = {0};
    bool read = config_read(data, &book, &config, error);
    json_decref(book.indices);
    *shape = (SampleShape){config.generator ? config.generated_shape : (Shape){0, 1, 1, 5},
                           {0, 1, 1, 1}};
    if (config.generator && config.generator->per_pixel)
        shape->label = (Shape){2, shape->input.height, shape->input.width, 1};
    return read;
}

// What a checkpoint stores of the layers must read back as the same layers.
static void check_canonical_form(const Graph *graph, SampleShape shape, const OpContext *context) {
    ModelFile file;
    const char *text = graph_canonical_text(context->pool, graph);
    bool parsed = model_file_parse(context->pool, "stored", text, &file, context->error);
    const Graph *again = parsed ? graph_build(&file, shape.input, shape.label, context) : NULL;
    require_verdict(true, context->error);
    REQUIRE(again && strcmp(graph_canonical_text(context->pool, again), text) == 0);
}

// Planning runs no kernel, so it can be for any instruction set.
static void plan(const Graph *graph, const TrainOptions *train, Target target) {
    Device *device = cpu_open(target);
    State state =
        state_plan(device, graph, KEEP_SMALL_GRADIENTS, optimizer_moments(&train->optimizer));
    Step step = {.graph = graph, .state = &state, .optimizer = &train->optimizer};
    step_plan(&step, (ProgramOptions){.batch = train->batch,
                                      .bits = train->bits,
                                      .seed = train->seed,
                                      .engines = ENGINES_UNCHECKED});
    step_close(&step);
    device->close(device);
}

static bool build(Pool *pool, const char *text, Error *error) {
    ModelFile file;
    TrainOptions train;
    SampleShape shape;
    if (!model_file_parse(pool, "model.cfg", text, &file, error) ||
        !read_train_options(&file.train, &train, error) ||
        !read_shapes(pool, &file.data, &shape, error) ||
        !settle_steps(&file.train, &train, 1000, error))
        return false;
    OpContext context = {pool, train.batch, train.bits, CLASSES, .training = true, .error = error};
    Graph *graph = graph_build(&file, shape.input, shape.label, &context);
    if (!graph || !choose_trained_tensors(graph, &train.fine_tune, &file.train, error))
        return false;
    check_canonical_form(graph, shape, &context);
    if (graph->layer_count <= MOST_PLANNED_LAYERS)
        plan(graph, &train, (Target)(train.seed % ON_CUDA));
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    Pool pool = {0};
    Error error = {0};
    require_verdict(build(&pool, pool_format(&pool, "%.*s", (int)size, bytes), &error), &error);
    pool_release(&pool);
    return 0;
}
