#include "ops/product/product.h"

#include "ops/product/rounding_kernels.h"
#include "ops/product/shared_gradient.h"
#include "runtime/random.h"
#include "runtime/threads.h"

enum {
    // Pieces of a concat are rounded in place if they start on a whole vector of any target.
    PIECE_ALIGNMENT = 16,
    // Short slots give small tables enough tiles to share among threads.
    TABLE_SLOT_ROWS = 16,
    FEWEST_WEIGHT_SLOT_ROWS = 4,
};

int integer_limit(int bits) {
    int by_limbs = 0;
    for (int covered = 0; covered < bits; covered += 7)
        by_limbs = by_limbs * 128 + 63;
    return min_int(by_limbs, (1 << (bits - 1)) - 1);
}

int64_t most_terms(int bits) { return INT64_MAX / integer_limit(bits) / integer_limit(bits); }

static ProductKind opposite(ProductKind kind) {
    return kind == PRODUCT_DIRECT ? PRODUCT_TRANSPOSED : PRODUCT_DIRECT;
}

static Product plan_product(const Builder *builder, const Geometry *geometry, ProductKind kind) {
    Product product = {.kind = kind, .geometry = *geometry, .limit = integer_limit(builder->bits)};
    if (builder->device->target == ON_CUDA)
        product.engine = cuda_engine_for ? cuda_engine_for(builder, &product) : NULL;
    else if (factored_engine.accept(builder, &product))
        product.engine = &factored_engine;
    else if (cpu_engine.accept(builder, &product))
        product.engine = &cpu_engine;
    if (!product.engine) {
        product.engine = &plain_engine;
        plain_engine.accept(builder, &product);
    }
    return product;
}

double product_operations(const Geometry *geometry) {
    int group_inputs = geometry->input.channels / geometry->groups;
    return 2.0 * geometry->samples * (double)shape_size(geometry->output) * group_inputs *
           window_taps(geometry->window);
}

uint32_t dither_salt(const Builder *builder) { return random_key(0, builder->layer).word[0] | 1; }

static void emit_product(Builder *builder, const Product *product, const ProductBuffers *buffers) {
    product->engine->emit(builder, product, buffers);
    builder->launches[builder->launch_count - 1].operations =
        product_operations(&product->geometry);
}

static Ref new_ranges(Builder *builder, size_t count) {
    return new_buffer(builder, REGION_CLEARED, count * sizeof(float));
}

static Grid table_grid(int rows, int groups, int group_channels) {
    return (Grid){1, rows, groups * group_channels, TABLE_SLOT_ROWS, group_channels};
}

// The first pass finds each summed channel's balance; the second, each produced channel's range.
static void measure_weights(Builder *builder, Products *products) {
    const Geometry *geometry = &products->geometry;
    for (ProductKind kind = PRODUCT_DIRECT; kind <= PRODUCT_TRANSPOSED; kind++)
        if (kind == products->forward || products->input_needs_gradient) {
            products->balance[kind] = new_ranges(builder, product_from(geometry, kind).channels);
            products->weight_ranges[kind] =
                new_ranges(builder, product_to(geometry, kind).channels);
        }
    WeightRangeArguments arguments = {.fault = fault_here(builder),
                                      .group_outputs = geometry->output.channels / geometry->groups,
                                      .taps = window_taps(geometry->window),
                                      .group_inputs = geometry->input.channels / geometry->groups,
                                      .outputs = geometry->output.channels};
    Grid grid = table_grid(arguments.group_inputs, geometry->groups, arguments.group_outputs);
    // Each slot raises every output's range, which a CPU's threads then contend for.
    if (builder->device->target != ON_CUDA) {
        int slots = round_up(divide_up(grid.rows, SLOT_ROWS), 2 * threads_in_use());
        grid.slot_rows = max_int(FEWEST_WEIGHT_SLOT_ROWS, divide_up(grid.rows, slots));
    }
    arguments.weights = reads(builder, products->weights);
    arguments.input_ranges = writes(builder, products->balance[PRODUCT_DIRECT]);
    arguments.output_ranges = writes(builder, products->balance[PRODUCT_TRANSPOSED]);
    emit(builder, &weight_ranges, grid, &arguments, sizeof arguments);

    arguments.weights = reads(builder, products->weights);
    arguments.input_balance = reads(builder, products->balance[PRODUCT_DIRECT]);
    arguments.output_balance = reads(builder, products->balance[PRODUCT_TRANSPOSED]);
    arguments.input_ranges = writes(builder, products->weight_ranges[PRODUCT_TRANSPOSED]);
    arguments.output_ranges = writes(builder, products->weight_ranges[PRODUCT_DIRECT]);
    emit(builder, &weight_ranges, grid, &arguments, sizeof arguments);
}

