// jansson, with the same policy as runtime/memory.h: running out of memory ends the program.
#pragma once

#include "runtime/memory.h"

#include <jansson.h>

// Text that is not UTF-8, such as some file names, has its other bytes replaced by '?'.
json_t *json_text(const char *text);

// Null for a NaN or an infinity, which JSON cannot hold.
json_t *json_finite(double value);

// Prints it on standard output and releases it.
void json_print(json_t *value);
