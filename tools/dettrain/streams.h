// Standard output and standard error.
#pragma once

#include "runtime/error.h"

// From here on, stdout and stderr spell control characters as JSON does, so that names from other
// people's files cannot drive the terminal. What is meant for it goes to the descriptor itself.
void streams_open(void);

// Closes standard output, and reports the first write to it that failed.
bool streams_close(Error *error);
