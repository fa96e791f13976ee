// Rounds a tensor into packed copies. The rows of the work are the pixels of each unit: the bands
// that share the words of the copy by channel, or else one sample.
#include "ops/product/cpu/packing.h"
#include "ops/product/rounders.h"

typedef struct {
    const RoundDataArguments *args;
    Bands bands;
    int unit_bands, rows, group_vectors;
    int tiles, tiles_per_task; // a tile is a slot of rows by one vector
} Work;

// What a launch writes. Only a gradient is copied both ways at once.
typedef struct {
    bool by_sample, by_channel, dithered;
    int per_word;
    Limb limb;
} Kind;

typedef struct {
    DataRounder rounder;
    char *by_sample;
    uint32_t *by_channel;
    uint32_t zeros; // a word of them in the copy by channel
    int first_row, end_row;
} Packer;

INLINE void store_unsigned_bytes(char *to, VecInt value) {
    value += UNSIGNED_OFFSET;
#if defined(TARGET_AVX512)
    _mm_storeu_si128((void *)to, _mm512_cvtepi32_epi8((__m512i)value));
#elif defined(TARGET_AVXVNNI)
    __m128i narrow = _mm_packs_epi32(_mm256_castsi256_si128((__m256i)value),
                                     _mm256_extracti128_si256((__m256i)value, 1));
    _mm_storel_epi64((void *)to, _mm_packus_epi16(narrow, narrow));
#else
    (void)to, (void)value;
#endif
}

// A run of a unit's pixels in which each band either lies inside its sample or has none.
typedef struct {
    int length;
    int samples[QUAD];
    size_t rows[QUAD]; // of the tensor; a band with none repeats another's
    uint32_t present;  // a word with ones in the places of the others
} Run;

INLINE Run find_run(const Work *work, const RoundDataArguments *args, int bands_in_unit, int unit,
                    int first, int end) {
    Bands bands = work->bands;
    int pixels = args->pixels.value;
    Run run = {.length = end - first};
    UNROLLED
    for (int place = 0; place < bands_in_unit; place++) {
        int band = unit * bands_in_unit + place;
        int sample = bands.count == 1 ? band : band / bands.count;
        int pixel = (band - sample * bands.count) * bands.step - bands.lead + first;
        if (pixel < pixels)
            run.length = min_int(run.length, pixel < 0 ? -pixel : pixels - pixel);
        if (sample >= args->samples || pixel < 0 || pixel >= pixels)
            continue;
        UNROLLED
        for (int other = 0; other < bands_in_unit; other++)
            if (other == place || !run.present) {
                run.samples[other] = sample;
                run.rows[other] = (size_t)sample * pixels + pixel;
            }
        run.present |= UINT32_MAX >> (32 - 32 / bands_in_unit) << (32 / bands_in_unit * place);
    }
    return run;
}

INLINE void pack_run(const RoundDataArguments *args, const Packer *packer, Kind kind, Run run,
                     uint32_t *words) {
    int bands_in_unit = kind.by_channel ? kind.per_word : 1;
    size_t pixel_bytes = DATA_BLOCK * sizeof(int32_t) / kind.per_word;
    Vec multipliers[QUAD];
    UNROLLED
    for (int place = 0; place < bands_in_unit; place++)
        multipliers[place] = sample_multiplier(args, packer->rounder.group, run.samples[place]);
    for (int i = 0; i < run.length; i++) {
        VecInt word = ints(0);
        UNROLLED
        for (int place = 0; place < bands_in_unit; place++) {
            size_t row = run.rows[place] + i;
            Rounded rounded =
                round_row(&packer->rounder, row, multipliers[place], args->limit, kind.dithered);
            if (kind.by_sample && kind.per_word == QUAD)
                store_unsigned_bytes(packer->by_sample + row * pixel_bytes, rounded.by_sample);
            else if (kind.by_sample)
                ints_store_narrow((int16_t *)(packer->by_sample + row * pixel_bytes),
                                  take_limb(rounded.by_sample, kind.limb), LANES);
            word |= in_word(take_limb(rounded.by_channel, kind.limb), place, kind.per_word);
        }
        if (kind.by_channel)
            ints_store(words + i * args->by_channel.layout.pixel_stride,
                       (word & ints(run.present)) ^ ints(packer->zeros), LANES);
    }
}

INLINE void pack_unit(const Work *work, const RoundDataArguments *args, const Packer *packer,
                      Kind kind, int unit, int first, int end) {
    if (!kind.by_channel) {
        Run run = {end - first, {unit}, {(size_t)unit * args->pixels.value + first}, 0};
        pack_run(args, packer, kind, run, packer->by_channel);
        return;
    }
    const DataLayout *layout = &args->by_channel.layout;
    while (first < end) {
        Run run = find_run(work, args, kind.per_word, unit, first, end);
        uint32_t *words =
            packer->by_channel + unit * layout->sample_stride + first * layout->pixel_stride;
        if (run.present)
            pack_run(args, packer, kind, run, words);
        for (int i = 0; !run.present && i < run.length; i++)
            ints_store(words + i * layout->pixel_stride, ints(packer->zeros), LANES);
        first += run.length;
    }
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

INLINE void pack_whole_integers(const Work *work, const RoundDataArguments *args, Packer *packer,
                                Kind kind, int count) {
    if (kind.dithered && kind.by_channel && kind.by_sample)
        pack_common_tile(work, args, packer, (Kind){true, true, true, count, LIMB_WHOLE});
    else if (kind.dithered && kind.by_channel)
        pack_common_tile(work, args, packer, (Kind){false, true, true, count, LIMB_WHOLE});
    else if (kind.dithered)
        pack_tile(work, args, packer, (Kind){true, false, true, count, LIMB_WHOLE});
    else if (kind.by_channel)
        pack_common_tile(work, args, packer, (Kind){false, true, false, count, LIMB_WHOLE});
    else
        pack_common_tile(work, args, packer, (Kind){true, false, false, count, LIMB_WHOLE});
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
    packer.zeros =
        args->by_channel.layout.packing.unsigned_bytes ? UNSIGNED_OFFSET * 0x01010101U : 0;
    Kind kind = {packer.by_sample != NULL, packer.by_channel != NULL, args->step != NULL, PAIR,
                 limb};
    const DataCopy *copy = kind.by_channel ? &args->by_channel : &args->by_sample;
    if (limb != LIMB_WHOLE)
        pack_tile(work, args, &packer, kind);
    else if (MULTIPLIES_BYTES && per_word(&copy->layout) == QUAD)
        pack_whole_integers(work, args, &packer, kind, QUAD);
    else
        pack_whole_integers(work, args, &packer, kind, PAIR);
}

// The arguments are copied so that the compiler knows that no store changes them.
static void pack_data_task(void *context, int index, int thread) {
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
    work.tiles_per_task =
        (int)tiles_per_task(work.tiles, vectors, min_int(work.rows, SLOT_ROWS) * work.unit_bands);
    run_tasks(divide_up(work.tiles, work.tiles_per_task), pack_data_task, &work);
}
