// How kernels read and write tensors.
//
// Batch norm, ReLU and their gradients cost less to apply on every read than to store, so a kernel
// reads through a Source, which applies whichever of them the planner left pending. It writes
// through a Sink, which also checks the values and records their bounds.
#pragma once

#include "ops/step.h"

// A matrix whose columns are channels.
typedef struct {
    const float *data;
    int stride;
} Rows;

// The rows of batch norm's two tables of per-channel coefficients.
enum { NORM_MEAN, NORM_SCALE, NORM_SHIFT, NORM_INVERSE_DEVIATION, NORM_ROWS };
enum { SLOPE_MEAN, SLOPE_SCALE, SLOPE_OFFSET, SLOPE_TILT, SLOPE_ROWS };

// An activation is relu(norm(base)). A gradient is `base` where norm(gate) is positive and zero
// elsewhere, then passed back through the batch norm that `slope` and `slope_input` describe.
// Any part but the base may be absent.
typedef struct {
    Rows base, norm, gate, slope, slope_input;
    int relu; // a whole word, so that padding cannot leave most of a stale pointer beside it
} Source;

// Which parts a source has.
enum { HAS_NORM = 1, HAS_RELU = 2, HAS_GATE = 4, HAS_SLOPE = 8 };

typedef struct {
    Source source; // moved to the tile's channels
    int form, channel, lanes;
    Vec norm[NORM_SHIFT + 1], slope[SLOPE_ROWS];
} Reader;

INLINE Rows rows_from_channel(Rows rows, int channel) {
    if (rows.data)
        rows.data += channel;
    return rows;
}

INLINE Vec load_row(Rows rows, size_t row, int lanes) {
    return vec_load(rows.data + row * rows.stride, lanes);
}

INLINE void prefetch_rows(Rows rows, size_t first, int count) {
    if (rows.data)
        tile_prefetch(rows.data + first * rows.stride, rows.stride, count);
}

INLINE Reader open_reader(const Source *source, int channel, int lanes) {
    Reader reader;
    reader.source.base = rows_from_channel(source->base, channel);
    reader.source.norm = rows_from_channel(source->norm, channel);
    reader.source.gate = rows_from_channel(source->gate, channel);
    reader.source.slope = rows_from_channel(source->slope, channel);
    reader.source.slope_input = rows_from_channel(source->slope_input, channel);
    reader.source.relu = source->relu;
    reader.form = (source->norm.data ? HAS_NORM : 0) | (source->relu ? HAS_RELU : 0) |
                  (source->gate.data ? HAS_GATE : 0) | (source->slope.data ? HAS_SLOPE : 0);
    reader.channel = channel;
    reader.lanes = lanes;
    UNROLLED
    for (int i = 0; i <= NORM_SHIFT; i++)
        reader.norm[i] = source->norm.data ? load_row(reader.source.norm, i, lanes) : vec(0);
    UNROLLED
    for (int i = 0; i < SLOPE_ROWS; i++)
        reader.slope[i] = source->slope.data ? load_row(reader.source.slope, i, lanes) : vec(0);
    return reader;
}

// The same for a source that is known to be no gradient, which needs fewer registers.
INLINE Reader open_activation_reader(const Source *source, int channel, int lanes) {
    Reader reader = open_reader(source, channel, lanes);
    reader.form &= HAS_NORM | HAS_RELU;
    return reader;
}

// Loads a row of a tensor that the kernel goes through in order.
INLINE Vec stream_row(Rows rows, size_t row, int channel, int lanes) {
    prefetch_next_tile(rows.data + row * rows.stride, rows.stride, channel);
    return load_row(rows, row, lanes);
}

INLINE Vec apply_norm(const Reader *reader, Vec x) {
    const Vec *norm = reader->norm;
    return reader->form & HAS_NORM
               ? vec_fma(x - norm[NORM_MEAN], norm[NORM_SCALE], norm[NORM_SHIFT])
               : x;
}

// Each step is monotonic in `base` and in `slope_input`. So reading a table of bounds, in all four
// combinations of low and high rows, bounds the values.
INLINE Vec read_rows(const Reader *reader, size_t row, size_t slope_input_row) {
    const Source *source = &reader->source;
    Vec value = stream_row(source->base, row, reader->channel, reader->lanes);
    if (reader->form & HAS_GATE) {
        Vec gate =
            apply_norm(reader, stream_row(source->gate, row, reader->channel, reader->lanes));
        value = vec_select(vec_greater(gate, vec(0)), value, vec(0));
    } else {
        value = apply_norm(reader, value);
    }
    // A NaN wins this maximum.
    if (reader->form & HAS_RELU)
        value = vec_max(value, vec_zero_if_finite(value));
    if (reader->form & HAS_SLOPE) {
        const Vec *slope = reader->slope;
        Vec input =
            stream_row(source->slope_input, slope_input_row, reader->channel, reader->lanes);
        value = vec_fma(slope[SLOPE_MEAN] - input, slope[SLOPE_TILT], value - slope[SLOPE_OFFSET]);
        value = value * slope[SLOPE_SCALE];
    }
    return value;
}

