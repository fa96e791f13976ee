// An exchange moves a table between the processes that share a batch. It takes two entries of a
// step, one to start it and one to await it, and the launches between them overlap with it. Every
// process's step has the same exchanges in the same order, whatever its device and engines.
#pragma once

#include "runtime/launch.h"
#include "runtime/processes/share.h"

// A table's rows are dealt out by share_of.
typedef enum {
    // `to` is the table, and each of its words becomes the largest that any process has there.
    EXCHANGE_MAXIMUM,
    // `to` is the table, and receives every process's rows. `from` holds this one's, or is null if
    // they are in place.
    EXCHANGE_GATHER,
    // `from` is the table. `to` receives this process's rows of every other one's table.
    EXCHANGE_SCATTER,
} ExchangeKind;

typedef struct {
    ExchangeKind kind;
    Processes processes;
    int rows, row_words; // a word has 32 bits
    const void *from;
    void *to;
    int number;      // among the step's exchanges
    bool overlapped; // it is not awaited at once
} Exchange;

// Their arguments are an Exchange. No device runs them itself: see runtime/processes/relay.h.
extern const Kernel start_exchange, await_exchange;

static inline size_t exchange_bytes(const Exchange *exchange, size_t rows) {
    return rows * exchange->row_words * sizeof(uint32_t);
}

// What this process receives. A maximum counts as a table each way.
size_t exchange_received_bytes(const Exchange *exchange);
