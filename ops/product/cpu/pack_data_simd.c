// Rounds a tensor into packed copies. The rows of the work are the pixels of each unit: the bands
// that share the words of the copy by channel, or else one sample.
#include "ops/product/cpu/packing.h"
#include "ops/product/rounders.h"

enum { TASKS_PER_THREAD = 8, FEWEST_VECTORS_PER_TASK = 512 };

typedef struct {
    const RoundDataArguments *args;
    Bands bands;
    int unit_bands, rows, group_vectors;
    int tiles, tiles_per_task; // a tile is a slot of rows by one vector
} Work;

// What a launch writes. The common kinds are constants in their own loops.
typedef struct {
    bool by_sample, by_channel, dithered;
    Limb limb;
} Kind;

typedef struct {
    DataRounder rounder;
    char *by_sample;
    uint32_t *by_channel;
    int first_row, end_row;
} Packer;

INLINE void store_unsigned_bytes(char *to, VecInt value) {
    typedef uint8_t Bytes __attribute__((vector_size(LANES)));
    Bytes bytes = __builtin_convertvector(value, Bytes) ^ UNSIGNED_OFFSET;
    memcpy(to, &bytes, sizeof bytes);
}

// Rounds pixels of one sample, which take `place` in `words`.
INLINE void pack_pixels(const RoundDataArguments *args, const Packer *packer, Kind kind, int sample,
                        int first, int end, VecInt *words, int place) {
    bool bytes = args->by_sample.layout.packing.channels_per_word == QUAD;
    size_t pixel_bytes = bytes ? DATA_BLOCK : DATA_BLOCK * sizeof(int16_t);
    int count = args->by_channel.layout.packing.bands_per_word == QUAD ? QUAD : PAIR;
    VecInt mask = in_word(~ints(0), 0, count);
    int shift = place * (32 / count);
    Vec multiplier = sample_multiplier(args, packer->rounder.group, sample);
    size_t row = (size_t)sample * args->pixels.value + first;
    for (int i = 0; i < end - first; i++, row++) {
        Rounded rounded = round_row(&packer->rounder, row, multiplier, args->limit, kind.dithered);
        if (kind.by_sample && bytes)
            store_unsigned_bytes(packer->by_sample + row * pixel_bytes, rounded.by_sample);
        else if (kind.by_sample)
            ints_store_narrow((int16_t *)(packer->by_sample + row * pixel_bytes),
                              take_limb(rounded.by_sample, kind.limb), LANES);
        if (kind.by_channel)
            words[i] ^= (take_limb(rounded.by_channel, kind.limb) & mask) << shift;
    }
}

// Packs pixels [first, end) of each band of a unit.
INLINE void pack_unit(const Work *work, const RoundDataArguments *args, const Packer *packer,
                      Kind kind, int unit, int first, int end) {
    if (!kind.by_channel) {
        pack_pixels(args, packer, kind, unit, first, end, NULL, 0);
        return;
    }
    const DataLayout *layout = &args->by_channel.layout;
    Bands bands = work->bands;
    VecInt words[SLOT_ROWS];
    for (int i = 0; i < end - first; i++)
        words[i] = ints(layout->packing.unsigned_bytes ? UNSIGNED_OFFSET * 0x01010101U : 0);
    for (int place = 0; place < work->unit_bands; place++) {
        int band = unit * work->unit_bands + place;
        int sample = bands.count == 1 ? band : band / bands.count;
        int start = (band - sample * bands.count) * bands.step - bands.lead;
        int low = max_int(first, -start);
        int high = min_int(end, (int)args->pixels.value - start);
        if (sample < args->samples && low < high)
            pack_pixels(args, packer, kind, sample, start + low, start + high, words + low - first,
                        place);
    }
    uint32_t *to = packer->by_channel + unit * layout->sample_stride + first * layout->pixel_stride;
    for (int i = 0; i < end - first; i++)
        ints_store(to + i * layout->pixel_stride, words[i], LANES);
}

INLINE void pack_tile(const Work *work, const RoundDataArguments *args, const Packer *packer,
                      Kind kind) {
    int pixels = work->bands.pixels;
    int unit = packer->first_row / pixels;
    int first = packer->first_row % pixels;
    for (int left = packer->end_row - packer->first_row; left > 0; unit++, first = 0) {
        int end = min_int(first + left, pixels);
        pack_unit(work, args, packer, kind, unit, first, end);
        left -= end - first;
    }
}

