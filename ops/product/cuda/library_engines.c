// The engines on cuBLAS and cuDNN. Each works through the result in blocks of rows, so that its
// planes of bytes and sums stay within a fixed amount of memory.
#include "ops/product/cuda/engines.h"
#include "ops/product/cuda/limbs.h"
#include "runtime/cuda/cublas.h"
#include "runtime/cuda/cudnn.h"

enum {
    SCRATCH_BYTES = 192 << 20, // the aim, which a single row or sample may exceed
    MOST_CELLS = 1 << 30,      // in one plane, so that a kernel can count them in 32 bits
    PLANE_ALIGNMENT = 256,
    // Every group takes several launches.
    MOST_GROUPS = 32,
};

typedef struct {
    Split left, right; // each for the first group and block
    size_t left_group_chunks, right_group_chunks;
    Total total;
    int rows, terms, block_rows, block_terms;
    ByteConvolution convolution; // of one block, for cuDNN
} LibraryArguments;

static int limbs_for(int limit) { return limit <= INT8_MAX ? 1 : limit <= 63 * 129 ? 2 : 3; }
static CopyFormat format_for(const Product *product) {
    return product->limit <= INT16_MAX ? COPY_INT16 : COPY_INT32;
}

static PatchAxis patch_axis(WindowAxis window, bool transposed, int input, int output) {
    Reach reach = transposed ? reach_over(window, PRODUCT_TRANSPOSED, output)
                             : reach_over(window, PRODUCT_DIRECT, input);
    return (PatchAxis){reach, divisor_of(transposed ? input : output), divisor_of(window.size)};
}

static Patches plain_matrix(CopyFormat format, size_t rows, size_t columns, size_t stride) {
    PatchAxis single = patch_axis((WindowAxis){1, 1, 0, 1}, false, 1, 1);
    return (Patches){.wide = format == COPY_INT32,
                     .axis = {single, single},
                     .chunks_per_tap = divisor_of((int)(columns / CHUNK_CHANNELS)),
                     .pixel_chunks = stride / CHUNK_CHANNELS,
                     .rows = (int)rows,
                     .chunks = (int)(columns / CHUNK_CHANNELS)};
}

static Patches windows_of(const Product *product) {
    const Geometry *geometry = &product->geometry;
    const DataLayout *layout = &product->data[0];
    const WindowAxis *axis = geometry->window.axis;
    bool transposed = product->kind == PRODUCT_TRANSPOSED;
    size_t rows =
        (size_t)geometry->samples * shape_pixels(transposed ? geometry->input : geometry->output);
    Patches patches =
        plain_matrix(layout->format, rows, layout->padded_channels, layout->pixel_stride);
    patches.axis[AXIS_Y] =
        patch_axis(axis[AXIS_Y], transposed, geometry->input.height, geometry->output.height);
    patches.axis[AXIS_X] =
        patch_axis(axis[AXIS_X], transposed, geometry->input.width, geometry->output.width);
    patches.chunks *= window_taps(geometry->window);
    return patches;
}

// As one matrix product for each group, without the blocks and pointers.
static LibraryArguments describe(const Product *product) {
    const Geometry *geometry = &product->geometry;
    ProductSize size = product_size(product);
    bool for_weights = product->kind == PRODUCT_WEIGHTS;
    int limbs = limbs_for(product->limit);
    const DataLayout *output = &product->data[1];
    const WeightLayout *weights = &product->weights;
    Patches right =
        for_weights ? plain_matrix(output->format, size.terms, output->padded_channels,
                                   output->pixel_stride)
                    : plain_matrix(weights->format, size.columns, size.terms, weights->m_stride);
    int period =
        for_weights ? product->data[0].padded_channels : (int)(size.rows / geometry->samples);
    return (LibraryArguments){
        .left = {windows_of(product), .transposed = for_weights, .limbs = limbs},
        .right = {right, .transposed = for_weights, .limbs = limbs},
        .left_group_chunks = product->data[0].group_stride / CHUNK_CHANNELS,
        .right_group_chunks =
            (for_weights ? output->group_stride : weights->group_stride) / CHUNK_CHANNELS,
        .total = {.limbs = limbs,
                  .padded_columns = round_up(size.columns, CUBLAS_ALIGNMENT),
                  .first_pass = true,
                  .last_pass = true,
                  .for_weights = for_weights,
                  .row_period = divisor_of(period),
                  .groups = geometry->groups,
                  .group_channels = geometry->input.channels / geometry->groups,
                  .columns = size.columns},
        .rows = (int)size.rows,
        .terms = (int)size.terms,
    };
}

static void *new_scratch(Builder *builder, size_t bytes) {
    return writes(builder, new_buffer(builder, REGION_ARENA, bytes));
}

