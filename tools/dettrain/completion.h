// `dettrain --complete WORD...` prints what the last word could become, one word to a line. The
// scripts in tools/package/ add file names.
#pragma once

#include "runtime/memory.h"

// Prints each of `words` that starts with `typed` once `prefix` and `suffix` surround it.
void offer_words(Pool *pool, const char *typed, const char *prefix, const char *const *words,
                 int count, const char *suffix);

// `words` are those after the command's name, and `allowed` is its options.
void complete_arguments(Pool *pool, unsigned allowed, char *const *words, int count);
