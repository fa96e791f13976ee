// Among processes that share a batch, the first runs the command as it would alone, and is the only
// one to touch the run's folder. It tells the others of each step and evaluation, and they join in.
//
// Invariants:
// 1. Between orders, every other process is waiting for the next one.
// 2. A process that fails while an order is being carried out breaks the job, which ends them all.
// 3. Any other failure is reported once, by the first process.
#pragma once

#include "tools/dettrain/experiment.h"

typedef enum { ORDER_NONE, ORDER_REPORT, ORDER_STATE, ORDER_STEP, ORDER_INFER, ORDER_END } Order;

// These three do nothing, except in the first of several processes.

// `value` is the step's index or the split. A signal that another process got arrives here too.
void give_order(Processes processes, Order order, int64_t value);

// Fails unless all have started, with the same settings and data.
bool check_followers(Experiment *experiment, Error *error);

// Gives the others this one's weights and moments.
bool send_state(Experiment *experiment, Error *error);

// The whole life of any process but the first.
bool follow_orders(const Arguments *arguments, Error *error);