static void attach_buffers(Builder *builder, const Product *product, const ProductBuffers *buffers,
                           LibraryArguments *args) {
    size_t planes = planes_for(args->total.limbs);
    args->left.from.elements = reads(builder, buffers->data[0]);
    args->right.from.elements =
        reads(builder, args->total.for_weights ? buffers->data[1] : buffers->weights);
    args->left.planes = new_scratch(builder, planes * args->left.plane_bytes);
    args->right.planes = new_scratch(builder, planes * args->right.plane_bytes);
    args->total.planes = new_scratch(builder, planes * args->total.plane_cells * sizeof(int32_t));
    if (args->block_terms < args->terms)
        args->total.carried = new_scratch(builder, args->total.plane_cells * sizeof(int64_t));
    args->total.finish = finish_of(builder, product->limit, buffers);
}

static bool set_plane_sizes(LibraryArguments *args, size_t left_bytes) {
    size_t columns = args->total.padded_columns;
    args->left.plane_bytes = round_up_size(left_bytes, PLANE_ALIGNMENT);
    args->right.plane_bytes = round_up_size(columns * args->block_terms, PLANE_ALIGNMENT);
    args->total.plane_cells = round_up_size(columns * args->block_rows, PLANE_ALIGNMENT);
    return max_size(args->left.plane_bytes,
                    max_size(args->right.plane_bytes, args->total.plane_cells)) < MOST_CELLS;
}

// The length of equal blocks of at most about `longest`, in multiples of CUBLAS_ALIGNMENT.
static int block_length(int total, size_t longest) {
    int most = (int)max_size(min_size(longest, total), CUBLAS_ALIGNMENT);
    return round_up(divide_up(total, max_int(divide_up(total, most), 1)), CUBLAS_ALIGNMENT);
}

static bool plan_matrix_blocks(LibraryArguments *args) {
    size_t budget = SCRATCH_BYTES / planes_for(args->total.limbs);
    size_t columns = args->total.padded_columns;
    // A weight gradient has few rows and many terms, so it is the terms that are cut.
    size_t lines = columns + (args->total.for_weights ? (size_t)args->rows : columns);
    args->block_terms =
        block_length(args->terms, min_size(MOST_BYTE_TERMS, budget * 3 / 4 / lines));
    size_t left_over = budget - min_size(budget, columns * args->block_terms);
    args->block_rows =
        block_length(args->rows, left_over / (args->block_terms + columns * sizeof(int32_t)));
    return set_plane_sizes(args, (size_t)args->block_rows * args->block_terms);
}

static void split_lines(CudaQueue *queue, Split split, size_t first_chunk, int first_line,
                        int lines, int first_term, int terms) {
    split.from.first_chunk = first_chunk;
    split.first_row = split.transposed ? first_term : first_line;
    split.rows = split.transposed ? terms : lines;
    split.first_chunk = (split.transposed ? first_line : first_term) / CHUNK_CHANNELS;
    split.chunks = (split.transposed ? lines : terms) / CHUNK_CHANNELS;
    launch_split(queue, &split);
}

// Blocks are whole even at the ends, where their planes hold zeros, so cuBLAS sees one shape.
static void multiply_block(CudaQueue *queue, const LibraryArguments *args, int group, int row,
                           int term) {
    Total total = args->total;
    int terms = args->block_terms, columns = total.padded_columns;
    split_lines(queue, args->left, group * args->left_group_chunks, row, args->block_rows, term,
                terms);
    if (row == 0 || terms < args->terms)
        split_lines(queue, args->right, group * args->right_group_chunks, 0, columns, term, terms);
    for (int plane = 0; plane < planes_for(total.limbs); plane++)
        cublas_multiply(queue, (ByteProduct){args->left.planes + plane * args->left.plane_bytes,
                                             args->right.planes + plane * args->right.plane_bytes,
                                             (int32_t *)total.planes + plane * total.plane_cells,
                                             args->block_rows, columns, terms});
    total.group = group;
    total.first_row = row;
    total.rows = min_int(args->block_rows, args->rows - row);
    total.first_pass = term == 0;
    total.last_pass = terms >= args->terms - term;
    launch_total(queue, &total);
}

static void launch_cublas(const Launch *launch, void *queue) {
    const LibraryArguments *args = launch->arguments;
    for (int group = 0; group < args->total.groups; group++)
        for (int64_t row = 0; row < args->rows; row += args->block_rows)
            for (int64_t term = 0; term < args->terms; term += args->block_terms)
                multiply_block(queue, args, group, (int)row, (int)term);
}

static bool accept_cublas(const Builder *builder, Product *product) {
    (void)builder;
    if (product->geometry.groups > MOST_GROUPS ||
        !lay_out_in_chunks(product, format_for(product), CHUNK_CHANNELS))
        return false;
    LibraryArguments args = describe(product);
    return plan_matrix_blocks(&args);
}

static void emit_cublas(Builder *builder, const Product *product, const ProductBuffers *buffers) {
    static const Kernel kernel = {"cublas", {[ON_CUDA] = launch_cublas}};
    LibraryArguments args = describe(product);
    plan_matrix_blocks(&args);
    attach_buffers(builder, product, buffers, &args);
    emit(builder, &kernel, (Grid){0}, &args, sizeof args);
}

