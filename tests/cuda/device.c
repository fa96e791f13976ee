#include "tests/cuda/samples.h"

TEST(steps_in_flight_keep_their_feeds_and_reports_apart) {
    Device *device = open_gpu();
    Error error = {0};
    assert_ok(relay_is_right(device, 50, -1, &error), error);
    device->close(device);
}

TEST(a_missing_gpu_is_named) {
    Error error = {0};
    ck_assert_ptr_null(cuda_open(1000, &error));
    assert_contains(error.message, "there is no GPU 1000");
}

TEST(a_failed_allocation_leaves_the_device_usable) {
    Device *device = open_gpu();
    Error error = {0};
    ck_assert_ptr_null(device->allocate(device, (size_t)1 << 50));
    assert_ok(relay_is_right(device, 1, -1, &error), error);
    device->close(device);
}

TEST(a_kernel_without_a_cuda_version_is_an_error) {
    Device *device = open_gpu();
    Error error = {0};
    Launch launch = {&(Kernel){.name = "host_only"}, .wait_event = -1, .record_event = -1};
    ck_assert(!run_step(device, (Recording){.launches = &launch, .launch_count = 1}, &error));
    assert_contains(error.message, "host_only has no CUDA version");
    device->close(device);
}
