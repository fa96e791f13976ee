// The test program. CK_RUN_SUITE=tests/ops/cases.c or CK_RUN_CASE=name runs a part of it.
// CK_INCLUDE_TAGS and CK_EXCLUDE_TAGS take lists of files.
#include "tests/support/test.h"

#include "runtime/files.h"

#include <ftw.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum { TIMEOUT_SECONDS = 300 };

static SRunner *runner;
static Pool pool;
static char scratch[4096];

void test_register(const char *file, const TTest *test, int repeats) {
    static Suite *suite;
    static const char *suite_file;
    if (!runner)
        runner = srunner_create(NULL);
    if (!suite_file || strcmp(suite_file, file) != 0) {
        suite = suite_create(file);
        suite_file = file;
        srunner_add_suite(runner, suite);
    }
    TCase *test_case = tcase_create(test->name);
    tcase_set_tags(test_case, file);
    tcase_set_timeout(test_case, TIMEOUT_SECONDS);
    tcase_add_loop_test(test_case, test, 0, repeats);
    suite_add_tcase(suite, test_case);
}

Pool *test_pool(void) { return &pool; }

const char *test_path(const char *name) {
    // Check runs each test in a process of its own, so the first call is that test's.
    static char *folder;
    if (!folder) {
        folder = pool_format(&pool, "%s/XXXXXX", scratch);
        ck_assert_ptr_nonnull(mkdtemp(folder));
    }
    return pool_format(&pool, "%s/%s", folder, name);
}

const char *test_file(const char *name, const void *bytes, size_t size) {
    const char *path = test_path(name);
    Error error = {0};
    ck_assert_msg(make_folders(parent_folder(&pool, path), &error), "%s", error.message);
    FILE *file = fopen(path, "we");
    ck_assert_ptr_nonnull(file);
    ck_assert_uint_eq(fwrite(bytes, 1, size, file), size);
    ck_assert_int_eq(fclose(file), 0);
    return path;
}

const char *test_text_file(const char *name, const char *text) {
    return test_file(name, text, strlen(text));
}

// SplitMix64.
uint64_t draw_bits(TestRandom *random) {
    uint64_t bits = random->state += 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

int draw_int(TestRandom *random, int low, int high) {
    return low + (int)(draw_bits(random) % (uint64_t)(high - low + 1));
}

double draw_uniform(TestRandom *random, double low, double high) {
    return low + (high - low) * (double)(draw_bits(random) >> 11) * 0x1p-53;
}

double draw_normal(TestRandom *random) {
    double radius = sqrt(-2 * log(1 - draw_uniform(random, 0, 1)));
    return radius * cos(draw_uniform(random, 0, 2 * M_PI));
}

float *draw_normals(TestRandom *random, size_t count) {
    float *values = POOL_NEW(&pool, float, count);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)draw_normal(random);
    return values;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int main(void) {
    const char *temporary = getenv("TMPDIR");
    snprintf(scratch, sizeof scratch, "%s/dettrain-tests-XXXXXX", temporary ? temporary : "/tmp");
    if (!mkdtemp(scratch)) {
        perror(scratch);
        return EXIT_FAILURE;
    }
    setenv("XDG_CACHE_HOME", scratch, 1); // for the choices of GPU engines
    srunner_run_all(runner, CK_SILENT);
    srunner_print(runner, getenv("CK_VERBOSITY") ? CK_ENV : CK_NORMAL);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
