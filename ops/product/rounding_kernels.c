#include "ops/product/rounding_kernels.h"

#include "ops/product/rounding.h"

TILE_KERNEL(data_ranges, DataRangeArguments) {
    Reader reader = open_reader(&args->bounds, tile.channel, tile.lanes);
    int channel = args->first_channel + tile.channel;
    Vec balance = vec(0);
    if (args->sample_ranges)
        balance = usable_range(vec_load(args->balance + channel, tile.lanes));
    Vec channel_range = vec(0);
    Vec guard = vec(0);
    for (int row = tile.row; row < tile.row + tile.rows; row++) {
        Vec range = slot_range(&reader, args->bound_rows, row, &guard);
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

INLINE VecInt pair_up(VecInt low, VecInt high) { return (low & ints(0xFFFF)) | (high << 16); }

INLINE void store_words_strided(uint32_t *to, size_t stride, VecInt value, int lanes) {
    uint32_t words[LANES];
    ints_store(words, value, LANES);
    UNROLLED
    for (int lane = 0; lane < LANES; lane++)
        if (lane < lanes)
            to[lane * stride] = words[lane];
}

// What a launch of round_data writes. The common kinds are constants in their own loops.
typedef struct {
    bool by_sample, by_channel, dithered;
    bool narrow; // each copy is of int16, or of pairs of them
    int members; // samples that share the elements of the copy by channel
} RoundingKind;

// A tile's place in one copy.
typedef struct {
    char *first;
    size_t sample_bytes, pixel_bytes;
    int lanes;
    Limb limb;
} CopyCursor;

INLINE CopyCursor open_copy(const DataCopy *copy, Tile tile, int channel) {
    const DataLayout *layout = &copy->layout;
    CopyCursor cursor = {NULL, 0, 0, LANES, layout->high_limb_offset ? LIMB_LOW : LIMB_WHOLE};
    if (copy->data) {
        size_t size = layout->format == COPY_INT16 ? sizeof(int16_t) : sizeof(int32_t);
        cursor.first = (char *)copy->data + data_channel_index(layout, tile.group, channel) * size;
        cursor.sample_bytes = layout->sample_stride * size;
        cursor.pixel_bytes = layout->pixel_stride * size;
        cursor.lanes = clamp_int(layout->padded_channels - channel, 0, tile.lanes);
    }
    return cursor;
}

// Returns false if the copy has no high limb.
INLINE bool move_to_high_limb(CopyCursor *cursor, const DataCopy *copy) {
    if (cursor->limb != LIMB_LOW)
        return false;
    cursor->first += copy->layout.high_limb_offset;
    cursor->limb = LIMB_HIGH;
    return true;
}

INLINE char *cursor_at(const CopyCursor *cursor, int sample, int pixel) {
    return cursor->first + sample * cursor->sample_bytes + pixel * cursor->pixel_bytes;
}

INLINE void store_in_copy(const DataLayout *layout, bool narrow, char *to, VecInt value,
                          int lanes) {
    if (narrow || layout->format == COPY_INT16)
        ints_store_narrow((int16_t *)to, value, lanes);
    else
        store_words_strided((uint32_t *)to, layout->channel_stride, value, lanes);
}

typedef struct {
    Reader reader;
    CopyCursor by_sample, by_channel;
    Vec balance, channel_multiplier;
    uint32_t dither_key;
    int group;
} Rounder;

// Rounds pixels of one sample, or of the first `present` samples of a pair.
INLINE void round_pixels(const RoundDataArguments *args, const Rounder *rounder, RoundingKind kind,
                         int unit, int present, int first_pixel, int end_pixel) {
    Vec sample_multiplier[2] = {vec(0), vec(0)};
    UNROLLED
    for (int member = 0; member < 2; member++)
        if (kind.by_sample && member < present) {
            size_t sample = unit * kind.members + member;
            Vec range = vec(args->by_sample.ranges[sample * args->groups + rounder->group]);
            sample_multiplier[member] = vec(args->limit) / usable_range(range);
        }
    for (int pixel = first_pixel; pixel < end_pixel; pixel++) {
        VecInt by_channel[2] = {ints(0), ints(0)};
        UNROLLED
        for (int member = 0; member < 2; member++) {
            if (member >= present)
                continue;
            int sample = unit * kind.members + member;
            size_t row = (size_t)sample * args->pixels.value + pixel;
            Vec value = read_row(&rounder->reader, row);
            Vec dither = dither_of(row, rounder->dither_key);
            if (kind.by_sample)
                store_in_copy(
                    &args->by_sample.layout, kind.narrow,
                    cursor_at(&rounder->by_sample, sample, pixel),
                    take_limb(round_either(value * rounder->balance, sample_multiplier[member],
                                           args->limit, kind.dithered, dither),
                              rounder->by_sample.limb),
                    rounder->by_sample.lanes);
            if (kind.by_channel)
                by_channel[member] = take_limb(round_either(value, rounder->channel_multiplier,
                                                            args->limit, kind.dithered, dither),
                                               rounder->by_channel.limb);
        }
        if (kind.members == 2)
            ints_store(cursor_at(&rounder->by_channel, unit, pixel),
                       pair_up(by_channel[0], by_channel[1]), rounder->by_channel.lanes);
        else if (kind.by_channel)
            store_in_copy(&args->by_channel.layout, kind.narrow,
                          cursor_at(&rounder->by_channel, unit, pixel), by_channel[0],
                          rounder->by_channel.lanes);
    }
}

INLINE void round_tile(const RoundDataArguments *args, const Rounder *rounder, Tile tile,
                       RoundingKind kind) {
    int unit = quotient(tile.row, args->pixels);
    int pixel = tile.row - unit * args->pixels.value;
    for (int left = tile.rows; left > 0; unit++, pixel = 0) {
        int end = min_int(pixel + left, args->pixels.value);
        if (kind.members == 2 && 2 * unit + 1 < args->samples)
            round_pixels(args, rounder, kind, unit, 2, pixel, end);
        else
            round_pixels(args, rounder, kind, unit, 1, pixel, end);
        left -= end - pixel;
    }
}

// The CPU engine's copies, which are padded to whole vectors.
INLINE void round_whole_tile(const RoundDataArguments *args, Rounder *rounder, Tile tile,
                             bool by_sample, bool by_channel, bool dithered) {
    RoundingKind kind = {by_sample, by_channel, dithered, true, by_channel ? 2 : 1};
    Reader *reader = &rounder->reader;
    rounder->by_sample.lanes = rounder->by_channel.lanes = LANES;
    rounder->by_sample.limb = rounder->by_channel.limb = LIMB_WHOLE;
    if (dithered) {
        IF_FORM(*reader, 0, round_tile(args, rounder, tile, kind))
        IF_FORM(*reader, HAS_GATE, round_tile(args, rounder, tile, kind))
        IF_FORM(*reader, HAS_GATE | HAS_SLOPE, round_tile(args, rounder, tile, kind))
        IF_FORM(*reader, HAS_GATE | HAS_NORM | HAS_SLOPE, round_tile(args, rounder, tile, kind))
        round_tile(args, rounder, tile, kind);
    } else {
        IF_ACTIVATION(*reader, round_tile(args, rounder, tile, kind))
        round_tile(args, rounder, tile, kind);
    }
}

TILE_KERNEL(round_data, RoundDataArguments) {
    int in_piece = tile.channel - tile.group * args->grid_channels;
    int lanes = clamp_int(args->channels - in_piece, 0, tile.lanes);
    int in_group = args->first_channel + in_piece;
    int channel = tile.group * args->group_channels + in_group;
    RoundingKind kind = {args->by_sample.data != NULL, args->by_channel.data != NULL,
                         args->step != NULL, false, 1};
    kind.members += kind.by_channel && args->by_channel.layout.format == COPY_SAMPLE_PAIRS;
    Rounder rounder;
    rounder.reader = open_reader(&args->source, tile.group * args->channels + in_piece, lanes);
    rounder.by_sample = open_copy(&args->by_sample, tile, in_group);
    rounder.by_channel = open_copy(&args->by_channel, tile, in_group);
    rounder.balance = rounder.channel_multiplier = vec(0);
    if (kind.by_sample)
        rounder.balance = usable_range(vec_load(args->balance + channel, lanes));
    if (kind.by_channel)
        rounder.channel_multiplier =
            vec(args->limit) / usable_range(vec_load(args->by_channel.ranges + channel, lanes));
    rounder.dither_key = kind.dithered ? args->step->dither_key * args->salt : 0;
    rounder.group = tile.group;
    if (kind.members == 1)
        prefetch_source(&rounder.reader, tile);

    bool whole = SPECIALIZES_LOOPS && !rounder.by_sample.limb && !rounder.by_channel.limb &&
                 rounder.by_sample.lanes == LANES && rounder.by_channel.lanes == LANES &&
                 kind.by_channel == (kind.members == 2) &&
                 (!kind.by_sample || args->by_sample.layout.format == COPY_INT16);
    if (whole && kind.dithered && kind.by_channel && kind.by_sample)
        round_whole_tile(args, &rounder, tile, true, true, true);
    else if (whole && kind.dithered && kind.by_channel)
        round_whole_tile(args, &rounder, tile, false, true, true);
    else if (whole && !kind.dithered && !kind.by_sample)
        round_whole_tile(args, &rounder, tile, false, true, false);
    else if (whole && !kind.dithered && !kind.by_channel)
        round_whole_tile(args, &rounder, tile, true, false, false);
    else
        for (bool again = true; again;) {
            round_tile(args, &rounder, tile, kind);
            again = move_to_high_limb(&rounder.by_sample, &args->by_sample);
            again |= move_to_high_limb(&rounder.by_channel, &args->by_channel);
        }
}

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
            guard = vec_from_bits(vec_bits(guard) | vec_bits(weight - weight));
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
