#include "ops/exchanges.h"

#include "ops/value_kernels.h"

// Both entries declare both buffers, which keeps them in place for as long as the exchange lasts.
static void emit_entry(Builder *builder, const Kernel *kernel, const Transfer *transfer) {
    Exchange exchange = transfer->exchange;
    exchange.from = reads(builder, transfer->from);
    exchange.to = writes(builder, transfer->to);
    Launch *launch = emit(builder, kernel, (Grid){0}, &exchange, sizeof exchange);
    launch->bytes = kernel == &await_exchange ? exchange_received_bytes(&exchange) : 0;
}

static Transfer start(Builder *builder, Exchange exchange, Ref from, Ref to) {
    exchange.processes = builder->processes;
    exchange.number = builder->exchange_count++;
    Transfer transfer = {exchange, from, to};
    emit_entry(builder, &start_exchange, &transfer);
    return transfer;
}

Transfer transfer_start(Builder *builder, ExchangeKind kind, int rows, size_t row_words, Ref from,
                        Ref to) {
    return start(builder,
                 (Exchange){kind, .rows = rows, .row_words = (int)row_words, .overlapped = true},
                 from, to);
}

void transfer_await(Builder *builder, const Transfer *transfer) {
    emit_entry(builder, &await_exchange, transfer);
}

Ref gather_table(Builder *builder, Ref own, int rows, size_t floats, Region region) {
    if (!batch_is_shared(builder))
        return own;
    Ref all = new_buffer(builder, region, rows * floats * sizeof(float));
    Transfer transfer = start(
        builder, (Exchange){EXCHANGE_GATHER, .rows = rows, .row_words = (int)floats}, own, all);
    transfer_await(builder, &transfer);
    return all;
}

Value *gather_value(Builder *builder, Value *value) {
    if (!batch_is_shared(builder))
        return value;
    Shape shape = value->shape;
    Ref own = new_tensor(builder, shape);
    EMIT(builder, store_value, grid_over(builder, shape), StoreArguments,
         .first = source_of(builder, value),
         .sink = sink_of(builder, stored_value(builder, shape, own)));
    return stored_value(builder, shape,
                        gather_batch(builder, own, shape_size(shape), REGION_ARENA));
}

void share_maxima(Builder *builder, Ref table, int words) {
    if (!batch_is_shared(builder))
        return;
    Transfer transfer = start(builder, (Exchange){EXCHANGE_MAXIMUM, .rows = 1, .row_words = words},
                              (Ref){0}, table);
    transfer_await(builder, &transfer);
}
