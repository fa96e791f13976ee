// Rounds the weights into panels, a square of vectors at a time.
#include "ops/product/cpu/packing.h"
#include "ops/product/rounders.h"

enum {
    MOST_INPUTS = 64,
    MOST_OUTPUT_VECTORS = 64,
    TASK_OUTPUTS = MOST_OUTPUT_VECTORS * LANES,
    PREFETCHED_AHEAD = 48,
    FEWEST_VECTORS_PER_TASK = 512
};

// A task's weights are whole rows of the tensor, where those are short enough, so that threads
// share it out much as the optimizer's do. Its inputs are a block of k, or a panel of m.
typedef struct {
    int inputs, outputs; // with the padding
    int task_inputs, task_taps, input_tasks, output_tasks;
} Cut;

static Cut cut_weights(const RoundWeightArguments *args) {
    const WeightLayout *layout = &args->layout;
    bool transposed = args->transposed;
    Cut cut = {.inputs = transposed ? layout->padded_m : layout->padded_k,
               .outputs = transposed ? layout->padded_k : layout->padded_m,
               .task_inputs = transposed ? layout->packing.panel_channels : DATA_BLOCK};
    cut.task_taps =
        divide_up(FEWEST_VECTORS_PER_TASK, cut.task_inputs * divide_up(cut.outputs, LANES));
    cut.input_tasks = divide_up(cut.inputs, cut.task_inputs);
    cut.output_tasks = divide_up(cut.outputs, TASK_OUTPUTS);
    return cut;
}

typedef struct {
    const float *from;
    size_t stride;
    int rows, lanes; // that are real
    const Vec *by_input;
    Vec by_output;
    uint32_t *to;
    int words; // of each produced channel
} Square;

INLINE void pack_square(const RoundWeightArguments *args, Square square, bool transposed, int count,
                        Limb limb) {
    const WeightPacking *packing = &args->layout.packing;
    Vec rows[LANES];
    UNROLLED
    for (int i = 0; i < LANES; i++) {
        const float *from = square.from + i * square.stride;
        rows[i] = vec(0);
        if (i >= square.rows)
            continue;
        __builtin_prefetch(from + PREFETCHED_AHEAD);
        rows[i] =
            vec_from_bits(take_limb(round_weight(vec_load(from, square.lanes), square.by_input[i],
                                                 square.by_output, transposed, args->limit),
                                    limb));
    }
    if (transposed)
        vec_transpose(rows);
    UNROLLED
    for (int word = 0; word < LANES / count; word++) {
        VecInt packed = ints(0);
        UNROLLED
        for (int place = 0; place < count; place++)
            packed |= in_word(vec_bits(rows[word * count + place]), place, count);
        uint32_t *to = square.to + word * packing->panel_channels;
        if (word >= square.words)
            continue;
        __builtin_prefetch(to + (transposed ? packing->block_stride : packing->panel_stride), 1);
        ints_store(to, packed, LANES);
    }
}

INLINE void pack_whole_square(const RoundWeightArguments *args, Square square, int count) {
    square.rows = square.lanes = square.words = LANES;
    if (args->transposed)
        pack_square(args, square, true, count, LIMB_WHOLE);
    else
        pack_square(args, square, false, count, LIMB_WHOLE);
}

INLINE void pack_any_square(const RoundWeightArguments *args, Square square) {
    const WeightPacking *packing = &args->layout.packing;
    bool whole = square.rows >= LANES && square.lanes == LANES;
    if (packing->high_limb) {
        for (int limb = LIMB_LOW; limb <= LIMB_HIGH; limb++, square.to += packing->high_limb)
            pack_square(args, square, args->transposed, PAIR, (Limb)limb);
    } else if (MULTIPLIES_BYTES && packing->k_per_word == QUAD) {
        if (whole)
            pack_whole_square(args, square, QUAD);
        else
            pack_square(args, square, args->transposed, QUAD, LIMB_WHOLE);
    } else if (whole) {
        pack_whole_square(args, square, PAIR);
    } else {
        pack_square(args, square, args->transposed, PAIR, LIMB_WHOLE);
    }
}

static void pack_weights_task(void *context, int index, int thread) {
    (void)thread;
    const RoundWeightArguments args = *(const RoundWeightArguments *)context;
    const WeightLayout *layout = &args.layout;
    Cut cut = cut_weights(&args);
    int first_output = index % cut.output_tasks * TASK_OUTPUTS;
    int first_input = index / cut.output_tasks % cut.input_tasks * cut.task_inputs;
    int group = index / cut.output_tasks / cut.input_tasks % args.groups;
    int first_tap = index / cut.output_tasks / cut.input_tasks / args.groups * cut.task_taps;
    int inputs = min_int(cut.task_inputs, cut.inputs - first_input);
    int vectors = min_int(MOST_OUTPUT_VECTORS, divide_up(cut.outputs - first_output, LANES));
    const float *weights = args.weights + group * args.group_outputs;

    Vec by_input[MOST_INPUTS];
    Vec by_output[MOST_OUTPUT_VECTORS];
    for (int i = 0; i < min_int(inputs, args.group_inputs - first_input); i++)
        by_input[i] = input_factor(&args, group * args.group_inputs + first_input + i);
    for (int tap = first_tap; tap < min_int(first_tap + cut.task_taps, args.taps); tap++)
        for (int v = 0; v < vectors; v++) {
            int output = first_output + v * LANES;
            int lanes = clamp_int(args.group_outputs - output, 0, LANES);
            if (tap == first_tap)
                by_output[v] = output_factors(&args, group * args.group_outputs + output, lanes);
            size_t m_word = weight_m_word(layout, group, args.transposed ? first_input : output);
            for (int i = 0; i < inputs; i += LANES) {
                int input = first_input + i;
                int k = args.transposed ? output : input;
                size_t row = (size_t)tap * args.group_inputs + input;
                size_t word = m_word + (args.transposed ? i : 0) + weight_k_word(layout, tap, k);
                pack_any_square(&args,
                                (Square){weights + row * args.outputs + output, args.outputs,
                                         args.group_inputs - input, lanes, by_input + i,
                                         by_output[v], (uint32_t *)args.copy + word,
                                         (layout->padded_k - k) / layout->packing.k_per_word});
            }
        }
}

KernelFunction ON_TARGET(pack_weights);

void ON_TARGET(pack_weights)(const Launch *launch, void *queue) {
    (void)queue;
    const RoundWeightArguments *args = launch->arguments;
    Cut cut = cut_weights(args);
    run_tasks(divide_up(args->taps, cut.task_taps) * args->groups * cut.input_tasks *
                  cut.output_tasks,
              pack_weights_task, launch->arguments);
}
