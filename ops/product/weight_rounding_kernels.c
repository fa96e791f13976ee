#include "ops/product/rounding.h"
#include "ops/product/rounding_kernels.h"

TILE_KERNEL(weight_ranges, WeightRangeArguments) {
    Rows weights = {args->weights + tile.channel, args->outputs};
    Vec output_factor = vec(1);
    if (args->output_balance)
        output_factor = inverse_range(vec_load(args->output_balance + tile.channel, tile.lanes));
    Vec output_range = vec(0);
    Vec guard = vec(0);
    for (int row = tile.row; row < tile.row + tile.rows; row++) {
        int input = tile.group * args->group_inputs + row;
        Vec largest = vec(0);
        for (int tap = 0; tap < args->taps; tap++) {
            Vec weight = stream_row(weights, (size_t)tap * args->group_inputs + row, tile.channel,
                                    tile.lanes);
            largest = vec_max(vec_abs(weight), largest);
            guard = vec_from_bits(vec_bits(guard) | vec_bits(vec_zero_if_finite(weight)));
        }
        if (args->input_ranges)
            tile_raise_one(tile, args->input_ranges + input, largest * output_factor);
        if (args->input_balance)
            largest = largest * inverse_range(vec(args->input_balance[input]));
        output_range = vec_max(largest, output_range);
    }
    check_guard(args->fault, guard, tile.lanes);
    output_range = tile_max(tile, output_range);
    if (args->output_ranges && tile.leader)
        tile_raise(tile, args->output_ranges + tile.channel, output_range);
}

// Stores the weights of input channels `input` and `input + 1`, from output channel `output` on.
INLINE void store_direct(const RoundWeightArguments *args, size_t index, const VecInt *pair,
                         int lanes) {
    const WeightLayout *layout = &args->layout;
    if (layout->format == COPY_INT32) {
        store_words_strided((uint32_t *)args->copy + index, layout->m_stride, pair[0], lanes);
        store_words_strided((uint32_t *)args->copy + index + 1, layout->m_stride, pair[1], lanes);
    } else if (layout->m_stride == 2) {
        ints_store((int16_t *)args->copy + index, pair_up(pair[0], pair[1]), lanes);
    } else {
        store_words_strided((uint32_t *)args->copy + index / 2, layout->m_stride / 2,
                            pair_up(pair[0], pair[1]), lanes);
    }
}

// Here the lanes are summed channels, and they start at an even one unless there is only one lane.
INLINE void store_transposed(const RoundWeightArguments *args, size_t index, VecInt value,
                             int lanes) {
    const WeightLayout *layout = &args->layout;
    if (layout->format == COPY_INT32) {
        ints_store((uint32_t *)args->copy + index, value, lanes);
        return;
    }
    int16_t *to = (int16_t *)args->copy + index;
    if (LANES == 1 || layout->pair_stride == 2) {
        ints_store_narrow(to, value, lanes);
        return;
    }
    int16_t narrow[LANES + 1];
    ints_store_narrow(narrow, value, LANES);
    UNROLLED
    for (int lane = 0; lane < LANES; lane += 2)
        if (lane < lanes)
            memcpy(to + lane / 2 * layout->pair_stride, narrow + lane, 2 * sizeof *narrow);
}

INLINE void round_weight_tile(const RoundWeightArguments *args, Tile tile, bool transposed,
                              Limb limb) {
    const WeightLayout *layout = &args->layout;
    int output = tile.channel - tile.group * args->grid_channels;
    int lanes = clamp_int(args->group_outputs - output, 0, tile.lanes);
    int column = tile.group * args->group_outputs + output;
    Rows weights = {args->weights + column, args->outputs};
    Vec limit = vec(args->limit);
    Vec by_output = transposed ? inverse_range(vec_load(args->balance + column, lanes))
                               : limit / usable_range(vec_load(args->ranges + column, lanes));
    size_t output_index =
        transposed ? weight_k_index(layout, 0, output) : weight_m_index(layout, tile.group, output);
    if (limb == LIMB_HIGH)
        output_index += layout->high_limb_offset / sizeof(int16_t);
    for (int input = 2 * tile.row; input < 2 * (tile.row + tile.rows); input += 2) {
        Vec by_input[2];
        int present[2];
        size_t index[2];
        UNROLLED
        for (int i = 0; i < 2; i++) {
            present[i] = input + i < args->group_inputs ? lanes : 0;
            int channel = tile.group * args->group_inputs + (present[i] ? input + i : 0);
            by_input[i] = transposed ? limit / usable_range(vec(args->ranges[channel]))
                                     : inverse_range(vec(args->balance[channel]));
            index[i] = output_index + (transposed ? weight_m_index(layout, tile.group, input + i)
                                                  : weight_k_index(layout, 0, input + i));
        }
        for (int tap = 0; tap < args->taps; tap++) {
            VecInt pair[2];
            UNROLLED
            for (int i = 0; i < 2; i++) {
                Vec weight = stream_row(weights, (size_t)tap * args->group_inputs + input + i,
                                        column, present[i]);
                pair[i] = transposed ? round_nearest(weight * by_output, by_input[i], args->limit)
                                     : round_nearest(weight * by_input[i], by_output, args->limit);
                pair[i] = take_limb(pair[i], limb);
                if (transposed && input + i < layout->padded_m)
                    store_transposed(args, index[i] + tap * layout->tap_stride, pair[i],
                                     tile.lanes);
            }
            if (!transposed)
                store_direct(args, index[0] + tap * layout->tap_stride, pair, tile.lanes);
        }
    }
}

TILE_KERNEL(round_weights, RoundWeightArguments) {
    if (args->layout.high_limb_offset)
        for (int limb = LIMB_LOW; limb <= LIMB_HIGH; limb++)
            round_weight_tile(args, tile, args->transposed, (Limb)limb);
    else if (args->transposed)
        round_weight_tile(args, tile, true, LIMB_WHOLE);
    else
        round_weight_tile(args, tile, false, LIMB_WHOLE);
}
