// AddressSanitizer sees a step's memory as a few large blocks. Fences show it the buffers inside.
#pragma once

#include "graph/program.h"

// Lets each launch of a loaded program touch only the buffers that it declared, and the report. It
// does nothing on a GPU or without the sanitizer, and serves one program at a time.
void fence_launches(Program *program, const State *state);
