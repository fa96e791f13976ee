// Nearest and bilinear resizing, by whole factors or to another layer's size.
#include "ops/upsample/upsample_kernels.h"
#include "ops/window_options.h"

// One GPU thread adds a whole block.
enum { LARGEST_BLOCK_SIDE = 4 };

static int common_divisor(int a, int b) { return b ? common_divisor(b, a % b) : a; }

// False if the positions along the axis do not fit in 31 bits.
static bool plan_stretch(Stretch *stretch, int inputs, int64_t outputs, bool bilinear,
                         bool corners) {
    if (outputs > INT32_MAX)
        return false;
    int64_t step = corners ? max_int(1, inputs - 1) : inputs;
    int64_t unit = corners && inputs > 1 ? max_int(1, (int)outputs - 1) : outputs;
    int common = max_int(1, common_divisor((int)step, (int)unit));
    step /= common;
    unit /= common;
    // Pixel centres lie half a step in.
    int64_t start = bilinear && !corners ? step - unit : 0;
    int halves = bilinear && !corners ? 2 : 1;
    if ((outputs + 2) * step + unit > INT32_MAX / 2)
        return false;
    *stretch = (Stretch){inputs,
                         (int)outputs,
                         (int)start,
                         divisor_of((int)step * halves),
                         divisor_of((int)unit * halves),
                         1 / (float)(unit * halves)};
    return true;
}

static bool configure(Layer *layer, const OpContext *context) {
    static const char *const modes[] = {"nearest", "bilinear"};
    UpsampleArguments *plan = layer->parameters;
    Settings *options = &layer->options;
    Shape input = layer->inputs[0]->shape;
    plan->bilinear = settings_choice(options, "mode", 0, modes, COUNT_OF(modes));
    bool corners = settings_flag(options, "align_corners", false);
    Pair scale = read_pair(layer, "scale", (Pair){{1, 0}}, 1);
    if (corners && !plan->bilinear)
        settings_reject(options, "align_corners", "needs mode=bilinear");
    if (!settings_find(options, "scale") == !layer->like)
        settings_reject(options, "scale", "needs either 'scale' or 'like', and not both");
    if (!require_pixels(layer, context))
        return false;
    if (layer->like && layer->like->shape.axes != input.axes)
        return fail_layer(
            layer, context, "upsample cannot change the number of axes, but %s and %s",
            describe_layer(layer->inputs[0], context), describe_layer(layer->like, context));
    for (int axis = 0; axis < 2; axis++) {
        int64_t length = layer->like
                             ? axis_length(layer->like->shape, axis)
                             : (int64_t)axis_length(input, axis) * max_int(1, scale.axis[axis]);
        if (!plan_stretch(&plan->stretch[axis], axis_length(input, axis), length, plan->bilinear,
                          corners))
            return fail_layer(layer, context,
                              "upsample: the least common multiple of an axis's two lengths "
                              "passes the limit of 2^30");
    }
    layer->shape = (Shape){input.axes, plan->stretch[AXIS_Y].outputs, plan->stretch[AXIS_X].outputs,
                           input.channels};
    // Halfway back, the gradient has the input's height and the output's width.
    if ((double)context->batch * input.height * layer->shape.width * input.channels >= INT32_MAX)
        return fail_layer(layer, context, "upsample: a batch passes the limit of 2^31 values");
    return true;
}

static Value *resample(Builder *builder, const Kernel *kernel, UpsampleArguments arguments,
                       const Value *from, Shape shape) {
    Value *result = new_value(builder, shape);
    arguments.width = divisor_of(shape.width);
    arguments.source = source_of(builder, from);
    arguments.sink = sink_of(builder, result);
    emit(builder, kernel, grid_over(builder, shape), &arguments, sizeof arguments);
    return result;
}

static void forward(Builder *builder, Node *node) {
    node->output =
        resample(builder, &upsample_forward, *(UpsampleArguments *)node->layer->parameters,
                 node->inputs[0], node->layer->shape);
}

// A GPU wants the many threads of a launch for each axis. The portable target takes those too, as
// the reference for this.
static bool goes_back_at_once(const Builder *builder, const UpsampleArguments *plan) {
    Stretch down = plan->stretch[AXIS_Y];
    Target target = builder->device->target;
    // A line's readers lie within two inputs' distance, or near an edge within three.
    return plan->bilinear && target != ON_CUDA && target != ON_PORTABLE &&
           (int64_t)3 * down.unit.value <= (int64_t)(MOST_READING_LINES - 1) * down.step.value;
}

static void backward(Builder *builder, Node *node) {
    UpsampleArguments plan = *(UpsampleArguments *)node->layer->parameters;
    Value *gradient = node->output_gradient;
    Shape shape = node->inputs[0]->shape;
    if (shape.axes == 2 && goes_back_at_once(builder, &plan)) {
        node->input_gradients[0] =
            resample(builder, &upsample_image_backward, plan, gradient, shape);
        return;
    }
    bool blocks = !plan.bilinear;
    for (int axis = 0; axis < 2; axis++)
        blocks &= plan.stretch[axis].step.value == 1 &&
                  plan.stretch[axis].unit.value <= LARGEST_BLOCK_SIDE;
    if (shape.axes == 2 && !blocks) {
        plan.axis = AXIS_Y;
        gradient = resample(builder, &upsample_backward, plan, gradient,
                            (Shape){2, shape.height, gradient->shape.width, shape.channels});
    }
    plan.axis = AXIS_X;
    node->input_gradients[0] = resample(
        builder, blocks ? &upsample_blocks_backward : &upsample_backward, plan, gradient, shape);
}

const Op upsample_op = {.name = "upsample",
                        .fewest_inputs = 1,
                        .most_inputs = 1,
                        .parameters_size = sizeof(UpsampleArguments),
                        .takes_like = true,
                        .configure = configure,
                        .forward = forward,
                        .backward = backward};
