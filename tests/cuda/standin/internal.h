// What the stand-ins share among themselves.
#pragma once

#include "tests/cuda/standin/standin.h"
#include "tests/cuda/standin/threads.h"

enum { GARBAGE = 0xFB, SHARED_LIMIT = 48 << 10 };

// Fails one call, with the broken rule as the error's text.
cudaError_t refuse(const char *rule);

// Fails this and all later waits, as a fault on a GPU does.
void break_device(const char *reason);
cudaError_t device_status(void);

bool in_device_memory(const void *address, size_t bytes);
bool points_at_host_memory(const void *address);
void expose_device_memory(bool exposed);
// Makes an allocation that was given to a library fault for everyone else.
void set_aside(const void *workspace);

// A copy of all device and pinned memory, to be released with free().
unsigned char *save_memory(void);
// Says whether the memory already equalled the copy.
bool restore_memory(const unsigned char *saved);

// Enqueues `run` with a copy of the payload.
typedef void Work(const void *payload, bool backwards);
cudaError_t enqueue_work(cudaStream_t stream, Work *run, const void *payload, size_t bytes);
bool is_capturing(cudaStream_t stream);
bool any_stream_is_capturing(void);
void finish_all_work(void);

typedef struct {
    const char *name;
    AnyFunction *function;
} Export;
extern const Export cublas_exports[], cudnn_exports[];

// A sum as a library in the given state would return it. One that overflows breaks the device,
// since no manual says what it gives.
int32_t library_sum(int64_t sum, LibraryState state);
int64_t dot_bytes(const int8_t *a, const int8_t *b, size_t count);
