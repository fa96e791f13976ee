// Every engine gives the CPU's bits, whether or not it would be chosen.
#include "ops/product/product.h"
#include "tests/cuda/products.h"

enum { CUBLAS = FUSED_ENGINES, CUDNN, PLAIN, ENGINES };

static const Engine *engine_at(int index) {
    const Engine *others[] = {&cublas_engine, &cudnn_engine, &plain_engine};
    return index < FUSED_ENGINES ? &fused_engines[index] : others[index - FUSED_ENGINES];
}

// Returns how many of the three products the engine took.
static int compare(Device *gpu, int index, Geometry g, int bits) {
    int taken = 0;
    for (ProductKind kind = PRODUCT_DIRECT; kind <= PRODUCT_WEIGHTS; kind++) {
        Error error = {0};
        Outcome outcome = compare_with_cpu(
            gpu, engine_at(index), (Product){kind, g, .limit = integer_limit(bits)}, &error);
        const WindowAxis *y = &g.window.axis[AXIS_Y], *x = &g.window.axis[AXIS_X];
        // A real cuDNN may lack an engine for any shape.
        if (outcome == REFUSED && strstr(error.message, "no int8 engine"))
            continue;
        ck_assert_msg(outcome == NOT_ACCEPTED || outcome == SAME_BITS,
                      "%s, product %d, %d bits: %d x %s to %s in %d groups, size %dx%d, stride "
                      "%dx%d, pad %dx%d, dilation %dx%d: %s",
                      engine_at(index)->name, kind, bits, g.samples, shape_text(g.input).text,
                      shape_text(g.output).text, g.groups, y->size, x->size, y->stride, x->stride,
                      y->pad, x->pad, y->dilation, x->dilation,
                      outcome == REFUSED ? error.message : "other bits");
        taken += outcome == SAME_BITS;
    }
    return taken;
}

static WindowAxis draw_axis(TestRandom *random, int *input, int *output) {
    WindowAxis axis = {.size = draw_int(random, 1, 4)};
    axis.stride = draw_int(random, 0, 1) ? 1 : draw_int(random, 2, 4);
    axis.dilation = draw_int(random, 0, 2) ? 1 : draw_int(random, 2, 3);
    axis.pad = draw_int(random, 0, axis.size);
    int span = (axis.size - 1) * axis.dilation + 1;
    *input = max_int(span - 2 * axis.pad, 1) + draw_int(random, 0, 8);
    *output = (*input + 2 * axis.pad - span) / axis.stride + 1;
    return axis;
}

static Geometry draw_geometry(TestRandom *random) {
    Geometry g = {.samples = draw_int(random, 1, 4), .input.axes = 2, .output.axes = 2};
    g.groups = draw_int(random, 0, 3) ? 1 : draw_int(random, 2, 3);
    g.window.axis[AXIS_Y] = draw_axis(random, &g.input.height, &g.output.height);
    g.window.axis[AXIS_X] = draw_axis(random, &g.input.width, &g.output.width);
    g.input.channels = g.groups * draw_int(random, 1, 2 << draw_int(random, 0, 6 - g.groups));
    g.output.channels = g.groups * draw_int(random, 1, 3 << draw_int(random, 0, 6 - g.groups));
    return g;
}

REPEATED_TEST(random_shapes_match, ENGINES) {
    enum { SHAPES = 24 };
    Device *gpu = open_gpu();
    TestRandom random = {_i};
    int taken = 0;
    for (int i = 0; i < SHAPES; i++)
        taken += compare(gpu, _i, draw_geometry(&random), (int[]){14, 14, 8, 14, 11, 21}[i % 6]);
    ck_assert_msg(taken >= (_i == CUDNN ? SHAPES / 2 : 2 * SHAPES), "%s took only %d products",
                  engine_at(_i)->name, taken);
    gpu->close(gpu);
}

// Several tiles each way, a first layer, a narrow head, a strided 1 x 1, a deconv and a dense
// layer.
REPEATED_TEST(the_shapes_of_real_layers_match, ENGINES) {
    Geometry layers[] = {
        square_convolution(3, 7, 72, 80, 3, 1), square_convolution(2, 20, 1, 16, 3, 1),
        square_convolution(2, 20, 16, 2, 1, 1), square_convolution(2, 8, 16, 32, 1, 2),
        square_convolution(2, 8, 16, 32, 2, 2), square_convolution(9, 1, 784, 10, 1, 1)};
    Device *gpu = open_gpu();
    int taken = 0;
    for (int i = 0; i < COUNT_OF(layers); i++)
        taken += compare(gpu, _i, layers[i], DEFAULT_BITS);
    ck_assert_int_ge(taken, _i == CUDNN ? 2 : 3 * COUNT_OF(layers));
    gpu->close(gpu);
}

// Whole splits of the longest kind, at the operands' limits: far beyond int32.
REPEATED_TEST(long_sums_of_extreme_operands_are_exact, 3) {
    int index = (int[]){FUSED_ENGINES - 1, CUBLAS, CUBLAS}[_i], bits = _i == 2 ? 21 : 14;
    Device *gpu = open_gpu();
    ck_assert_int_eq(compare(gpu, index, square_convolution(1, 512, 3, 3, 1, 1), bits), 3);
    Error error = {0};
    Product dense = {PRODUCT_DIRECT, square_convolution(3, 1, 6 << 16, 3, 1, 1),
                     .limit = integer_limit(bits)};
    assert_ok(compare_with_cpu(gpu, engine_at(index), dense, &error) == SAME_BITS, error);
    gpu->close(gpu);
}
