// What joins the processes that share a batch. For a process on its own, these add nothing.
#pragma once

#include "ops/value.h"
#include "runtime/processes/exchange.h"

static inline bool batch_is_shared(const Builder *builder) { return builder->processes.count > 1; }

// The samples of all the processes.
static inline int whole_batch(const Builder *builder) {
    return builder->batch + builder->samples_elsewhere;
}

// From this process's share of a table's `rows`, each of `floats`, the whole table. A new one goes
// in `region`.
Ref gather_table(Builder *builder, Ref own, int rows, size_t floats, Region region);

// The same with a row for each sample.
static inline Ref gather_batch(Builder *builder, Ref own, size_t floats, Region region) {
    return gather_table(builder, own, whole_batch(builder), floats, region);
}

// The same for a one-piece value. The result has whole_batch samples, and no bounds.
Value *gather_value(Builder *builder, Value *value);

// Raises each word to the largest that any process has. That orders floats from +0 up, too.
void share_maxima(Builder *builder, Ref table, int words);

// An exchange by itself, for work that overlaps with it.
typedef struct {
    Exchange exchange;
    Ref from, to;
} Transfer;

Transfer transfer_start(Builder *builder, ExchangeKind kind, int rows, size_t row_words, Ref from,
                        Ref to);
void transfer_await(Builder *builder, const Transfer *transfer);
