#include "ops/product/rounding.h"
#include "ops/product/rounding_kernels.h"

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
    rounder->by_sample.lanes = rounder->by_channel.lanes = LANES;
    rounder->by_sample.limb = rounder->by_channel.limb = LIMB_WHOLE;
    if (dithered) {
        IF_FORM(rounder->reader, 0, round_tile(args, rounder, tile, kind))
        IF_FORM(rounder->reader, HAS_GATE, round_tile(args, rounder, tile, kind))
        IF_FORM(rounder->reader, HAS_GATE | HAS_SLOPE, round_tile(args, rounder, tile, kind))
        IF_FORM(rounder->reader, HAS_GATE | HAS_NORM | HAS_SLOPE,
                round_tile(args, rounder, tile, kind))
        round_tile(args, rounder, tile, kind);
    } else {
        IF_ACTIVATION(rounder->reader, round_tile(args, rounder, tile, kind))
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
    rounder.dither_key = kind.dithered ? dither_key_of(args->step, args->salt, args->first_row) : 0;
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
