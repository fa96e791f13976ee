// What every Check suite includes.
#pragma once

#include "runtime/memory.h"

#include <check.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

void test_register(const char *file, const TTest *test, int repeats);

// Defines and registers a test; its file is its suite. REPEATED_TEST runs the body `repeats` times,
// with the count in `_i`, which Check prints on a failure: use it as the seed or the case's index.
#define REPEATED_TEST(name, repeats)                                                               \
    static void name##_body(int _i);                                                               \
    START_TEST(name) { name##_body(_i); }                                                          \
    END_TEST                                                                                       \
    __attribute__((constructor)) static void name##_register(void) {                               \
        test_register(__FILE__, name, repeats);                                                    \
    }                                                                                              \
    static void name##_body(int _i __attribute__((unused)))
#define TEST(name) REPEATED_TEST(name, 1)

#define assert_contains(text, part)                                                                \
    ck_assert_msg(strstr(text, part), "\"%s\" is not in \"%s\"", part, text)

// Memory that lasts until the test ends.
Pool *test_pool(void);

// A path inside a folder that is empty when the test starts and is removed after the run.
const char *test_path(const char *name);

// Writes a file there, creating its folders, and returns its path.
const char *test_file(const char *name, const void *bytes, size_t size);
const char *test_text_file(const char *name, const char *text);

// A seeded stream for property tests, independent of the product's generator.
typedef struct {
    uint64_t state;
} TestRandom;

uint64_t draw_bits(TestRandom *random);
int draw_int(TestRandom *random, int low, int high); // both ends included
double draw_uniform(TestRandom *random, double low, double high);
double draw_normal(TestRandom *random);
float *draw_normals(TestRandom *random, size_t count);
