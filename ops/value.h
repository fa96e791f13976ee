// Tensors at plan time, and the fusion of pointwise ops.
//
// A Value may be pending: stored tensors plus a formula that its readers apply (ops/source.h), or,
// after a concat, several of those side by side. With fusion off, every Value is stored at once.
// The results are the same bits either way.
#pragma once

#include "ops/builder.h"
#include "ops/source.h"
#include "runtime/shape.h"

// The plan-time forms of Rows and Source.
typedef struct {
    Ref ref;
    int stride;
} View;

typedef struct {
    View base, norm, gate, slope, slope_input;
    bool relu;
} Formula;

typedef struct {
    int channels;
    Formula values;
    // Read over a table with a low and a high row for each slot. Absent until it is measured, and
    // where a sample is one pixel.
    Formula bounds;
} Piece;

typedef struct Value {
    Shape shape;
    Piece *pieces;
    int piece_count;
    bool rectified;               // the result of a ReLU
    const struct Value *gated_by; // a gradient that is already +0 where this is not positive
} Value;

static inline Formula stored_at(Ref ref, int stride) { return (Formula){.base = {ref, stride}}; }

static inline Grid grid_over(const Builder *builder, Shape shape) {
    return grid_of(builder->batch, shape_pixels(shape), shape.channels);
}

// For the kernels of ops/columns.h. On the CPU the rows only tell the scheduler a tile's cost.
static inline Grid grid_of_columns(const Builder *builder, Shape shape) {
    int rows = builder->device->target == ON_CUDA ? 1 : min_int(4 * shape.channels, SLOT_ROWS);
    return grid_of(1, rows, builder->batch * shape_pixels(shape));
}

Value *stored_value(Builder *builder, Shape shape, Ref ref);
Ref new_tensor(Builder *builder, Shape shape);

// A tensor with bounds, for a kernel to fill through sink_of.
Value *new_value(Builder *builder, Shape shape);

// For a new tensor whose kernel reads each place of `input` before it writes that place, and never
// after. It takes the input's memory, if nothing else needs that later.
void may_overwrite(Builder *builder, const Value *result, const Value *input);

// These add no launch, so they may stand among EMIT's arguments. A Value must be in one piece.
Rows rows_of(Builder *builder, View view);
Source source_from(Builder *builder, Formula formula);
Source source_of(Builder *builder, const Value *value);
Sink sink_of(Builder *builder, const Value *value);

// These change how a Value is held, not what it is, adding launches if they must.
void value_join(Builder *builder, Value *value);    // in one piece
View value_store(Builder *builder, Value *value);   // in memory, with nothing pending
void value_measure(Builder *builder, Value *value); // with bounds

// For a kernel that reads a whole one-piece value anyway: a new table for it to fill with
// store_bounds, or none if the value needs none.
Ref claim_bounds(Builder *builder, Value *value);

Value *value_relu(Builder *builder, Value *input);
Value *value_normalized(Builder *builder, Value *input, Ref norm);
Value *value_concat(Builder *builder, Value *const *inputs, int count);
Value *value_slice(Builder *builder, Value *value, int first_channel, int channels);
Value *value_add(Builder *builder, Value *a, Value *b);

// The gradient where `activation` is positive, and zero elsewhere.
Value *gradient_gated(Builder *builder, Value *gradient, Value *activation);

// The gradient passed back through batch norm. Both values must have bounds, `input` must be
// stored, and `gradient` must have been through gradient_prepare_for_norm.
void gradient_prepare_for_norm(Builder *builder, Value *gradient);
Value *gradient_through_norm(Builder *builder, Value *gradient, Value *input, Ref slope);
