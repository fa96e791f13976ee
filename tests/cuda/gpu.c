#include "tests/cuda/gpu.h"

Device *open_gpu(void) {
    Error error = {0};
    Device *device = cuda_open(0, &error);
    assert_ok(device, error);
    return device;
}

void *put_on(Device *device, const void *contents, size_t bytes) {
    Error error = {0};
    // The pool keeps the address, so that a leak checker counts the memory as in use.
    void *memory = *POOL_NEW(test_pool(), void *, 1) = device->allocate(device, bytes);
    ck_assert_ptr_nonnull(memory);
    if (!contents)
        contents = pool_allocate(test_pool(), bytes, 1);
    assert_ok(device->upload(device, memory, contents, bytes, &error), error);
    return memory;
}

void *take_from(Device *device, const void *memory, size_t bytes) {
    Error error = {0};
    void *contents = pool_allocate(test_pool(), bytes, 1);
    assert_ok(device->download(device, contents, memory, bytes, &error), error);
    return contents;
}

bool run_step(Device *device, Recording recording, Error *error) {
    if (!recording.report) // a CPU hands the address back
        recording.report = recording.cleared = &recording;
    Replay *replay = device->replay_open(device, &recording, error);
    if (!replay)
        return false;
    bool ran = device->replay_submit(replay, error) && device->replay_collect(replay, error);
    device->replay_close(replay);
    return ran;
}
