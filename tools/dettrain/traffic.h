#pragma once

#include "runtime/device.h"
#include "runtime/json.h"
#include "runtime/processes/share.h"

// The exchanges of a step, for `plan` and `bench`. Null, which prints nothing, if it has none.
json_t *traffic_json(const Recording *recording, Processes processes);
void print_traffic(const json_t *traffic, int indent);
