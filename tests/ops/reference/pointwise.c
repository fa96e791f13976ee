// Activations, normalisation, and ops that merge or rearrange values.
#include "runtime/random.h"
#include "tests/ops/reference/cells.h"

static Cell *activation_of(const Site *site, Cell *x) {
    double value = x->value;
    if (is_op(site, "relu"))
        return value > 0 ? x : constant(0);
    if (is_op(site, "scale"))
        return scaled(x, option_number(site, "by", NAN));
    if (is_op(site, "leaky_relu"))
        return scaled(x, value > 0 ? 1 : option_number(site, "slope", 0.01));
    if (is_op(site, "gelu"))
        return times(x, function_of(x, erfc(-value / M_SQRT2) / 2,
                                    exp(-value * value / 2) / sqrt(2 * M_PI)));
    if (is_op(site, "tanh"))
        return function_of(x, tanh(value), pow(cosh(value), -2));
    return is_op(site, "silu") ? times(x, sigmoid_of(x)) : sigmoid_of(x);
}

static void activation(Site *site) {
    for (size_t i = 0; i < site->size; i++)
        site->values[i] = activation_of(site, site->inputs[0]->values[i]);
}

static Cell *repeated(const Site *input, Shape full, size_t index) {
    Shape shape = input->layer->shape;
    size_t pixel = index / full.channels % shape_pixels(shape);
    return site_at(input, (int)(index / shape_size(full)), 0,
                   0)[pixel * shape.channels + index % shape.channels];
}

static void mul(Site *site) {
    for (size_t i = 0; i < site->size; i++)
        site->values[i] = times(repeated(site->inputs[0], site->layer->shape, i),
                                repeated(site->inputs[1], site->layer->shape, i));
}

// The mask of docs/ops.md, from Random123's generator.
static void dropout(Site *site) {
    const TrialSpec *spec = &site->trial->spec;
    Shape shape = site->layer->shape;
    size_t pixels = shape_pixels(shape);
    float rate = spec->evaluation ? 0 : (float)option_number(site, "rate", 0.5);
    RandomKey key = random_key(spec->seed, pool_format(test_pool(), "%s.mask", site->layer->name));
    for (size_t i = 0; i < site->size; i++) {
        size_t pixel = i / shape.channels % pixels;
        size_t four = i / shape_size(shape) * ((pixels + 3) / 4) + pixel / 4;
        RandomBits bits = random_bits(key, TRIAL_STEP, four * shape.channels + i % shape.channels);
        bool kept = random_uniform(bits.word[pixel % 4]) >= rate;
        site->values[i] = scaled(site->inputs[0]->values[i], kept / (1.0 - rate));
    }
}

static void add(Site *site) {
    for (size_t i = 0; i < site->size; i++) {
        site->values[i] = constant(0);
        for (int j = 0; j < site->layer->input_count; j++)
            site->values[i] = plus(site->values[i], site->inputs[j]->values[i]);
    }
}

static void concat(Site *site) {
    Cell **next = site->values;
    for (size_t row = 0; next < site->values + site->size; row++)
        for (int j = 0; j < site->layer->input_count; j++) {
            int channels = site->inputs[j]->layer->shape.channels;
            for (int c = 0; c < channels; c++)
                *next++ = site->inputs[j]->values[row * channels + c];
        }
}

static void flatten(Site *site) {
    Shape shape = site->inputs[0]->layer->shape;
    int pixels = shape_pixels(shape);
    for (size_t i = 0; i < site->size; i++) {
        size_t feature = i % shape_size(shape);
        site->values[i] =
            site->inputs[0]
                ->values[i - feature + feature % pixels * shape.channels + feature / pixels];
    }
}

typedef struct {
    Cell *mean, *variance;
} Moments;

