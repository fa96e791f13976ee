#include "graph/step.h"
#include "graph/train_options.h"
#include "tests/tools/command.h"

enum { BATCH = 4, SIDE = 128 };

// The first layer is read through batch norm and a concat, and the deconv through that concat.
static const char text[] =
    "[train]\nsteps = 1\n[model]\n"
    "first = conv filters=32 size=3\nbatchnorm\nskip = relu\n"
    "maxpool size=2\nconv filters=8 size=1\nup = deconv filters=32 size=2\n"
    "concat skip up\nconv filters=32 size=7\nlogits = conv filters=2 size=1\n"
    "softmax_xent logits label\n";

typedef struct {
    uint64_t digest;
    int products_of_first, products_of_up;
} Trained;

static int count_products(const Recording *recording, const char *layer) {
    int count = 0;
    for (int i = 0; i < recording->launch_count; i++)
        count += strstr(recording->launches[i].kernel->name, "_product") &&
                 strcmp(recording->launches[i].layer, layer) == 0;
    return count;
}

static Trained train_one_step(bool without_fusion) {
    Error error = {0};
    ModelFile file;
    TrainOptions options = {0};
    ck_assert(model_file_parse(test_pool(), "m.cfg", text, &file, &error) &&
              read_train_options(&file.train, &options, &error));
    OpContext context = {.pool = test_pool(),
                         .batch = BATCH,
                         .bits = options.bits,
                         .classes = 2,
                         .training = true,
                         .error = &error};
    Shape image = {2, SIDE, SIDE, 1};
    Graph *graph = graph_build(&file, image, image, &context);
    ck_assert_msg(graph, "%s", error.message);
    Device *device = cpu_open(cpu_best_target());
    State state = state_plan(device, graph, KEEP_SMALL_GRADIENTS, 2);
    Step step = {.graph = graph, .state = &state, .optimizer = &options.optimizer};
    step_plan(&step, (ProgramOptions){
                         .batch = BATCH, .bits = options.bits, .without_fusion = without_fusion});
    ck_assert(state_allocate(&state, graph, &error) && state_initialize(&state, graph, 1, &error) &&
              step_load(&step, &error));
    TestRandom random = {1};
    Feed feed = step_feed(&step);
    *feed.scalars = step_inputs_for(&options.optimizer, 1, 0, 1);
    for (int i = 0; i < BATCH * SIDE * SIDE; i++) {
        feed.inputs[i] = (float)draw_normal(&random);
        feed.labels[i] = (float)draw_int(&random, 0, 1);
    }
    StepResult result = {0};
    ck_assert(step_submit(&step, &error) && step_collect(&step, &result, &error) && !result.fault);
    Trained trained = {result.digest, count_products(&step.program.recording, "first"),
                       count_products(&step.program.recording, "up")};
    step_close(&step);
    state_release(&state);
    device->close(device);
    return trained;
}

TEST(large_cheap_tensors_are_made_again_with_the_same_bits) {
    Trained kept = train_one_step(true);
    Trained remade = train_one_step(false);
    ck_assert_int_eq(remade.products_of_first, kept.products_of_first + 1);
    ck_assert_int_eq(remade.products_of_up, kept.products_of_up + 1);
    ck_assert_uint_eq(remade.digest, kept.digest);
}

static json_int_t arena_with(const char *layers) {
    test_text_file("m.cfg",
                   pool_format(test_pool(),
                               "[data]\ngenerate = shapes\nsize = 128\nsamples = 8\n"
                               "[train]\nbatch = 8\nsteps = 1\n[model]\n"
                               "conv filters=64 size=3\nbatchnorm\n%s size=2\n"
                               "conv filters=128 size=5\nconv filters=512 size=7 stride=2\n"
                               "globalpool\nz = dense units=10\nsoftmax_xent z label\n",
                               layers));
    json_t *plan = parsed_json(succeeds("plan m.cfg --json --device cpu --threads 2"));
    return json_integer_value(json_object_get(json_object_get(plan, "memory"), "arena_bytes"));
}

// Max pooling keeps its winners as well, so it should take the most.
TEST(no_earlier_reader_keeps_the_first_copy_alive) {
    json_int_t most = arena_with("relu\nmaxpool");
    ck_assert_int_le(arena_with("relu\navgpool"), most);
    ck_assert_int_le(arena_with("leaky_relu\navgpool"), most);
}
