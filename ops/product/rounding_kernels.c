#include "ops/product/rounding_kernels.h"

TILE_KERNEL(data_ranges, DataRangeArguments) {
    Reader reader = open_reader(&args->bounds, tile.channel, tile.lanes);
    int channel = args->first_channel + tile.channel;
    int slope_rows = args->bounds.slope.data ? args->bound_rows : 1;
    Vec balance = vec(0);
    if (args->sample_ranges)
        balance = usable_range(vec_load(args->balance + channel, tile.lanes));
    Vec channel_range = vec(0);
    Vec guard = vec(0);
    for (int row = tile.row; row < tile.row + tile.rows; row++) {
        size_t first = (size_t)row * args->bound_rows;
        Vec range = vec(0);
        for (int i = 0; i < args->bound_rows; i++)
            for (int j = 0; j < slope_rows; j++) {
                Vec corner = read_rows(&reader, first + i, first + j);
                guard = vec_guard(guard, corner);
                range = vec_max(vec_abs(corner), range);
            }
        channel_range = vec_max(range, channel_range);
        size_t sample = quotient(row, args->slots_per_sample);
        if (args->sample_ranges)
            tile_raise_one(tile, args->sample_ranges + sample * args->groups + tile.group,
                           range * balance);
    }
    check_guard(args->fault, guard, tile.lanes);
    channel_range = tile_max(tile, channel_range);
    if (args->channel_ranges && tile.leader)
        tile_raise(tile, args->channel_ranges + channel, channel_range);
}

// The clamp also keeps the integers in range after a fault.
INLINE VecInt round_nearest(Vec value, Vec multiplier, float limit) {
    return vec_to_ints(vec_nearest(vec_clamp(value * multiplier, vec(-limit), vec(limit))));
}

INLINE VecInt round_dithered(Vec value, Vec multiplier, float limit, Vec dither) {
    Vec shifted = vec_fma(value, multiplier, dither);
    return vec_to_ints(vec_floor(vec_clamp(shifted, vec(-limit), vec(limit))));
}

INLINE VecInt round_either(Vec value, Vec multiplier, float limit, bool dithered, Vec dither) {
    return dithered ? round_dithered(value, multiplier, limit, dither)
                    : round_nearest(value, multiplier, limit);
}

INLINE VecInt pair_up(VecInt low, VecInt high) { return (low & ints(0xFFFF)) | (high << 16); }

INLINE void store_words_strided(uint32_t *to, size_t stride, VecInt value, int lanes) {
    uint32_t words[LANES];
    ints_store(words, value, LANES);
    UNROLLED
    for (int lane = 0; lane < LANES; lane++)
        if (lane < lanes)
            to[lane * stride] = words[lane];
}

// A tile's place in one copy.
typedef struct {
    size_t first;
    int lanes;
} CopyCursor;

INLINE CopyCursor open_copy(const DataCopy *copy, Tile tile, int channel) {
    CopyCursor cursor = {0, 0};
    if (copy->data) {
        cursor.first = data_channel_index(&copy->layout, tile.group, channel);
        cursor.lanes = clamp_int(copy->layout.padded_channels - channel, 0, tile.lanes);
    }
    return cursor;
}

INLINE void store_in_copy(const DataCopy *copy, CopyCursor cursor, int sample, int pixel,
                          VecInt value) {
    const DataLayout *layout = &copy->layout;
    size_t index = cursor.first + sample * layout->sample_stride + pixel * layout->pixel_stride;
    if (layout->format == COPY_INT16)
        ints_store_narrow((int16_t *)copy->data + index, value, cursor.lanes);
    else if (layout->channel_stride == 1)
        ints_store((uint32_t *)copy->data + index, value, cursor.lanes);
    else
        store_words_strided((uint32_t *)copy->data + index, layout->channel_stride, value,
                            cursor.lanes);
}

typedef struct {
    Reader reader;
    CopyCursor by_sample, by_channel;
    Vec balance, channel_multiplier;
    uint32_t dither_key;
} Rounder;

