#include "ops/value.h"

#include "ops/value_kernels.h"

#include <assert.h>

static bool present(View view) { return view.ref.buffer != 0; }

static bool is_pending(Formula formula) {
    return present(formula.norm) || present(formula.gate) || present(formula.slope) || formula.relu;
}

static Value *value_of(Builder *builder, Shape shape, Piece piece) {
    piece.channels = shape.channels;
    Value value = {
        .shape = shape, .pieces = pool_copy(builder->pool, &piece, sizeof piece), .piece_count = 1};
    return pool_copy(builder->pool, &value, sizeof value);
}

static Piece only_piece(const Value *value) {
    assert(value->piece_count == 1);
    return value->pieces[0];
}

static Formula formula_from_channel(Formula formula, int channel) {
    View *views[] = {&formula.base, &formula.norm, &formula.gate, &formula.slope,
                     &formula.slope_input};
    for (int i = 0; i < COUNT_OF(views); i++)
        views[i]->ref = skip_floats(views[i]->ref, channel);
    return formula;
}

Value *stored_value(Builder *builder, Shape shape, Ref ref) {
    return value_of(builder, shape, (Piece){.values = stored_at(ref, shape.channels)});
}

Ref new_tensor(Builder *builder, Shape shape) {
    return new_floats(builder, builder->batch * shape_size(shape));
}

// None where a sample is one pixel.
static Ref new_bounds(Builder *builder, Shape shape) {
    size_t slots = (size_t)builder->batch * divide_up(shape_pixels(shape), SLOT_ROWS);
    return shape_pixels(shape) > 1 ? new_floats(builder, slots * 2 * shape.channels) : (Ref){0};
}

Value *new_value(Builder *builder, Shape shape) {
    Value *value = stored_value(builder, shape, new_tensor(builder, shape));
    value->pieces->bounds = stored_at(new_bounds(builder, shape), shape.channels);
    return value;
}

void may_overwrite(Builder *builder, const Value *result, const Value *input) {
    View from = only_piece(input).values.base;
    View to = only_piece(result).values.base;
    Buffer *buffer = &builder->buffers[to.ref.buffer];
    if (from.stride == to.stride && from.stride == input->shape.channels &&
        builder->buffers[from.ref.buffer].bytes == buffer->bytes)
        buffer->overwrites = from.ref.buffer;
}

Rows rows_of(Builder *builder, View view) { return (Rows){reads(builder, view.ref), view.stride}; }

Source source_from(Builder *builder, Formula formula) {
    return (Source){
        .base = rows_of(builder, formula.base),
        .norm = rows_of(builder, formula.norm),
        .gate = rows_of(builder, formula.gate),
        .slope = rows_of(builder, formula.slope),
        .slope_input = rows_of(builder, formula.slope_input),
        .relu = formula.relu,
    };
}

Source source_of(Builder *builder, const Value *value) {
    return source_from(builder, only_piece(value).values);
}

static bool is_in_place(const Builder *builder, Ref ref) {
    const Buffer *buffer = builder->placed ? &builder->placed[ref.buffer] : NULL;
    return buffer && buffer->overwrites &&
           builder->placed[buffer->overwrites].offset == buffer->offset;
}

Sink sink_of(Builder *builder, const Value *value) {
    Piece piece = only_piece(value);
    return (Sink){.data = writes(builder, piece.values.base.ref),
                  .bounds = writes(builder, piece.bounds.base.ref),
                  .stride = piece.values.base.stride,
                  .fresh = piece.values.base.stride == value->shape.channels &&
                           !is_in_place(builder, piece.values.base.ref),
                  .fault = fault_here(builder)};
}

Value *value_slice(Builder *builder, Value *value, int first_channel, int channels) {
    Piece piece = only_piece(value);
    piece.values = formula_from_channel(piece.values, first_channel);
    piece.bounds = formula_from_channel(piece.bounds, first_channel);
    Shape shape = value->shape;
    shape.channels = channels;
    return value_of(builder, shape, piece);
}

