// What joins the processes that share a batch. For a process on its own, these add nothing.
#pragma once

#include "ops/value.h"
#include "runtime/processes/exchange.h"

static inline bool batch_is_shared(const Builder *builder) { return builder->processes.count > 1; }

// The samples of all the processes.
static inline int whole_batch(const Builder *builder) {
    return builder->batch + builder->samples_elsewhere;
}

// From `floats` for each of this process's samples, the same for each of the whole batch's. A new
// table goes in `region`.
Ref gather_batch(Builder *builder, Ref own, size_t floats, Region region);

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
