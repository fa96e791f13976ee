// Ops that slide a window: products, pooling and resizing.
#include "ops/window.h"
#include "tests/ops/reference/cells.h"

typedef struct {
    int size, stride, dilation, pad;
} Slide;

// Also checks the layer's length along the axis.
static Slide read_slide(const Site *site, int axis) {
    bool conv = is_op(site, "conv");
    int input = axis_length(site->inputs[0]->layer->shape, axis);
    Slide slide = {.size = option_extent(site, "size", axis, 1),
                   .dilation = option_extent(site, "dilation", axis, 1)};
    slide.stride = option_extent(site, "stride", axis, conv ? 1 : slide.size);
    slide.pad = option_extent(site, "pad", axis, conv ? slide.size / 2 * slide.dilation : 0);
    int span = (slide.size - 1) * slide.dilation + 1;
    int output = (input + 2 * slide.pad - span) / slide.stride + 1;
    if (is_op(site, "deconv"))
        output = (input - 1) * slide.stride + span - 2 * slide.pad;
    if (strcmp(option_text(site, "pad", ""), "same") == 0) {
        output = (input + slide.stride - 1) / slide.stride;
        slide.pad = max_int(0, (output - 1) * slide.stride + span - input) / 2;
    }
    ck_assert_int_eq(axis_length(site->layer->shape, axis), output);
    return slide;
}

static int reach(Slide slide, int position, int tap) {
    return position * slide.stride + tap * slide.dilation - slide.pad;
}

static double operand(const Site *site, double value) {
    if (site->operands == OPERANDS_EXACT)
        return value;
    int exponent = 0;
    double fraction = frexp(value, &exponent);
    return ldexp(rint(fraction * 256), exponent - 8);
}

static void add_term(const Site *site, Cell *sum, Cell *x, Cell *weight, bool backward) {
    if (!backward) {
        sum->value += operand(site, x->value) * operand(site, weight->value);
        return;
    }
    add_gradient(x, operand(site, sum->gradient) * operand(site, weight->value));
    add_gradient(weight, operand(site, sum->gradient) * operand(site, x->value));
}

// The window is placed once for each pixel of `anchors`, and covers pixels of `covered`.
static void visit_terms(const Site *site, bool backward) {
    bool transposed = is_op(site, "deconv");
    const Site *anchors = transposed ? site->inputs[0] : site;
    const Site *covered = transposed ? site : site->inputs[0];
    Shape shape = anchors->layer->shape;
    Slide down = read_slide(site, 0);
    Slide across = read_slide(site, 1);
    int groups = (int)option_number(site, "groups", 1);
    int inner = covered->layer->shape.channels / groups;
    int taps = down.size * across.size;
    for (int row = 0; row < site->batch * shape_pixels(shape); row++)
        for (int tap = 0; tap < taps; tap++) {
            int y = reach(down, row / shape.width % shape.height, tap / across.size);
            int x = reach(across, row % shape.width, tap % across.size);
            for (int a = 0; inside(covered->layer->shape, y, x) && a < shape.channels; a++) {
                Cell *anchor = anchors->values[(size_t)row * shape.channels + a];
                Cell **cells = site_at(covered, row / shape_pixels(shape), y, x) +
                               a / (shape.channels / groups) * inner;
                for (int c = 0; c < inner; c++)
                    add_term(site, transposed ? cells[c] : anchor, transposed ? anchor : cells[c],
                             site->tensors[0][((size_t)a * inner + c) * taps + tap], backward);
            }
        }
}

static void product_backward(const Site *site) { visit_terms(site, true); }

static void product(Site *site) {
    Cell **bias = site->tensors[1];
    for (size_t i = 0; i < site->size; i++)
        site->values[i] = bias ? scaled(bias[i % site->layer->shape.channels], 1) : constant(0);
    visit_terms(site, false);
    site->backward = product_backward;
}

static void pool(Site *site) {
    Shape shape = site->layer->shape;
    Slide down = read_slide(site, 0);
    Slide across = read_slide(site, 1);
    for (size_t i = 0; i < site->size; i++) {
        int row = (int)(i / shape.channels);
        Cell *best = constant(-INFINITY);
        Cell *sum = constant(0);
        int count = 0;
        for (int tap = 0; tap < down.size * across.size; tap++) {
            int y = reach(down, row / shape.width % shape.height, tap / across.size);
            int x = reach(across, row % shape.width, tap % across.size);
            if (!inside(site->inputs[0]->layer->shape, y, x))
                continue;
            Cell *cell =
                site_at(site->inputs[0], row / shape_pixels(shape), y, x)[i % shape.channels];
            best = cell->value > best->value ? cell : best;
            sum = plus(sum, cell);
            count++;
        }
        if (strcmp(option_text(site, "count_pad", "yes"), "yes") == 0)
            count = down.size * across.size;
        site->values[i] = is_op(site, "maxpool") ? best : scaled(sum, 1.0 / count);
    }
}

static void globalpool(Site *site) {
    Shape input = site->inputs[0]->layer->shape;
    for (size_t i = 0; i < site->size; i++) {
        Cell **first =
            site_at(site->inputs[0], (int)(i / input.channels), 0, 0) + i % input.channels;
        Cell *sum = constant(0);
        for (size_t pixel = 0; pixel < (size_t)shape_pixels(input); pixel++)
            sum = plus(sum, first[pixel * input.channels]);
        site->values[i] = scaled(sum, 1.0 / shape_pixels(input));
    }
}

// Where an output position lies on the input.
static double source_position(const Site *site, int axis, int position) {
    double from = axis_length(site->inputs[0]->layer->shape, axis);
    double to = axis_length(site->layer->shape, axis);
    if (strcmp(option_text(site, "mode", "nearest"), "nearest") == 0)
        return floor(position * from / to);
    if (strcmp(option_text(site, "align_corners", "no"), "yes") == 0)
        return position * (from - 1) / fmax(1, to - 1);
    return fmax(0, (position + 0.5) * from / to - 0.5);
}

static void upsample(Site *site) {
    Shape shape = site->layer->shape;
    Shape input = site->inputs[0]->layer->shape;
    for (int axis = 0; axis < 2; axis++)
        ck_assert_int_eq(axis_length(shape, axis),
                         site->layer->like
                             ? axis_length(site->layer->like->shape, axis)
                             : axis_length(input, axis) * option_extent(site, "scale", axis, 1));
    for (int row = 0; row < site->batch * shape_pixels(shape); row++) {
        double y = source_position(site, 0, row / shape.width % shape.height);
        double x = source_position(site, 1, row % shape.width);
        Cell **values = site->values + (size_t)row * shape.channels;
        for (int corner = 0; corner < 4; corner++) {
            int at[] = {(int)y + corner / 2, (int)x + corner % 2};
            double share = (1 - fabs(y - at[0])) * (1 - fabs(x - at[1]));
            Cell **cells =
                site_at(site->inputs[0], row / shape_pixels(shape),
                        min_int(at[0], input.height - 1), min_int(at[1], input.width - 1));
            for (int c = 0; c < shape.channels; c++)
                values[c] = plus(corner ? values[c] : constant(0), scaled(cells[c], share));
        }
    }
}

const Definition window_definitions[] = {
    {"conv", product}, {"deconv", product},        {"dense", product},     {"maxpool", pool},
    {"avgpool", pool}, {"globalpool", globalpool}, {"upsample", upsample}, {NULL, NULL},
};
