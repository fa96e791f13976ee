// NVIDIA's libraries are loaded at run time, so that the program starts without them. Their few
// entry points are declared here rather than taken from their headers, which a toolkit may lack;
// tests/cuda/headers.cu compares the two.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *name;
    size_t offset; // of the function pointer in the caller's table
} LibrarySymbol;

// Fills `table` from the first of `files` that loads. Both lists end with a null name. A library
// stays loaded, since it registers work for the program's exit.
bool load_library(const char *const *files, const LibrarySymbol *symbols, void *table);
