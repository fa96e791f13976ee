// TensorBoard's event files. Write errors stay in the stream.
#pragma once

#include <stdint.h>
#include <stdio.h>

// Begins a file. TensorBoard drops what earlier files hold from this step on.
void events_begin(FILE *stream, int64_t step);

// Leaves out NaNs. There may be 16 names, of up to 32 bytes each.
void events_add(FILE *stream, int64_t step, const char *const *names, const double *values,
                int count);