// Of `rows` runs of `width` values, which start `stride` apart.
static Moments moments_of(Cell **first, size_t rows, int width, int stride) {
    size_t count = rows * width;
    Cell *sum = constant(0);
    for (size_t i = 0; i < count; i++)
        sum = plus(sum, first[i / width * stride + i % width]);
    Cell *mean = scaled(sum, 1.0 / (double)count);
    Cell *squares = constant(0);
    for (size_t i = 0; i < count; i++) {
        Cell *deviation = minus(first[i / width * stride + i % width], mean);
        squares = plus(squares, times(deviation, deviation));
    }
    return (Moments){mean, scaled(squares, 1.0 / (double)count)};
}

static void normalize(Site *site, Moments moments, size_t index) {
    size_t channel = index % site->layer->shape.channels;
    double deviation = sqrt(moments.variance->value + option_number(site, "eps", 1e-5));
    Cell *standard = over(minus(site->inputs[0]->values[index], moments.mean),
                          function_of(moments.variance, deviation, 0.5 / deviation));
    site->values[index] =
        plus(times(standard, site->tensors[0][channel]), site->tensors[1][channel]);
}

static void batchnorm(Site *site) {
    int channels = site->layer->shape.channels;
    size_t rows = site->size / channels;
    double momentum = option_number(site, "momentum", 0.1);
    for (int c = 0; c < channels; c++) {
        Moments running = {site->tensors[2][c], site->tensors[3][c]};
        Moments moments = running;
        if (!site->trial->spec.evaluation && site->layer->tensors[0].trained) {
            moments = moments_of(site->inputs[0]->values + c, rows, 1, channels);
            double unbiased = moments.variance->value * (double)rows / ((double)rows - 1);
            running.mean->value += momentum * (moments.mean->value - running.mean->value);
            running.variance->value += momentum * (unbiased - running.variance->value);
        }
        for (size_t i = c; i < site->size; i += channels)
            normalize(site, moments, i);
    }
}

static void groupnorm(Site *site) {
    Shape shape = site->layer->shape;
    int groups = (int)option_number(site, "groups", 0);
    int width = shape.channels / groups;
    for (size_t group = 0; group < (size_t)site->batch * groups; group++) {
        size_t first = group / groups * shape_size(shape) + group % groups * width;
        Moments moments =
            moments_of(site->inputs[0]->values + first, shape_pixels(shape), width, shape.channels);
        for (size_t i = 0; i < shape_size(shape) / groups; i++)
            normalize(site, moments, first + i / width * shape.channels + i % width);
    }
}

static void embedding(Site *site) {
    int units = site->layer->shape.channels;
    for (size_t i = 0; i < site->size; i++)
        site->values[i] =
            site->tensors[0][(size_t)site->inputs[0]->values[i / units]->value * units + i % units];
}

static void segment_sum(Site *site) {
    const Site *input = site->inputs[0];
    Shape shape = input->layer->shape;
    size_t stride = shape_size(site->inputs[1]->layer->shape) / shape_pixels(shape);
    for (size_t i = 0; i < site->size; i++)
        site->values[i] = constant(0);
    for (size_t i = 0; i < input->size; i++) {
        int segment = (int)site->inputs[1]->values[(i / shape.channels + 1) * stride - 1]->value;
        if (segment < 0)
            continue;
        Cell **sum = site_at(site, (int)(i / shape_size(shape)), 0, segment) + i % shape.channels;
        *sum = plus(*sum, input->values[i]);
    }
}

const Definition pointwise_definitions[] = {
    {"relu", activation},
    {"scale", activation},
    {"leaky_relu", activation},
    {"gelu", activation},
    {"silu", activation},
    {"sigmoid", activation},
    {"tanh", activation},
    {"mul", mul},
    {"groupnorm", groupnorm},
    {"embedding", embedding},
    {"segment_sum", segment_sum},
    {"dropout", dropout},
    {"add", add},
    {"concat", concat},
    {"flatten", flatten},
    {"batchnorm", batchnorm},
    {NULL, NULL},
};