View value_store(Builder *builder, Value *value) {
    if (value->piece_count == 1 && !is_pending(value->pieces->values))
        return value->pieces->values.base;
    Value *stored = new_value(builder, value->shape);
    for (int i = 0, channel = 0; i < value->piece_count; channel += value->pieces[i++].channels) {
        Value *part = value_slice(builder, stored, channel, value->pieces[i].channels);
        EMIT(builder, store_value, grid_over(builder, part->shape), StoreArguments,
             .first = source_from(builder, value->pieces[i].values),
             .sink = sink_of(builder, part));
    }
    // Batch norm's gradient has a stated bound, which must not depend on whether it was stored.
    if (present(value->pieces->bounds.slope))
        stored->pieces->bounds = value->pieces->bounds;
    value->pieces = stored->pieces;
    value->piece_count = 1;
    return value->pieces->values.base;
}

void value_join(Builder *builder, Value *value) {
    if (value->piece_count > 1)
        value_store(builder, value);
}

static Ref claim_piece_bounds(Builder *builder, Shape shape, Piece *piece) {
    if (present(piece->bounds.base))
        return (Ref){0};
    shape.channels = piece->channels;
    piece->bounds = stored_at(new_bounds(builder, shape), piece->channels);
    return piece->bounds.base.ref;
}

Ref claim_bounds(Builder *builder, Value *value) {
    assert(value->piece_count == 1);
    return claim_piece_bounds(builder, value->shape, value->pieces);
}

void value_measure(Builder *builder, Value *value) {
    for (Piece *piece = value->pieces; piece < value->pieces + value->piece_count; piece++) {
        Ref bounds = claim_piece_bounds(builder, value->shape, piece);
        Grid grid = grid_of(builder->batch, shape_pixels(value->shape), piece->channels);
        if (bounds.buffer)
            EMIT(builder, summarize_slots, grid, SummaryArguments,
                 .source = source_from(builder, piece->values), .bounds = writes(builder, bounds),
                 .channels = piece->channels);
    }
}

static Value *pending(Builder *builder, Shape shape, Piece piece) {
    Value *value = value_of(builder, shape, piece);
    if (!builder->fusion)
        value_store(builder, value);
    return value;
}

Value *value_relu(Builder *builder, Value *input) {
    Piece piece = only_piece(input);
    piece.values.relu = true;
    piece.bounds.relu = true;
    Value *output = pending(builder, input->shape, piece);
    output->rectified = builder->fusion;
    return output;
}

Value *value_normalized(Builder *builder, Value *input, Ref norm) {
    value_store(builder, input);
    Piece piece = only_piece(input);
    piece.values.norm = piece.bounds.norm = (View){norm, input->shape.channels};
    return pending(builder, input->shape, piece);
}

Value *value_concat(Builder *builder, Value *const *inputs, int count) {
    Value joined = {.shape = inputs[0]->shape};
    joined.shape.channels = 0;
    for (int i = 0; i < count; i++) {
        joined.shape.channels += inputs[i]->shape.channels;
        for (int j = 0; j < inputs[i]->piece_count; j++)
            *POOL_PUSH(builder->pool, joined.pieces, joined.piece_count) = inputs[i]->pieces[j];
    }
    if (!builder->fusion)
        value_store(builder, &joined);
    return pool_copy(builder->pool, &joined, sizeof joined);
}

Value *value_add(Builder *builder, Value *a, Value *b) {
    Value *sum = new_value(builder, a->shape);
    may_overwrite(builder, sum, a);
    EMIT(builder, store_value, grid_over(builder, sum->shape), StoreArguments,
         .first = source_of(builder, a), .second = source_of(builder, b),
         .sink = sink_of(builder, sum));
    return sum;
}

Value *gradient_gated(Builder *builder, Value *gradient, Value *activation) {
    if (gradient->gated_by == activation)
        return gradient;
    View base = value_store(builder, gradient);
    Formula gate = only_piece(activation).values;
    Formula values = {.base = base, .gate = gate.base, .norm = gate.norm};
    return pending(builder, gradient->shape, (Piece){.values = values});
}

void gradient_prepare_for_norm(Builder *builder, Value *gradient) {
    Piece piece = only_piece(gradient);
    if (!present(piece.values.slope) && !present(piece.bounds.slope))
        return;
    value_store(builder, gradient);
    gradient->pieces->bounds = (Formula){0};
}

Value *gradient_through_norm(Builder *builder, Value *gradient, Value *input, Ref slope) {
    Piece piece = only_piece(gradient);
    piece.values.slope = piece.bounds.slope = (View){slope, input->shape.channels};
    piece.values.slope_input = only_piece(input).values.base;
    piece.bounds.slope_input = only_piece(input).bounds.base;
    return pending(builder, gradient->shape, piece);
}
