// What the libFuzzer targets share. docs/testing.md says how to run them.
#pragma once

#include "data/dataset.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// libFuzzer calls these. The first moves to an empty folder, which is removed at exit.
int LLVMFuzzerInitialize(int *count, char ***words);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity); // its own

#define REQUIRE(condition) require_at(condition, #condition, __FILE__, __LINE__)
void require_at(bool holds, const char *condition, const char *file, int line);

// A parser either succeeds, or refuses its input with a message.
void require_verdict(bool accepted, const Error *error);

void put_file(const char *name, const void *bytes, size_t size);

// Opens the input as a dataset and reads it. The input is a line of "key=value;key=value" for
// [data], a file of inputs, and optionally "<labels>" and a file of labels.
void fuzz_dataset(const uint8_t *bytes, size_t size, const char *extension);
