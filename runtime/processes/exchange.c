#include "runtime/processes/exchange.h"

const Kernel start_exchange = {.name = "start_exchange"};
const Kernel await_exchange = {.name = "await_exchange"};

size_t exchange_received_bytes(const Exchange *exchange) {
    size_t own = share_of(exchange->rows, exchange->processes).count;
    if (exchange->kind == EXCHANGE_SCATTER)
        return exchange_bytes(exchange, own * (exchange->processes.count - 1));
    return exchange_bytes(exchange, exchange->rows - (exchange->kind == EXCHANGE_GATHER ? own : 0));
}