static Ref copy_weights(Builder *builder, const Products *products, const Product *product) {
    const Geometry *geometry = &products->geometry;
    const WeightLayout *layout = &product->weights;
    bool transposed = product->kind == PRODUCT_TRANSPOSED;
    int padded_inputs = transposed ? layout->padded_m : layout->padded_k;
    int padded_outputs = transposed ? layout->padded_k : layout->padded_m;
    Ref copy = new_buffer(builder, REGION_ARENA, layout->bytes);
    EMIT(builder, *(layout->format == COPY_PACKED ? &pack_weights : &round_weights),
         table_grid(divide_up(padded_inputs, 2), geometry->groups, padded_outputs),
         RoundWeightArguments, .weights = reads(builder, products->weights),
         .taps = window_taps(geometry->window), .groups = geometry->groups,
         .group_inputs = geometry->input.channels / geometry->groups,
         .group_outputs = geometry->output.channels / geometry->groups,
         .outputs = geometry->output.channels, .grid_channels = padded_outputs,
         .transposed = transposed, .balance = reads(builder, products->balance[product->kind]),
         .ranges = reads(builder, products->weight_ranges[product->kind]),
         .copy = writes(builder, copy), .layout = *layout, .limit = (float)product->limit);
    return copy;
}

// A tensor as an operand. It has a copy scaled by sample for a direct or transposed product, and
// one scaled by channel for a weight gradient. Either may be absent.
typedef struct {
    Value *value;
    int groups;
    bool dithered;
    Ref balance, sample_ranges, channel_ranges;
} Operand;

static void measure_operand(Builder *builder, const Operand *operand) {
    Value *value = operand->value;
    for (int i = 0; i + 1 < value->piece_count; i++)
        if (operand->groups > 1 || value->pieces[i].channels % PIECE_ALIGNMENT)
            value_join(builder, value);
    value_measure(builder, value);
    int pixels = shape_pixels(value->shape);
    int slots = divide_up(pixels, SLOT_ROWS);
    for (int i = 0, channel = 0; i < value->piece_count; channel += value->pieces[i++].channels) {
        const Piece *piece = &value->pieces[i];
        Grid grid =
            table_grid(builder->batch * slots, operand->groups, piece->channels / operand->groups);
        // A CPU's threads share out a dense layer by channel, so each then reads what it wrote.
        if (builder->device->target != ON_CUDA && pixels == 1)
            grid.slot_rows = SLOT_ROWS;
        EMIT(builder, data_ranges, grid, DataRangeArguments, .group_channels = grid.group_channels,
             .bounds = source_from(builder, pixels > 1 ? piece->bounds : piece->values),
             .bound_rows = pixels > 1 ? 2 : 1, .slots_per_sample = divisor_of(slots),
             .first_channel = channel, .groups = operand->groups,
             .balance = reads(builder, operand->balance),
             .sample_ranges = writes(builder, operand->sample_ranges),
             .channel_ranges = writes(builder, operand->channel_ranges),
             .fault = fault_here(builder));
    }
}

typedef struct {
    Ref ref;
    DataLayout layout;
    const Kernel *kernel; // that can write it
} Copy;

