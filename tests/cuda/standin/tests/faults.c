// The stand-ins catch what would go wrong on a GPU, so the other suites can fail.
#include "tests/cuda/samples.h"
#include "tests/cuda/standin/standin.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

REPEATED_TEST(a_removed_event_is_caught, RELAY_LAUNCHES - 1) {
    Device *device = open_gpu();
    Error error = {0};
    ck_assert(!relay_is_right(device, 1, _i + 1, &error));
    assert_contains(error.message, "a race");
    device->close(device);
}

TEST(a_step_that_does_not_wait_for_its_upload_is_caught) {
    standin.ignore_stream_waits = true;
    Device *device = open_gpu();
    ck_assert(!relay_is_right(device, 4, -1, &(Error){0}));
    device->close(device);
}

// The first two calls are the two barriers of a collective.
REPEATED_TEST(a_removed_barrier_is_caught, 2) {
    standin.skipped_barrier = _i + 1;
    ck_assert(!sample_matches_cpu(&sample_sums, (Grid){1, 128, 32, 128, 32}, 1, &(Error){0}));
}

TEST(the_host_waits_only_to_collect) {
    enum { STEPS = 20, UPLOADS = 3 };
    Device *device = open_gpu();
    Error error = {0};
    standin.host_waits = 0;
    assert_ok(relay_is_right(device, STEPS, -1, &error), error);
    ck_assert_int_le(standin.host_waits, STEPS + UPLOADS);
    device->close(device);
}

REPEATED_TEST(neither_side_can_read_the_others_memory, 3) {
    Device *device = open_gpu();
    uint32_t on_host = 1, *on_device = put_on(device, NULL, sizeof on_host);
    MixArguments args = {_i == 2 ? &on_host : on_device, on_device};
    Launch launch = {&sample_mix, &args, .grid = {1, 1, 1, SLOT_ROWS, 1}};
    pid_t child = fork();
    if (!child) {
        signal(SIGSEGV, SIG_DFL);
        _exit(_i == 1 ? (int)*on_device : device->time_launch(device, &launch, &(Error){0}) < 0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    ck_assert_int_eq(WIFSIGNALED(status) ? WTERMSIG(status) : status, _i ? SIGSEGV : 0);
    device->close(device);
}

REPEATED_TEST(an_unusable_machine_is_explained, 4) {
    static const char *const reasons[] = {"no NVIDIA driver", "supports CUDA 12.4", "finds no GPU",
                                          "compute capability 7.0"};
    standin.driver_version = (int[]){0, 12040, 13000, 13000}[_i];
    standin.gpus = _i != 2;
    standin.architecture = 70;
    Error error = {0};
    ck_assert_ptr_null(cuda_open(0, &error));
    assert_contains(error.message, reasons[_i]);
}
