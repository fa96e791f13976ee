// Random DAGs of every op give the same bits on every back end, fused or not.
#include "runtime/text.h"
#include "tests/ops/harness/patterns.h"
#include "tests/ops/reference/reference.h"

enum { GRAPHS = 60, MOST_LAYERS = 14, MOST_VALUES = 1 << 14, MOST_WEIGHTS = 1 << 14 };
enum { ATTEMPTS = 20, INDICES = 6 };

#define WIDTH "{1|2|3|4|6|8|12|16|17|24|33|48}"
#define SIZE "{1|2|3|3|5|1x3|3x2}"
#define STRIDE " stride={1|1|2|3|1x2}"
#define PRODUCT " size=" SIZE STRIDE " dilation={1|1|2} bias={yes|no}"
#define MODE " mode={nearest|bilinear|bilinear align_corners=yes}"

static const char *const inputs[] = {
    "{1..5}x{1..9}x{1..9}x{1|2|3|6|8|16|17|24|33|48}", "{1..3}x{8..17}x{8..19}x{1|2|3|4|12}",
    "{1..3}x{8|16}x16x{1|16}", "{1..4}x{1..150}x{1|2|3|12}", "{1|2|5|9|130}x{1|3|16|40}"};

// Each @ is an earlier layer. Ops that leave their work pending, or take it on, are here more
// often.
static const char *const layers[] = {
    "add @ @",
    "add @ @ @",
    "avgpool @ size=" SIZE STRIDE " pad={0|1} count_pad={yes|no}",
    "batchnorm @",
    "batchnorm @",
    "batchnorm @ eps=0.01 momentum=0.5",
    "concat @ @",
    "concat @ @ @",
    "conv @ filters=" WIDTH " size={1|3} bias={yes|no}",
    "conv @ filters=" WIDTH PRODUCT " pad={0|1|2|same}",
    "conv @ filters={4|12|24} groups={2|3|4}" PRODUCT,
    "conv @ {filters=3 groups=3|filters=4 groups=4|filters=12 groups=12|filters=16 "
    "groups=16}" PRODUCT,
    "deconv @ filters=" WIDTH PRODUCT " pad={0|1}",
    "deconv @ filters={4|12} groups={2|4|12}" PRODUCT,
    "dense @ units=" WIDTH " bias={yes|no}",
    "dropout @ rate={0|0.2|0.7}",
    "embedding input count={6|140} units=" WIDTH,
    "flatten @",
    "gelu @",
    "globalpool @ keep={yes|no}",
    "groupnorm @ groups={1|2|3|4}",
    "leaky_relu @ slope={0.01|-0.5}",
    "maxpool @ size=" SIZE STRIDE " pad={0|1}",
    "mul @ @",
    "relu @",
    "relu @",
    "relu @",
    "scale @ by={0.3|-2|0}",
    "segment_sum @ {input|label} segments={48|131}",
    "sigmoid @",
    "silu @",
    "softmax @",
    "tanh @",
    "upsample @ {scale=2|scale=1x3|like=@|like=input}" MODE,
};

static const char *const losses[] = {
    "dice_loss @ label smooth={1|0.01}",
    "mse @ {@|label} weight={1|0.3}",
    "sigmoid_xent @ label",
    "softmax_xent @ label smoothing={0|0.1} weight={1|2}",
};

typedef struct {
    TestRandom random;
    TrialSpec spec;
    int count;  // the layers are named n1, n2 and so on
    int values; // the first of them, which are not losses
} Sketch;

// Half of the time the newest layer, so that graphs are deep as well as branched.
static const char *draw_line(Sketch *sketch, const char *pattern) {
    const char *line = draw_text(&sketch->random, pattern);
    for (const char *at; (at = strchr(line, '@'));) {
        int layer = min_int(draw_int(&sketch->random, 0, 2 * sketch->values), sketch->values);
        line = pool_format(test_pool(), "%.*s%s%s", (int)(at - line), line,
                           layer ? pool_format(test_pool(), "n%d", layer) : "input", at + 1);
    }
    return line;
}

static bool suits(const Trial *trial) {
    const Layer *layer = trial->last;
    bool indexed = layer->other_fault != NULL;
    bool by_input = indexed && layer->inputs[layer->input_count - 1]->index == INPUT_LAYER;
    return (!by_input || trial->spec.indices) && trial_size(trial, layer) <= MOST_VALUES &&
           (!layer->tensor_count || layer->tensors[0].size <= MOST_WEIGHTS);
}