const Engine cublas_engine = {"cublas", accept_cublas, emit_cublas};

// A transposed product with stride 1 is a convolution with the filters turned round.
static bool plan_convolution(const Product *product, LibraryArguments *args) {
    const Geometry *geometry = &product->geometry;
    bool turned = product->kind == PRODUCT_TRANSPOSED;
    Shape from = product_from(geometry, product->kind), to = product_to(geometry, product->kind);
    int channels = product->data[0].padded_channels, columns = args->total.padded_columns;
    ConvolutionShape *shape = &args->convolution.shape;
    *shape = (ConvolutionShape){geometry->samples, channels, columns,
                                .input_size = {from.height, from.width},
                                .output_size = {to.height, to.width}};
    Patches *filters = &args->right.from;
    for (int i = AXIS_Y; i <= AXIS_X; i++) {
        WindowAxis axis = geometry->window.axis[i];
        int reach = (axis.size - 1) * axis.dilation;
        shape->window_size[i] = axis.size;
        shape->stride[i] = axis.stride;
        shape->dilation[i] = axis.dilation;
        shape->pad[i] = turned ? reach - axis.pad : axis.pad;
        int span = shape->input_size[i] + 2 * shape->pad[i] - reach - 1;
        if ((turned && axis.stride > 1) || shape->pad[i] < 0 || span < 0 ||
            span / axis.stride + 1 != shape->output_size[i])
            return false;
        filters->axis[i] = patch_axis((WindowAxis){axis.size, 1, turned ? axis.size - 1 : 0, 1},
                                      turned, turned ? 1 : axis.size, turned ? axis.size : 1);
    }
    filters->chunks_per_tap = divisor_of(channels / CHUNK_CHANNELS);
    filters->pixel_chunks = channels / CHUNK_CHANNELS;
    args->left.from =
        plain_matrix(product->data[0].format, (size_t)geometry->samples * shape_pixels(from),
                     channels, channels);

    // Equal blocks of whole samples need one plan.
    size_t image_bytes = (size_t)shape_pixels(from) * channels;
    size_t sample_bytes = image_bytes + (size_t)shape_pixels(to) * columns * sizeof(int32_t);
    size_t budget = SCRATCH_BYTES / planes_for(args->total.limbs);
    while (shape->samples > 1 &&
           (geometry->samples % shape->samples || shape->samples * sample_bytes > budget))
        shape->samples--;
    args->block_rows = shape->samples * shape_pixels(to);
    args->block_terms = args->terms;
    return set_plane_sizes(args, shape->samples * image_bytes);
}

static void launch_cudnn(const Launch *launch, void *queue) {
    const LibraryArguments *args = launch->arguments;
    ByteConvolution convolution = args->convolution;
    const ConvolutionShape *shape = &convolution.shape;
    Total total = args->total;
    total.rows = args->block_rows;
    int pixels = shape->samples * shape->input_size[AXIS_Y] * shape->input_size[AXIS_X];
    split_lines(queue, args->right, 0, 0, shape->outputs, 0, args->terms);
    for (int block = 0; block < args->rows / args->block_rows; block++) {
        split_lines(queue, args->left, 0, block * pixels, pixels, 0, shape->inputs);
        for (int plane = 0; plane < planes_for(total.limbs); plane++) {
            convolution.images = args->left.planes + plane * args->left.plane_bytes;
            convolution.filters = args->right.planes + plane * args->right.plane_bytes;
            convolution.sums = (int32_t *)total.planes + plane * total.plane_cells;
            cudnn_convolve(queue, &convolution);
        }
        total.first_row = block * args->block_rows;
        launch_total(queue, &total);
    }
}

static bool accept_cudnn(const Builder *builder, Product *product) {
    (void)builder;
    if (product->kind == PRODUCT_WEIGHTS || product->geometry.groups > 1 ||
        window_taps(product->geometry.window) == 1 ||
        !lay_out_in_chunks(product, format_for(product), CUDNN_CHANNEL_MULTIPLE))
        return false;
    LibraryArguments args = describe(product);
    return args.terms <= MOST_BYTE_TERMS && plan_convolution(product, &args);
}

static void emit_cudnn(Builder *builder, const Product *product, const ProductBuffers *buffers) {
    static const Kernel kernel = {"cudnn", {[ON_CUDA] = launch_cudnn}};
    LibraryArguments args = describe(product);
    plan_convolution(product, &args);
    attach_buffers(builder, product, buffers, &args);
    args.convolution.workspace = new_scratch(builder, CUDNN_WORKSPACE_BYTES);
    emit(builder, &kernel, (Grid){0}, &args, sizeof args);
}

const Engine cudnn_engine = {"cudnn", accept_cudnn, emit_cudnn};
