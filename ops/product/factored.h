// A dense layer's weight gradient over a few samples costs less to work out than to store and load.
// So a CPU leaves it as its two integer operands, and the optimizer multiplies them as it goes.
#pragma once

#include "ops/product/operands.h"

typedef struct {
    const int32_t *input, *output; // sample x channel; null if the gradient is stored
    int samples, inputs, outputs;
    Finish finish;
} GradientFactors;

enum { FACTORED_VECTORS = 8 };

INLINE void multiply_vectors(const GradientFactors *factors, int input, int output, int vectors,
                             int lanes, float *to) {
    VecInt sums[FACTORED_VECTORS] = {ints(0)};
    for (size_t sample = 0; sample < (size_t)factors->samples; sample++) {
        VecInt factor = ints(factors->input[sample * factors->inputs + input]);
        const int32_t *row = factors->output + sample * factors->outputs + output;
        UNROLLED
        for (int v = 0; v < vectors; v++)
            sums[v] = sums[v] + factor * ints_load(row + v * LANES, lanes);
    }
    const Finish *finish = &factors->finish;
    Vec row_unit = finish_unit(finish, vec(finish->row_ranges[input]));
    UNROLLED
    for (int v = 0; v < vectors; v++) {
        Vec unit = finish_unit(finish, vec_load(finish->column_ranges + output + v * LANES, lanes));
        vec_store(to + v * LANES, finish_sum(ints_to_vec(sums[v]), unit, row_unit, vec(0)), lanes);
    }
}

// Makes `count` floats of the gradient, from `first` on. They are zero past its end.
INLINE void multiply_factors(const GradientFactors *factors, int first, int count, float *to) {
    int output = first % factors->outputs;
    for (int input = first / factors->outputs; count > 0 && input < factors->inputs; input++) {
        int length = min_int(count, factors->outputs - output);
        int done = 0;
        for (; done + FACTORED_VECTORS * LANES <= length; done += FACTORED_VECTORS * LANES)
            multiply_vectors(factors, input, output + done, FACTORED_VECTORS, LANES, to + done);
        for (; done < length; done += LANES)
            multiply_vectors(factors, input, output + done, 1, min_int(LANES, length - done),
                             to + done);
        to += length;
        count -= length;
        output = 0;
    }
    for (int i = 0; i < count; i++)
        to[i] = 0;
}
