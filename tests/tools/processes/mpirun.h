// Runs dettrain under mpirun, as any user, on any number of cores, and on loopback alone.
#pragma once

#include "tests/tools/command.h"

// False, with a line that says so, if Open MPI is not installed.
bool prepare_mpirun(const char *test);
void note_skipped(const char *test, const char *reason);

#define MPI_TEST(name, repeats)                                                                    \
    static void name##_with_mpi(int _i);                                                           \
    REPEATED_TEST(name, repeats) {                                                                 \
        if (prepare_mpirun(#name))                                                                 \
            name##_with_mpi(_i);                                                                   \
    }                                                                                              \
    static void name##_with_mpi(int _i __attribute__((unused)))

// The words are mpirun's, with @ for the program.
Process mpirun_start(const char *words);
#define mpirun(...) dettrain_finish(mpirun_start(pool_format(test_pool(), __VA_ARGS__)))

// One process for each of `options`, which end with null, and all with `words`.
Outcome mpirun_each(const char *words, const char *const *options);

// As assert_same_run, and steps.csv too.
void assert_same_job(const char *a, const char *b);

// Standard error from dettrain's one message to the end of its line.
const char *only_message(const char *err);
