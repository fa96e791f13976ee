// The products as their definitions read, with 64-bit sums.
#include "ops/product/plain_kernels.h"

INLINE int64_t dot(const int32_t *a, int a_stride, const int32_t *b, int count) {
    int64_t sum = 0;
    for (int i = 0; i < count; i++)
        sum += (int64_t)a[(size_t)i * a_stride] * b[i];
    return sum;
}

INLINE int64_t sum_over_window(const PlainArguments *args, Tile tile, int pixel, int m) {
    const Geometry *geometry = &args->geometry;
    const DataLayout *layout = &args->data_layouts[0];
    Shape from = product_from(geometry, args->kind);
    int width = product_to(geometry, args->kind).width;
    WindowAxis down = geometry->window.axis[AXIS_Y];
    WindowAxis across = geometry->window.axis[AXIS_X];
    const int32_t *data =
        args->data[0] + tile.sample * layout->sample_stride + tile.group * layout->group_stride;
    const int32_t *weights =
        args->weights + weight_index(&args->weight_layout, tile.group, m, 0, 0);
    int64_t sum = 0;
    for (int row = 0; row < down.size; row++) {
        int y = product_reach(down, args->kind, pixel / width, row);
        for (int column = 0; column < across.size && y >= 0 && y < from.height; column++) {
            int x = product_reach(across, args->kind, pixel % width, column);
            if (x >= 0 && x < from.width)
                sum += dot(data + (y * from.width + x) * layout->pixel_stride, 1,
                           weights + (row * across.size + column) * args->weight_layout.tap_stride,
                           layout->padded_channels);
        }
    }
    return sum;
}

TILE_KERNEL(plain_product, PlainArguments) {
    const Finish *finish = &args->finish;
    int groups = args->geometry.groups;
    int channels = product_to(&args->geometry, args->kind).channels;
    int first_m = tile.channel - tile.group * (channels / groups);
    if (!tile.rows || !tile.lanes)
        return;
    Vec column_unit =
        finish_unit(finish, vec_load(finish->column_ranges + tile.channel, tile.lanes));
    Vec row_unit =
        finish_unit(finish, vec(finish->row_ranges[(size_t)tile.sample * groups + tile.group]));
    Vec bias = finish->bias ? vec_load(finish->bias + tile.channel, tile.lanes) : vec(0);
    for (int i = 0; i < tile.rows; i++) {
        float sums[LANES] = {0};
        for (int lane = 0; lane < tile.lanes; lane++)
            sums[lane] = (float)sum_over_window(args, tile, tile.row + i, first_m + lane);
        Vec value = finish_sum(vec_load(sums, LANES), column_unit, row_unit, bias);
        vec_store(finish->result + (tile.offset + i) * channels + tile.channel, value, tile.lanes);
        check_guard(finish->fault, vec_guard(vec(0), value), tile.lanes);
    }
}

// Each channel of the two copies is a run of whole images.
INLINE int64_t sum_over_batch(const Geometry *geometry, const int32_t *input, const int32_t *output,
                              int tap) {
    WindowAxis down = geometry->window.axis[AXIS_Y];
    WindowAxis across = geometry->window.axis[AXIS_X];
    int start = window_input(across, 0, tap % across.size);
    int first = divide_up(max_int(0, -start), across.stride);
    int end = min_int(geometry->output.width,
                      divide_up(max_int(0, geometry->input.width - start), across.stride));
    int64_t sum = 0;
    for (size_t sample = 0; sample < (size_t)geometry->samples && first < end; sample++)
        for (int row = 0; row < geometry->output.height; row++) {
            int y = window_input(down, row, tap / across.size);
            if (y >= 0 && y < geometry->input.height)
                sum +=
                    dot(input + (sample * geometry->input.height + y) * geometry->input.width +
                            (start + first * across.stride),
                        across.stride,
                        output + (sample * geometry->output.height + row) * geometry->output.width +
                            first,
                        end - first);
        }
    return sum;
}

TILE_KERNEL(plain_weight_gradient, PlainArguments) {
    const Finish *finish = &args->finish;
    const Geometry *geometry = &args->geometry;
    int group_inputs = geometry->input.channels / geometry->groups;
    if (!tile.rows || !tile.lanes)
        return;
    Vec column_unit =
        finish_unit(finish, vec_load(finish->column_ranges + tile.channel, tile.lanes));
    for (int i = 0; i < tile.rows; i++) {
        int input = tile.group * group_inputs + tile.row + i;
        int64_t sums[LANES] = {0};
        for (int lane = 0; lane < tile.lanes; lane++)
            sums[lane] = sum_over_batch(
                geometry, args->data[0] + input * args->data_layouts[0].channel_stride,
                args->data[1] + (tile.channel + lane) * args->data_layouts[1].channel_stride,
                tile.sample);
        Vec row_unit = finish_unit(finish, vec(finish->row_ranges[input]));
        size_t index = (tile.offset + i) * geometry->output.channels + tile.channel;
        if (!hand_over_sums(finish, index, sums, tile.lanes))
            vec_store(finish->result + index,
                      finish_sum(sums_to_vec(sums), column_unit, row_unit, vec(0)), tile.lanes);
    }
}
