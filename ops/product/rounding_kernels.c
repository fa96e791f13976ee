// The operands' copies in layouts that are not packed.
#include "ops/product/rounders.h"

// A tile's place in one copy.
typedef struct {
    char *first;
    size_t sample_bytes, pixel_bytes;
    int lanes;
} CopyCursor;

INLINE CopyCursor open_copy(const DataCopy *copy, Tile tile, int channel) {
    const DataLayout *layout = &copy->layout;
    CopyCursor cursor = {NULL, 0, 0, 0};
    if (copy->data) {
        size_t size = layout->format == COPY_INT16 ? sizeof(int16_t) : sizeof(int32_t);
        cursor.first = (char *)copy->data + data_channel_index(layout, tile.group, channel) * size;
        cursor.sample_bytes = layout->sample_stride * size;
        cursor.pixel_bytes = layout->pixel_stride * size;
        cursor.lanes = clamp_int(layout->padded_channels - channel, 0, tile.lanes);
    }
    return cursor;
}

INLINE void store_in_copy(const DataCopy *copy, const CopyCursor *cursor, int sample, int pixel,
                          VecInt value) {
    if (!copy->data)
        return;
    char *to = cursor->first + sample * cursor->sample_bytes + pixel * cursor->pixel_bytes;
    if (copy->layout.format == COPY_INT16)
        ints_store_narrow((int16_t *)to, value, cursor->lanes);
    else
        store_words_strided((uint32_t *)to, copy->layout.channel_stride, value, cursor->lanes);
}

TILE_KERNEL(round_data, RoundDataArguments) {
    DataRounder rounder = open_data_rounder(
        args, tile.group, tile.channel - tile.group * args->grid_channels, tile.lanes);
    CopyCursor by_sample = open_copy(&args->by_sample, tile, rounder.channel);
    CopyCursor by_channel = open_copy(&args->by_channel, tile, rounder.channel);
    prefetch_source(&rounder.reader, tile);
    int sample = quotient(tile.row, args->pixels);
    int pixel = tile.row - sample * args->pixels.value;
    for (int row = tile.row; row < tile.row + tile.rows; sample++, pixel = 0) {
        Vec multiplier = sample_multiplier(args, tile.group, sample);
        for (; pixel < (int)args->pixels.value && row < tile.row + tile.rows; pixel++, row++) {
            Rounded rounded = round_row(&rounder, row, multiplier, args->limit, args->step != NULL);
            store_in_copy(&args->by_sample, &by_sample, sample, pixel, rounded.by_sample);
            store_in_copy(&args->by_channel, &by_channel, sample, pixel, rounded.by_channel);
        }
    }
}

// Stores the weights of input channels `input` and `input + 1`, from output channel `output` on.
INLINE void store_direct(const RoundWeightArguments *args, size_t index, const VecInt *pair,
                         int lanes) {
    const WeightLayout *layout = &args->layout;
    if (layout->format == COPY_INT32) {
        store_words_strided((uint32_t *)args->copy + index, layout->m_stride, pair[0], lanes);
        store_words_strided((uint32_t *)args->copy + index + 1, layout->m_stride, pair[1], lanes);
    } else {
        store_words_strided((uint32_t *)args->copy + index / 2, layout->m_stride / 2,
                            pair_up(pair[0], pair[1]), lanes);
    }
}

// Here the lanes are summed channels.
INLINE void store_transposed(const RoundWeightArguments *args, size_t index, VecInt value,
                             int lanes) {
    if (args->layout.format == COPY_INT32)
        ints_store((uint32_t *)args->copy + index, value, lanes);
    else
        ints_store_narrow((int16_t *)args->copy + index, value, lanes);
}

INLINE void round_weight_tile(const RoundWeightArguments *args, Tile tile, bool transposed) {
    const WeightLayout *layout = &args->layout;
    int output = tile.channel - tile.group * args->grid_channels;
    int lanes = clamp_int(args->group_outputs - output, 0, tile.lanes);
    int column = tile.group * args->group_outputs + output;
    Rows weights = {args->weights + column, args->outputs};
    Vec by_output = output_factors(args, column, lanes);
    for (int input = 2 * tile.row; input < 2 * (tile.row + tile.rows); input += 2) {
        Vec by_input[2];
        int present[2];
        UNROLLED
        for (int i = 0; i < 2; i++) {
            present[i] = input + i < args->group_inputs ? lanes : 0;
            by_input[i] =
                input_factor(args, tile.group * args->group_inputs + (present[i] ? input + i : 0));
        }
        for (int tap = 0; tap < args->taps; tap++) {
            VecInt pair[2];
            UNROLLED
            for (int i = 0; i < 2; i++) {
                Vec weight =
                    load_row(weights, (size_t)tap * args->group_inputs + input + i, present[i]);
                pair[i] = round_weight(weight, by_input[i], by_output, transposed, args->limit);
                if (transposed && input + i < layout->padded_m)
                    store_transposed(args, weight_index(layout, tile.group, input + i, tap, output),
                                     pair[i], tile.lanes);
            }
            if (!transposed)
                store_direct(args, weight_index(layout, tile.group, output, tap, input), pair,
                             tile.lanes);
        }
    }
}

TILE_KERNEL(round_weights, RoundWeightArguments) {
    if (args->transposed)
        round_weight_tile(args, tile, true);
    else
        round_weight_tile(args, tile, false);
}
