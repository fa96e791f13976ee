// Lets any device replay steps that have exchanges. A step is cut into legs at its exchanges; the
// device replays each leg to its end, and the host runs the exchanges in between. A CPU's tables
// go to MPI where they lie, and a GPU's through copies in host memory.
#pragma once

#include "runtime/device.h"

// Replaces the device's entries for replays. Steps then run one at a time, and timing an exchange
// alone does nothing.
void relay_install(Device *device);

bool is_exchange(const Launch *launch);

// One process's part in a step.
typedef struct {
    int exchanges, overlapped;
    size_t bytes, overlapped_bytes; // that it receives
    uint32_t signature;             // the same for processes whose steps fit together
} Traffic;

Traffic traffic_of(const Recording *recording);
