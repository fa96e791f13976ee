// Orders launches on different streams with events.
//
// Invariant: if two launches touch the same bytes and either writes them, the later one waits for
// the earlier. That covers results and reused memory alike. A wait that an earlier one implies is
// left out. A device starts all streams together and ends the step when all have finished.
#pragma once

#include "ops/builder.h"

// Sets the events of the builder's launches, given the placed buffers. Returns their number.
int schedule_streams(Builder *builder, const Buffer *placed);
