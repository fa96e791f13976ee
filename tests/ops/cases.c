// The one list of cases. Each is drawn several times, and every draw must give the same bits on all
// back ends and agree with the float64 reference.
#include "tests/ops/harness/patterns.h"
#include "tests/ops/reference/reference.h"

// The texts are patterns. A draw that the graph refuses is drawn again.
typedef struct {
    const char *input; // batch x shape
    const char *model;
    int draws;
    LabelKind labels;
    int indices;
    const char *frozen;
} Case;

#define ANY "{1|3|12|16|28|44|64|70|130}"
#define FEW "{1|3|5|12|16|28}"
#define IMAGE "{1..5}x{1..9}x{1..9}x"
#define SLOTS "{1..3}x{9..19}x{9..23}x"
#define SIGNAL "{1..4}x{1..150}x"
#define MANY_SLOTS "2x129x131x"
#define WINDOW " size={1..4}x{1..4} stride={1..3}x{1..3}"
#define MODE "{nearest|bilinear|bilinear|bilinear align_corners=yes}"
#define CASE(input_text, draw_count, model_text, ...)                                              \
    { .input = (input_text), .draws = (draw_count), .model = (model_text), __VA_ARGS__ }

static const Case cases[] = {
    CASE("{1..9}x" ANY, 12, "dense units=" ANY " bias={yes|no}"),
    CASE("{127..135}x{56|300}", 3, "dense units={10|100}"),
    CASE(IMAGE ANY, 16, "conv filters=" ANY " size=3 bias={yes|no}"),
    CASE(IMAGE ANY, 8, "conv filters=" ANY " size=1 stride={1|2}"),
    CASE(SLOTS FEW, 8, "conv filters={2|16|33} size={3|3|5} stride={1|1|2}"),
    CASE("{1..3}x{4|8|16}x{4|8|16}x{16|32|64}", 6, "conv filters={16|32|64} size=3 stride={1|2}"),
    CASE(IMAGE FEW, 24, "conv filters=" FEW WINDOW " dilation={1..3}x{1..3} pad={0..3}x{0..3}"),
    CASE(IMAGE FEW, 8, "conv filters=" FEW WINDOW " dilation={1|2} pad=same"),
    CASE(IMAGE FEW, 4, "conv filters=" FEW " size={1x7|7x1|7} dilation={1|6}"),
    CASE(IMAGE "{6|12|36|96}", 12, "conv filters={6|12|72} groups={2|3|6}" WINDOW),
    CASE(IMAGE "12", 8, "conv filters={12|24} groups=12" WINDOW " dilation={1|2}"),
    CASE(SLOTS "35", 6, "conv filters=35 groups=35 size={3|5|7} stride={1|2} dilation={1|1|2}"),
    CASE(IMAGE "20", 12, "{conv|deconv} filters=20 groups=20" WINDOW " dilation={1|2} pad={0..2}"),
    CASE(IMAGE "20", 8, "{conv|deconv} filters=20 groups=20 size=3 stride={1|2}x{1|2} pad={0|1}"),
    CASE("{1..3}x{1..12}x{1..140}x20", 16,
         "{relu|scale by=2|batchnorm|batchnorm\nrelu}\nconv filters=20 groups=20 size=3 "
         "stride={1..3}x{1|2} dilation={1..3}x1 pad={0..4}x{0..4}"),
    CASE(SLOTS "35", 6,
         "{scale by=2|relu|batchnorm\nrelu}\nconv filters=35 groups=35 size=3 stride=2 pad={0..2}"),
    CASE(SIGNAL "3", 3, "conv filters=3 groups=3 size={2..70} stride={1|2}"),
    CASE(SLOTS "16", 6,
         "batchnorm\na = relu\nconcat a input\n"
         "conv filters=32 groups=32 size=3 bias=no\nbatchnorm\nrelu"),
    CASE(IMAGE "5", 5, "fixed = conv filters=5 groups=5 size=3", .frozen = "fixed"),
    CASE(SIGNAL FEW, 8, "conv filters=" FEW " size={1..9} stride={1..3} dilation={1..4}"),
    CASE(MANY_SLOTS "2", 1, "conv filters=3 size=3"),
    CASE(IMAGE ANY, 8, "deconv filters=" ANY " size=2 bias={yes|no}"),
    CASE(IMAGE FEW, 16, "deconv filters=" FEW WINDOW " dilation={1|1|2} pad={0..2}x{0..2}"),
    CASE(IMAGE "12", 6, "deconv filters={12|24} groups={2|3|12}" WINDOW),
    CASE(SIGNAL FEW, 4, "deconv filters=" FEW " size={2..5} stride={1..3} pad={0|1}"),

    CASE(IMAGE ANY, 12, "maxpool" WINDOW " pad={0..2}x{0..2}"),
    CASE(SLOTS FEW, 6, "relu\nmaxpool size={2|2|3} stride=2 pad={0|0|1}"),
    CASE(SIGNAL FEW, 4, "maxpool size={2..5} stride={1..3} pad={0|1}"),
    CASE(IMAGE ANY, 4, "flatten"),
    CASE(IMAGE ANY, 4, "relu"),
    CASE("{1..5}x{2..9}x{3..9}x" ANY, 8, "batchnorm eps={1e-5|0.01} momentum={0.1|0.5}"),
    CASE(SLOTS FEW, 4, "batchnorm"),
    CASE("{5|128|131|300}x" ANY, 6, "batchnorm"),
    CASE("{129..140}x3x" FEW, 2, "batchnorm"),
    CASE(MANY_SLOTS "3", 1, "batchnorm"),
    CASE(IMAGE FEW, 4, "a = relu\nadd input a input"),
    CASE(IMAGE FEW, 4, "a = relu\nconcat a input a"),

    CASE("{1..9}x{2|3|10|70}", 6, "softmax_xent input label weight={1|0.3}",
         .labels = LABELS_CLASSES),
    CASE(SLOTS "{2|3|12}", 4, "softmax_xent input label", .labels = LABELS_CLASSES),
    CASE(MANY_SLOTS "2", 1, "softmax_xent input label", .labels = LABELS_CLASSES),

    CASE(IMAGE ANY, 12, "avgpool" WINDOW " pad={0..2}x{0..2} count_pad={yes|no}"),
    CASE(SLOTS FEW, 4, "relu\navgpool size={2|3} stride={1|2} pad={0|1} count_pad={yes|no}"),
    CASE(SLOTS FEW, 6, "{relu|scale by=2}\navgpool size=2 count_pad={yes|no}\n{relu|scale by=3}"),
    CASE(SLOTS FEW, 4, "{relu|scale by=2}\nupsample scale=2"),
    CASE(SIGNAL FEW, 4, "avgpool size={2..5} stride={1..3} pad={0|1}"),
    CASE(IMAGE ANY, 4, "globalpool keep={yes|no}"),
    CASE(SLOTS FEW, 3, "batchnorm\nrelu\nglobalpool\ndense units=3"),
    CASE(MANY_SLOTS "2", 1, "globalpool"),
    CASE(IMAGE FEW, 12, "upsample scale={1..4}x{1..5} mode=" MODE),
    CASE(SLOTS FEW, 12,
         "{maxpool size=2|maxpool size=3x5|maxpool size=7x2|globalpool keep=yes}\nrelu\nupsample "
         "like=input mode=" MODE),
    CASE(SLOTS FEW, 8, "small = maxpool size={1..9}x{2..9}\nupsample input like=small mode=" MODE),
    CASE("{1..2}x{1..5}x{1..70}x{3|16}", 12,
         "upsample scale={2|2|9|10|11|16}x{1..3} mode=bilinear align_corners={yes|no}\n{relu|scale "
         "by=2}"),
    CASE(SIGNAL FEW, 6, "avgpool size={2..5}\nupsample {like=input|scale=3} mode=" MODE),
    CASE(IMAGE ANY, 4, "upsample scale=2\n{relu|scale by=2}"),
    CASE(IMAGE ANY, 6, "dropout rate={0|0.1|0.5|0.9}"),
    CASE("{1..70}x" ANY, 3, "relu\ndropout"),
    CASE(MANY_SLOTS "5", 1, "dropout rate=0.3"),

    CASE(SLOTS FEW, 4, "scale by={0.17|-3}\n{relu|batchnorm\nrelu}"),
    CASE(IMAGE ANY, 4, "leaky_relu slope={0.01|0.2}"),
    CASE(SLOTS FEW, 8, "scale by=2\nleaky_relu slope={0|0.1|-0.5}\nscale by=3"),
    CASE(SLOTS FEW, 8,
         "a = tanh\nb = {silu|dropout|softmax}\nadd {a b|b a|b b}\nmul {a|input} add_1\nsigmoid"),
    CASE(IMAGE ANY, 4, "gelu"),
    CASE(IMAGE ANY, 4, "silu"),
    CASE(IMAGE ANY, 4, "sigmoid"),
    CASE(IMAGE ANY, 4, "tanh"),
    CASE(IMAGE "{2|3|8|16|17|70|130}", 8, "softmax"),
    CASE("{1..40}x{2|10|1000}", 4, "a = softmax\nconcat a input"),
    CASE(SLOTS FEW, 8, "batchnorm\n{leaky_relu|gelu|silu|sigmoid|tanh}\nbatchnorm\nrelu"),
    CASE(IMAGE ANY, 4, "a = relu\nmul {a input|input input}"),
    CASE(SLOTS FEW, 6, "a = batchnorm\nglobalpool keep={yes|no}\nb = sigmoid\nmul {a b|b a}"),
    CASE(SLOTS "{16|40}", 12,
         "a = scale by=2\nb = {relu|tanh|scale by=3|conv filters=1 size=1}\nmul {a b|b a|a "
         "a}\nscale by=3"),
    CASE(IMAGE "{31|32|64|65|150}", 6, "scale by=20\nsoftmax\nscale by=3"),
    CASE(IMAGE ANY, 6, "conv filters=1 size=1\nb = relu\nmul {input b|b input}"),
    CASE(SLOTS FEW, 6, "a = conv filters=1 size=1\nb = globalpool {input\nmul a b|a\nmul b input}"),

    CASE(SLOTS "3", 6, "softmax_xent input label smoothing={0|0.1} class_weights={1,1,1|0.5,0,7}",
         .labels = LABELS_CLASSES),
    CASE(IMAGE "3", 6, "softmax_xent input label smoothing={0|0.2} class_weights={1,1,1|2,1,0.3}",
         .labels = LABELS_PROBABILITIES),
    CASE("{1..40}x{2|17|130}", 4, "softmax_xent input label smoothing=0.1",
         .labels = LABELS_PROBABILITIES),
    CASE(IMAGE FEW, 8, "{sigmoid_xent|mse} input label weight={1|2.5}", .labels = LABELS_CLASSES),
    CASE(SLOTS FEW, 8, "relu\n{sigmoid_xent|mse} relu_1 label", .labels = LABELS_PROBABILITIES),
    CASE("{1..9}x" FEW, 4, "{sigmoid_xent|mse} input label weight=3",
         .labels = LABELS_PROBABILITIES),
    CASE("1x129x131x17", 1, "sigmoid_xent input label", .labels = LABELS_CLASSES),
    CASE(SLOTS "{2|20}", 8, "y = scale by=2\n{softmax_xent|sigmoid_xent|mse} y label",
         .labels = LABELS_PROBABILITIES),
    CASE("{17..20}x1030", 2, "y = scale by=2\nsoftmax_xent y label", .labels = LABELS_CLASSES),
    CASE(IMAGE FEW, 3, "a = tanh\nmse a input", .labels = LABELS_CLASSES),
    CASE(SLOTS "{1|2|3|20}", 8, "dice_loss input label smooth={1|1e-5}", .labels = LABELS_CLASSES),
    CASE(IMAGE "{1|2|5}", 4, "dice_loss input label weight=2", .labels = LABELS_PROBABILITIES),
    CASE(SLOTS "{1|2|5}", 6,
         "y = batchnorm\na = {softmax_xent|sigmoid_xent} y label weight=0.3\n"
         "b = dice_loss y label weight=2\nc = mse y label\nadd a b c",
         .labels = LABELS_CLASSES),

    CASE("{1..5}x{2..9}x{2..9}x{12|36|132}", 8, "groupnorm groups={1|2|3|12} eps={1e-5|0.1}"),
    CASE(SLOTS FEW, 6,
         "conv filters=20 size=3\nnorm = groupnorm groups={4|5}\nrelu\nconv filters=3 size=1"),
    CASE("{1..9}x{24|600}", 4, "relu\nnorm = groupnorm groups={1|3}", .frozen = "norm"),
    CASE("2x3x300", 1, "groupnorm groups=150"),
    CASE(MANY_SLOTS "2", 1, "groupnorm groups=1"),
    CASE("{1..9}x{1..90}", 6, "embedding count={7|200} units=" ANY, .indices = 7),
    CASE(SLOTS "1", 4, "embedding count=150 units=" FEW "\nbatchnorm\nrelu", .indices = 150),
    CASE("{1..9}x{1..200}", 4,
         "e = embedding count=9 units=" FEW "\nsegment_sum e input segments={9|130}", .indices = 9),
    CASE(SIGNAL "{1|3}", 4, "y = conv filters=" FEW " size=3\nsegment_sum y input segments=5",
         .indices = 5),
    CASE(SLOTS FEW, 4, "y = relu\nsegment_sum y label segments=28\nrelu"),

    // Large enough that a CPU clears each slot before it writes it, unless it works in place.
    CASE("1x97x101x40", 1,
         "a = conv filters=40 groups=40 size=3\nb = leaky_relu\nc = silu\nconcat b c\nscale by=2"),

    // Chains, where values and gradients are left pending for the next layer to apply.
    CASE(SLOTS FEW, 6,
         "conv filters=" FEW " size=3 bias=no\nbatchnorm\nrelu\n"
         "conv filters={16|28} size=3 bias=no\nbatchnorm\nrelu\nmaxpool size=2"),
    CASE("{5..9}x" ANY, 4, "dense units=" ANY " bias=no\nbatchnorm\nrelu\ndense units=7\nrelu"),
    CASE("{2..5}x{2..9}x{3..9}x" FEW, 8,
         "a = conv filters={3|16|32} size=3 bias=no\nbatchnorm\nb = relu\n"
         "c = conv input filters={5|16|28} size=1\n"
         "concat {b c|c b|b c b|a b c}\n{conv|deconv} filters=" FEW " size={1|2|3}"),
    CASE("{2..3}x{3..12}x{3..12}x12", 6,
         "a = relu\nconcat a input\n"
         "{batchnorm|maxpool size=2|relu|flatten|conv filters=6 size=3 groups=3}"),
    CASE("{2..5}x{2..9}x{3..9}x28", 6,
         "conv filters=28 size=3 bias=no\nbatchnorm\na = relu\n"
         "conv filters=28 size=3 bias=no\nb = batchnorm\n"
         "conv a filters=28 size=1 bias=no\nc = batchnorm\nadd b {c|c a|c input}\nrelu"),
    CASE("{2..5}x{2..9}x{3..9}x" FEW, 8,
         "conv filters=12 size=3 bias=no\n{relu|batchnorm}\n{relu|batchnorm}\n{relu|batchnorm}\n"
         "relu\nconv filters=5 size=1"),
    CASE("{2..5}x{4..9}x{4..9}x" FEW, 6,
         "first = conv filters=12 size=3\nnorm = batchnorm\nrelu\nconv filters=5 size=3",
         .frozen = "norm"),
    CASE("{2..5}x{4..9}x{4..9}x" FEW, 4,
         "first = conv filters=12 size=3\nrelu\nmaxpool size=2\nflatten\ndense units=5",
         .frozen = "first"),
    CASE("{1..3}x{8|12}x{8|20}x3", 4,
         "conv filters=16 size=3 bias=no\nbatchnorm\nskip = relu\nmaxpool size=2\n"
         "conv filters=32 size=3 bias=no\nbatchnorm\nrelu\nup = deconv filters=16 size=2\n"
         "concat skip up\nconv filters=16 size=3 bias=no\nbatchnorm\nrelu\n"
         "logits = conv filters=3 size=1\nsoftmax_xent logits label",
         .labels = LABELS_CLASSES),
};

