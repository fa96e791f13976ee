// Helpers for the suites that run on the stand-ins in `make test` and on a GPU in `make gpu-check`.
#pragma once

#include "runtime/device.h"
#include "tests/support/test.h"

#define assert_ok(condition, error) ck_assert_msg(condition, "%s", (error).message)

// Fails the test if there is none.
Device *open_gpu(void);

// Device memory that lasts until the test ends. Null `contents` give zeros.
void *put_on(Device *device, const void *contents, size_t bytes);
void *take_from(Device *device, const void *memory, size_t bytes);

// Runs the launches once, as a step.
bool run_step(Device *device, Recording recording, Error *error);