// Rounds pixels of one sample, or of `members` = 2 samples that share the elements of a copy.
INLINE void round_pixels(const RoundDataArguments *args, const Rounder *rounder, int group,
                         int unit, int first_pixel, int count, int members, bool dithered) {
    Vec sample_multiplier[2] = {vec(0), vec(0)};
    int present = min_int(members, args->samples - unit * members);
    UNROLLED
    for (int member = 0; member < members; member++)
        if (args->by_sample.data && member < present) {
            size_t sample = unit * members + member;
            Vec range = vec(args->by_sample.ranges[sample * args->groups + group]);
            sample_multiplier[member] = vec(args->limit) / usable_range(range);
        }
    for (int pixel = first_pixel; pixel < first_pixel + count; pixel++) {
        VecInt by_channel[2] = {ints(0), ints(0)};
        UNROLLED
        for (int member = 0; member < members; member++) {
            if (member >= present)
                continue;
            int sample = unit * members + member;
            uint32_t row = (uint32_t)sample * args->pixels.value + pixel;
            Vec value = read_row(&rounder->reader, row);
            Vec dither =
                vec((float)(int)((row * 0x9E3779B9U + rounder->dither_key) >> 8) * 0x1p-24F);
            if (args->by_sample.data)
                store_in_copy(&args->by_sample, rounder->by_sample, sample, pixel,
                              round_either(value * rounder->balance, sample_multiplier[member],
                                           args->limit, dithered, dither));
            if (args->by_channel.data)
                by_channel[member] =
                    round_either(value, rounder->channel_multiplier, args->limit, dithered, dither);
        }
        if (args->by_channel.data)
            store_in_copy(&args->by_channel, rounder->by_channel, unit, pixel,
                          members == 2 ? pair_up(by_channel[0], by_channel[1]) : by_channel[0]);
    }
}

TILE_KERNEL(round_data, RoundDataArguments) {
    int in_piece = tile.channel - tile.group * args->grid_channels;
    int lanes = clamp_int(args->channels - in_piece, 0, tile.lanes);
    int in_group = args->first_channel + in_piece;
    int channel = tile.group * args->group_channels + in_group;
    Rounder rounder;
    rounder.reader = open_reader(&args->source, tile.group * args->channels + in_piece, lanes);
    rounder.by_sample = open_copy(&args->by_sample, tile, in_group);
    rounder.by_channel = open_copy(&args->by_channel, tile, in_group);
    rounder.balance = rounder.channel_multiplier = vec(0);
    if (args->by_sample.data)
        rounder.balance = usable_range(vec_load(args->balance + channel, lanes));
    if (args->by_channel.data)
        rounder.channel_multiplier =
            vec(args->limit) / usable_range(vec_load(args->by_channel.ranges + channel, lanes));
    rounder.dither_key = args->step ? args->step->dither_key * args->salt : 0;

    bool paired = args->by_channel.data && args->by_channel.layout.format == COPY_SAMPLE_PAIRS;
    if (!paired)
        prefetch_source(&rounder.reader, tile);
    int unit = quotient(tile.row, args->pixels);
    int pixel = tile.row - unit * args->pixels.value;
    for (int left = tile.rows; left > 0; unit++, pixel = 0) {
        int count = min_int(left, args->pixels.value - pixel);
        if (paired && args->step)
            round_pixels(args, &rounder, tile.group, unit, pixel, count, 2, true);
        else if (paired)
            round_pixels(args, &rounder, tile.group, unit, pixel, count, 2, false);
        else if (args->step)
            round_pixels(args, &rounder, tile.group, unit, pixel, count, 1, true);
        else
            round_pixels(args, &rounder, tile.group, unit, pixel, count, 1, false);
        left -= count;
    }
}

INLINE Vec inverse_range(Vec range) { return vec(1) / usable_range(range); }

TILE_KERNEL(weight_ranges, WeightRangeArguments) {
    Rows weights = {args->weights + tile.channel, args->outputs};
    Vec output_factor = vec(1);
    if (args->output_balance)
        output_factor = inverse_range(vec_load(args->output_balance + tile.channel, tile.lanes));
    Vec output_range = vec(0);
    for (int row = tile.row; row < tile.row + tile.rows; row++) {
        int input = tile.group * args->group_inputs + row;
        Vec largest = vec(0);
        for (int tap = 0; tap < args->taps; tap++)
            largest = vec_max(
                vec_abs(load_row(weights, (size_t)tap * args->group_inputs + row, tile.lanes)),
                largest);
        if (args->input_ranges)
            tile_raise_one(tile, args->input_ranges + input, largest * output_factor);
        if (args->input_balance)
            largest = largest * inverse_range(vec(args->input_balance[input]));
        output_range = vec_max(largest, output_range);
    }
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

INLINE void round_weight_tile(const RoundWeightArguments *args, Tile tile, bool transposed) {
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
                Vec weight =
                    load_row(weights, (size_t)tap * args->group_inputs + input + i, present[i]);
                pair[i] = transposed ? round_nearest(weight * by_output, by_input[i], args->limit)
                                     : round_nearest(weight * by_input[i], by_output, args->limit);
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
    if (args->transposed)
        round_weight_tile(args, tile, true);
    else
        round_weight_tile(args, tile, false);
}