INLINE Vec read_row(const Reader *reader, size_t row) { return read_rows(reader, row, row); }

// Where it pays, a hot loop is compiled again for each common form of source, with the form and
// the lanes as constants. These chain, and end in the general case:
//     IF_ACTIVATION(reader, loop(&reader)) IF_GATED(reader, loop(&reader)) loop(&reader);
#define IF_FORM(reader, fixed_form, statement)                                                     \
    if (SPECIALIZES_LOOPS && (reader).lanes == LANES && (reader).form == (fixed_form)) {           \
        (reader).lanes = LANES;                                                                    \
        (reader).form = (fixed_form);                                                              \
        statement;                                                                                 \
    } else
#define IF_FORMS(first, first_form, second, second_form, statement)                                \
    if (SPECIALIZES_LOOPS && (first).lanes == LANES && (second).lanes == LANES &&                  \
        (first).form == (first_form) && (second).form == (second_form)) {                          \
        (first).lanes = (second).lanes = LANES;                                                    \
        (first).form = (first_form);                                                               \
        (second).form = (second_form);                                                             \
        statement;                                                                                 \
    } else
// For stored tensors' last vectors, which may have fewer lanes. The readers may be the same.
#define IF_STORED(first, second, statement)                                                        \
    if (SPECIALIZES_LOOPS && (first).form == 0 && (second).form == 0) {                            \
        (first).form = 0;                                                                          \
        (second).form = 0;                                                                         \
        statement;                                                                                 \
    } else
#define IF_ACTIVATION(reader, statement)                                                           \
    IF_FORM(reader, 0, statement)                                                                  \
    IF_FORM(reader, HAS_RELU, statement)                                                           \
    IF_FORM(reader, HAS_NORM | HAS_RELU, statement)
#define IF_GATED(reader, statement)                                                                \
    IF_FORM(reader, HAS_GATE, statement)                                                           \
    IF_FORM(reader, HAS_GATE | HAS_NORM, statement)

// For a kernel that reads the source's rows as its own.
INLINE void prefetch_source(const Reader *reader, Tile tile) {
    const Source *source = &reader->source;
    int rows = reader->lanes ? tile.rows : 0;
    prefetch_rows(source->base, tile.offset, rows);
    prefetch_rows(source->gate, tile.offset, rows);
    if (source->slope_input.data != source->gate.data)
        prefetch_rows(source->slope_input, tile.offset, rows);
}

// The least and greatest values of a slot, which a table holds as two rows.
typedef struct {
    Vec low, high;
} Bounds;

INLINE Bounds no_bounds(void) {
    Bounds bounds = {vec_from_bits(ints(0x7F800000U)), vec_from_bits(ints(0xFF800000U))};
    return bounds;
}

INLINE void widen_bounds(Bounds *bounds, Vec value) {
    bounds->low = vec_min(bounds->low, value);
    bounds->high = vec_max(bounds->high, value);
}

// Stores a slot's pair of results in a table of two rows a slot.
INLINE void store_slot_pair(float *table, int stride, Tile tile, Vec first, Vec second) {
    float *to = table + (size_t)tile.slot * 2 * stride + tile.channel;
    if (tile.leader) {
        vec_store(to, first, tile.lanes);
        vec_store(to + stride, second, tile.lanes);
    }
}

// A collective. Does nothing if there is no table.
INLINE void store_bounds(float *table, int stride, Tile tile, Bounds bounds) {
    if (!table)
        return;
    Vec low = tile_min(tile, bounds.low);
    Vec high = tile_max(tile, bounds.high);
    store_slot_pair(table, stride, tile, low, high);
}

// The kernel's grid must be the tensor's: samples x pixels x channels.
typedef struct {
    float *data, *bounds;
    int stride;
    int fresh; // the launch writes whole rows, and reads none of their memory
    Fault fault;
} Sink;

typedef struct {
    Bounds bounds;
    Vec guard;
} Writer;

INLINE Writer open_writer(const Sink *sink, Tile tile) {
    if (sink->fresh && tile.channel == 0)
        tile_claim(tile, sink->data + tile.offset * sink->stride, sink->stride * sizeof(float));
    Writer writer = {no_bounds(), vec(0)};
    return writer;
}

// `row` counts from the tile's first.
INLINE void write_row(const Sink *sink, Writer *writer, Tile tile, int row, Vec value) {
    vec_store(sink->data + (tile.offset + row) * sink->stride + tile.channel, value, tile.lanes);
    widen_bounds(&writer->bounds, value);
    writer->guard = vec_guard(writer->guard, value);
}

// A collective.
INLINE void close_writer(const Sink *sink, const Writer *writer, Tile tile) {
    check_guard(sink->fault, writer->guard, tile.lanes);
    store_bounds(sink->bounds, sink->stride, tile, writer->bounds);
}