static bool try_line(Sketch *sketch, const char *line) {
    TrialSpec spec = sketch->spec;
    spec.model = pool_format(test_pool(), "%sn%d = %s\n", spec.model, sketch->count + 1, line);
    Trial *trial = trial_try(spec, &(Error){0});
    bool added = trial && suits(trial);
    sketch->values += added && !trial->last->op->loss_terms;
    if (trial)
        trial_close(trial);
    if (added)
        sketch->spec = spec;
    sketch->count += added;
    return added;
}

static void add_any(Sketch *sketch, const char *const *patterns, int count) {
    const char *pattern = patterns[draw_int(&sketch->random, 0, count - 1)];
    for (int i = 0; i < ATTEMPTS && !try_line(sketch, draw_line(sketch, pattern)); i++)
        continue;
}

static bool is_used(const Graph *graph, const Layer *layer) {
    for (int i = layer->index + 1; i < graph->layer_count; i++)
        for (int j = 0; j < graph->layers[i]->input_count; j++)
            if (graph->layers[i]->inputs[j] == layer)
                return true;
    return false;
}

// Every loose end gets a loss of its own, so that each layer has a gradient.
static void add_up_losses(Sketch *sketch) {
    Pool *pool = test_pool();
    Trial *trial = trial_open(sketch->spec);
    const char *model = sketch->spec.model, *total = "";
    for (int i = FIRST_OP_LAYER; i < trial->graph->layer_count; i++) {
        const Layer *layer = trial->graph->layers[i];
        if (layer->op->loss_terms)
            total = pool_format(pool, "%s %s", total, layer->name);
        else if (!is_used(trial->graph, layer)) {
            model = pool_format(pool, "%sgoal%d = sigmoid %s\nloss%d = mse %s goal%d\n", model, i,
                                layer->name, i, layer->name, i);
            total = pool_format(pool, "%s loss%d", total, i);
        }
    }
    bool several = strchr(total + 1, ' ');
    sketch->spec.model = several ? pool_format(pool, "%sadd%s", model, total) : model;
    sketch->spec.labels = LABELS_CLASSES;
    trial_close(trial);
}

static Trial *draw_graph(uint64_t seed) {
    Sketch sketch = {.random = {seed}, .spec = {.model = "", .seed = seed}};
    TestRandom *random = &sketch.random;
    TrialSpec *spec = &sketch.spec;
    draw_input(random, inputs[draw_int(random, 0, COUNT_OF(inputs) - 1)], spec);
    spec->bits = (int[]){14, 21, 8, draw_int(random, 2, 21)}[seed / 4 % 4];
    spec->indices = draw_int(random, 0, 3) ? 0 : INDICES;
    spec->evaluation = !draw_int(random, 0, 7);
    spec->without_input_gradient = !draw_int(random, 0, 3);
    int length = draw_int(random, 3, MOST_LAYERS);
    while (sketch.count < length)
        add_any(&sketch, layers, COUNT_OF(layers));
    if (!draw_int(random, 0, 2))
        spec->frozen = pool_format(test_pool(), "n%d", draw_int(random, 1, length));
    for (int i = 0; i < 3; i++)
        add_any(&sketch, losses, COUNT_OF(losses));
    add_up_losses(&sketch);
    return trial_open(*spec);
}

REPEATED_TEST(random_graphs_are_the_same_everywhere, GRAPHS) {
    for (int round = 0; round < draws_factor(); round++) {
        Trial *trial = draw_graph((uint64_t)round * GRAPHS + _i);
        Outcome outcome = trial_run_everywhere(trial);
        ck_assert_msg(!outcome.fault, "%s is not finite in %s", outcome.fault, trial->title);
        // Loosely, since a random graph may cancel most digits. A lost or doubled term still shows.
        // A constant leaves a batch norm nothing but rounding errors to work on.
        if (trial->spec.bits == 21 && !strstr(trial->spec.model, "by=0\n"))
            assert_near_reference(trial, outcome, 0.02);
        trial_close(trial);
    }
}

TEST(the_graphs_use_every_op) {
    int count = 0;
    const char *const *names = op_names(&count);
    int *uses = POOL_NEW(test_pool(), int, count);
    for (int seed = 0; seed < GRAPHS; seed++) {
        Trial *trial = draw_graph(seed);
        for (int i = FIRST_OP_LAYER; i < trial->graph->layer_count; i++)
            uses[find_word(trial->graph->layers[i]->op->name, names, count)]++;
        trial_close(trial);
    }
    for (int i = 0; i < count; i++)
        ck_assert_msg(uses[i] > 0, "no random graph has %s: give it a pattern", names[i]);
}
