// Holds the decoded samples: the first part in memory, and the rest in a nameless temporary file.
#pragma once

#include "runtime/memory.h"

// A buffer that grows to the largest size asked of it, and keeps its contents. Zeroed, it is empty.
typedef struct {
    void *bytes;
    size_t size;
} Scratch;

__attribute__((returns_nonnull)) void *scratch_get(Scratch *scratch, size_t size);
void scratch_release(Scratch *scratch);

typedef struct Store Store;

Store *store_open(size_t memory);
void store_close(Store *store);

// Refuses at once samples that would only fill the disk. `name` is where they come from.
bool store_check_room(const Store *store, double size, const char *name, Error *error);

// Any thread may put and get. Offsets depend on timing, so nothing else may depend on them.
bool store_put(Store *store, const void *bytes, size_t size, uint64_t *offset, Error *error);

// Part of what one call put there, in place or copied into `scratch`.
const void *store_get(const Store *store, uint64_t offset, size_t size, Scratch *scratch);

// Starts to fetch bytes that will be needed soon, and does not wait for them.
void store_prefetch(const Store *store, uint64_t offset, size_t size);
bool store_uses_disk(const Store *store);