static Copy new_copy(Builder *builder, const Product *product, int side) {
    DataLayout layout = product->data[side];
    return (Copy){new_buffer(builder, REGION_ARENA, layout.bytes), layout,
                  layout.format == COPY_PACKED ? &pack_data : &round_data};
}

static DataCopy copy_argument(Builder *builder, Copy copy, Ref ranges) {
    if (!copy.ref.buffer)
        return (DataCopy){0};
    return (DataCopy){writes(builder, copy.ref), copy.layout, reads(builder, ranges)};
}

static void round_operand(Builder *builder, const Operand *operand, Copy by_sample,
                          Copy by_channel) {
    const Value *value = operand->value;
    int pixels = shape_pixels(value->shape);
    const Kernel *kernel = by_sample.kernel ? by_sample.kernel : by_channel.kernel;
    int padded = max_int(by_sample.layout.padded_channels, by_channel.layout.padded_channels);
    uint32_t salt = operand->dithered ? dither_salt(builder) : 0;
    for (int i = 0, channel = 0; i < value->piece_count; channel += value->pieces[i++].channels) {
        int channels = value->pieces[i].channels / operand->groups;
        int grid_channels = i + 1 < value->piece_count ? channels : padded - channel;
        Grid grid = grid_of(1, builder->batch * pixels, operand->groups * grid_channels);
        grid.group_channels = grid_channels;
        if (builder->device->target == ON_CUDA)
            grid.slot_rows = ANY_SLOT_ROWS;
        EMIT(builder, *kernel, grid, RoundDataArguments,
             .source = source_from(builder, value->pieces[i].values), .samples = builder->batch,
             .groups = operand->groups, .pixels = divisor_of(pixels), .first_channel = channel,
             .channels = channels, .group_channels = value->shape.channels / operand->groups,
             .grid_channels = grid_channels,
             .by_sample = copy_argument(builder, by_sample, operand->sample_ranges),
             .by_channel = copy_argument(builder, by_channel, operand->channel_ranges),
             .balance = reads(builder, operand->balance),
             .step = operand->dithered ? reads(builder, builder->step_inputs) : NULL, .salt = salt,
             .first_row = builder->first_sample * pixels,
             .limit = (float)integer_limit(builder->bits));
    }
}

// One pass can make both copies if their integers are alike and it visits each pixel exactly once.
static bool made_together(Copy by_sample, Copy by_channel, int pixels) {
    DataPacking packing = by_channel.layout.packing;
    Bands bands = packing.bands;
    bool exactly_once = bands.count <= 1 || (bands.lead == 0 && bands.pixels == bands.step &&
                                             bands.count * bands.step >= pixels);
    return !by_sample.kernel || !by_channel.kernel ||
           (by_sample.layout.packing.channels_per_word == packing.bands_per_word && exactly_once);
}

// Finishes a direct or transposed product whose operands are rounded.
static Value *multiply(Builder *builder, const Products *products, const Product *product,
                       ProductBuffers buffers) {
    Shape shape = product_to(&product->geometry, product->kind);
    buffers.column_ranges = products->weight_ranges[product->kind];
    buffers.result = new_tensor(builder, shape);
    emit_product(builder, product, &buffers);
    return stored_value(builder, shape, buffers.result);
}