static Trial *draw_trial(TestRandom *random, const Case *from, TrialSpec spec) {
    enum { ATTEMPTS = 100 };
    Error error = {0};
    Trial *trial = NULL;
    for (int attempt = 0; !trial && attempt < ATTEMPTS; attempt++) {
        draw_input(random, from->input, &spec);
        spec.model = draw_text(random, from->model);
        error = (Error){0};
        trial = trial_try(spec, &error);
    }
    if (!trial)
        ck_abort_msg("%s", error.message);
    return trial;
}

// Every fourth draw takes bytes or any width of integer. Below 12, only the bits are compared.
static int draw_bits_option(TestRandom *random, int draw) {
    if (draw % 4 == 3)
        return draw % 8 == 3 ? 8 : draw_int(random, 2, 21);
    return draw % 4 == 1 ? 21 : 14;
}

REPEATED_TEST(every_case_is_right_and_the_same_everywhere, COUNT_OF(cases)) {
    const Case *from = &cases[_i];
    // The seed comes from the text, so that adding a case leaves the others' draws alone.
    TestRandom random = {0};
    for (const char *at = from->model; *at; at++)
        random.state = random.state * 31 + *at;
    for (int draw = 0; draw < from->draws * draws_factor(); draw++) {
        TrialSpec spec = {.labels = from->labels, .indices = from->indices, .frozen = from->frozen};
        spec.bits = draw_bits_option(&random, draw);
        spec.seed = draw_int(&random, 0, 9999);
        spec.evaluation = draw % 5 == 2;
        spec.without_input_gradient = draw % 5 == 4;
        Trial *trial = draw_trial(&random, from, spec);
        Outcome outcome = trial_run_everywhere(trial);
        ck_assert_ptr_null(outcome.fault);
        if (spec.bits >= 12)
            assert_near_reference(trial, outcome, spec.bits == 21 ? 1e-4 : 64.0 / (1 << spec.bits));
        trial_close(trial);
    }
}
