// Why two safetensors files differ.
#pragma once

#include "graph/checkpoint.h"

bool same_contents(const TensorFile *a, const TensorFile *b);

// Indented lines on standard output: the checksums, the steps and the tensors. `where_a` is such
// as "in A". The metadata is left to run/identity.h.
void explain_contents(const TensorFile *a, const char *where_a, const TensorFile *b,
                      const char *where_b);

// "16x1x3x3", or "scalar".
const char *extents_text(Pool *pool, const StoredTensor *tensor);

// An exit status of 1 for a result that has been printed.
static inline bool fail_silently(Error *error) { return fail(error, "%s", ""); }