INLINE void pack_common_tile(const Work *work, const RoundDataArguments *args, Packer *packer,
                             Kind kind) {
    Reader *reader = &packer->rounder.reader;
    if (kind.dithered) {
        IF_FORM(*reader, 0, pack_tile(work, args, packer, kind))
        IF_FORM(*reader, HAS_GATE, pack_tile(work, args, packer, kind))
        IF_FORM(*reader, HAS_GATE | HAS_SLOPE, pack_tile(work, args, packer, kind))
        IF_FORM(*reader, HAS_GATE | HAS_NORM | HAS_SLOPE, pack_tile(work, args, packer, kind))
        pack_tile(work, args, packer, kind);
    } else {
        IF_ACTIVATION(*reader, pack_tile(work, args, packer, kind))
        pack_tile(work, args, packer, kind);
    }
}

INLINE uint32_t *first_word(const DataCopy *copy, const DataRounder *rounder, Limb limb) {
    if (!copy->data)
        return NULL;
    return (uint32_t *)copy->data + data_word(&copy->layout, rounder->group, rounder->channel) +
           (limb == LIMB_HIGH ? copy->layout.packing.high_limb : 0);
}

INLINE void pack_limb(const Work *work, const RoundDataArguments *args, int tile, Limb limb) {
    int vectors = args->groups * work->group_vectors;
    int vector = tile % vectors;
    Packer packer;
    packer.rounder = open_data_rounder(args, vector / work->group_vectors,
                                       vector % work->group_vectors * LANES, LANES);
    packer.by_sample = (char *)first_word(&args->by_sample, &packer.rounder, limb);
    packer.by_channel = first_word(&args->by_channel, &packer.rounder, limb);
    packer.first_row = tile / vectors * SLOT_ROWS;
    packer.end_row = packer.first_row + min_int(SLOT_ROWS, work->rows - packer.first_row);
    Kind kind = {packer.by_sample != NULL, packer.by_channel != NULL, args->step != NULL, limb};
    bool whole = limb == LIMB_WHOLE;
    if (whole && kind.dithered && kind.by_channel && kind.by_sample)
        pack_common_tile(work, args, &packer, (Kind){true, true, true, LIMB_WHOLE});
    else if (whole && kind.dithered && kind.by_channel)
        pack_common_tile(work, args, &packer, (Kind){false, true, true, LIMB_WHOLE});
    else if (whole && !kind.dithered && !kind.by_sample)
        pack_common_tile(work, args, &packer, (Kind){false, true, false, LIMB_WHOLE});
    else if (whole && !kind.dithered && !kind.by_channel)
        pack_common_tile(work, args, &packer, (Kind){true, false, false, LIMB_WHOLE});
    else
        pack_tile(work, args, &packer, kind);
}

// The arguments are copied so that the compiler knows that no store changes them.
static void run_task(void *context, int index, int thread) {
    (void)thread;
    const Work work = *(const Work *)context;
    const RoundDataArguments args = *work.args;
    bool split =
        args.by_sample.layout.packing.high_limb || args.by_channel.layout.packing.high_limb;
    int first = index * work.tiles_per_task;
    for (int tile = first; tile < min_int(first + work.tiles_per_task, work.tiles); tile++)
        for (int limb = split ? LIMB_LOW : LIMB_WHOLE; limb <= (split ? LIMB_HIGH : LIMB_WHOLE);
             limb++)
            pack_limb(&work, &args, tile, (Limb)limb);
}

KernelFunction ON_TARGET(pack_data);

void ON_TARGET(pack_data)(const Launch *launch, void *queue) {
    (void)queue;
    const RoundDataArguments *args = launch->arguments;
    const DataCopy *copy = args->by_channel.data ? &args->by_channel : &args->by_sample;
    const DataPacking *packing = &copy->layout.packing;
    Work work = {.args = args,
                 .bands = packing->bands,
                 .unit_bands = packing->bands_per_word,
                 .group_vectors = divide_up(args->grid_channels, LANES)};
    work.rows = divide_up(args->samples * work.bands.count, work.unit_bands) * work.bands.pixels;
    int vectors = args->groups * work.group_vectors;
    work.tiles = divide_up(work.rows, SLOT_ROWS) * vectors;
    int size = max_int(
        divide_up(work.tiles, threads_in_use() * TASKS_PER_THREAD),
        divide_up(FEWEST_VECTORS_PER_TASK, min_int(work.rows, SLOT_ROWS) * work.unit_bands));
    // Whole slots where possible, so that two threads do not share cache lines.
    work.tiles_per_task = size > vectors ? round_up(size, vectors) : size;
    run_tasks(divide_up(work.tiles, work.tiles_per_task), run_task, &work);
}