Value *products_forward(Builder *builder, Products *products, Value *input) {
    const Geometry *geometry = &products->geometry;
    Product product = plan_product(builder, geometry, products->forward);
    builder->stream = STREAM_SIDE;
    measure_weights(builder, products);
    Ref weights = copy_weights(builder, products, &product);
    // The side stream has time now; in the backward pass this would hold up the main one.
    if (products->input_needs_gradient && builder->device->streams > 1) {
        Product backward = plan_product(builder, geometry, opposite(products->forward));
        products->backward_weights = copy_weights(builder, products, &backward);
    }
    builder->stream = STREAM_MAIN;

    if (products->weight_gradient.buffer)
        products->input_ranges = new_channel_ranges(builder, geometry);
    Operand operand = {
        .value = input,
        .groups = geometry->groups,
        .balance = products->balance[product.kind],
        .sample_ranges = new_ranges(builder, (size_t)builder->batch * geometry->groups),
        .channel_ranges = products->input_ranges,
    };
    measure_operand(builder, &operand);
    Copy data = new_copy(builder, &product, 0);
    round_operand(builder, &operand, data, (Copy){0});
    return multiply(builder, products, &product,
                    (ProductBuffers){.data = {data.ref},
                                     .weights = weights,
                                     .row_ranges = operand.sample_ranges,
                                     .bias = products->bias});
}

// The layer's input is rounded again, by channel. That costs less than keeping a copy of it.
static void weight_gradient(Builder *builder, const Products *products, const Product *product,
                            Value *input, const Operand *gradient, Ref gradient_copy) {
    int input_side = products->forward == PRODUCT_DIRECT ? 0 : 1;
    Operand operand = {
        .value = input, .groups = gradient->groups, .channel_ranges = products->input_ranges};
    builder->stream = STREAM_SIDE;
    Copy input_copy = new_copy(builder, product, input_side);
    round_operand(builder, &operand, (Copy){0}, input_copy);
    ProductBuffers buffers = {.result = products->weight_gradient,
                              .exact_sums = new_exact_sums(builder, &product->geometry)};
    buffers.data[input_side] = input_copy.ref;
    buffers.data[1 - input_side] = gradient_copy;
    buffers.row_ranges = input_side == 0 ? operand.channel_ranges : gradient->channel_ranges;
    buffers.column_ranges = input_side == 0 ? gradient->channel_ranges : operand.channel_ranges;
    emit_product(builder, product, &buffers);
    share_weight_gradient(builder, &product->geometry, &buffers);
    builder->stream = STREAM_MAIN;
}

Value *products_backward(Builder *builder, const Products *products, Value *input,
                         Value *gradient) {
    const Geometry *geometry = &products->geometry;
    Operand operand = {.value = gradient, .groups = geometry->groups, .dithered = true};
    Product for_input = {0};
    Product for_weights = {0};
    Copy by_sample = {0};
    Copy by_channel = {0};
    Ref weights = products->backward_weights;
    if (products->input_needs_gradient) {
        for_input = plan_product(builder, geometry, opposite(products->forward));
        if (!weights.buffer)
            weights = copy_weights(builder, products, &for_input);
        operand.balance = products->balance[for_input.kind];
        operand.sample_ranges = new_ranges(builder, (size_t)builder->batch * geometry->groups);
        by_sample = new_copy(builder, &for_input, 0);
    }
    if (products->weight_gradient.buffer) {
        for_weights = plan_product(builder, geometry, PRODUCT_WEIGHTS);
        operand.channel_ranges = gradient_channel_ranges(
            builder, products->input_ranges, input->shape.channels, gradient->shape.channels);
        by_channel = new_copy(builder, &for_weights, products->forward == PRODUCT_DIRECT);
    }
    if (!for_input.engine && !for_weights.engine)
        return NULL;
    measure_operand(builder, &operand);
    if (for_weights.engine)
        share_channel_ranges(builder, geometry, products->input_ranges);
    if (made_together(by_sample, by_channel, shape_pixels(gradient->shape))) {
        round_operand(builder, &operand, by_sample, by_channel);
    } else {
        round_operand(builder, &operand, by_sample, (Copy){0});
        round_operand(builder, &operand, (Copy){0}, by_channel);
    }
    if (for_weights.engine)
        weight_gradient(builder, products, &for_weights, input, &operand, by_channel.ref);
    if (!for_input.engine)
        return NULL;
    return multiply(builder, products, &for_input,
                    (ProductBuffers){.data = {by_sample.ref},
                                     .weights = weights,
                                     .row_ranges = operand.sample_ranges});
}
