// The choice of engines, with libraries that misbehave.
#include "ops/product/product.h"
#include "tests/cuda/products.h"
#include "tests/cuda/standin/standin.h"

#include "runtime/files.h"
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    const char *engine, *messages;
    long kernels;
} Chosen;

// As a new process would choose, for a convolution with sums above 2^24.
static Chosen choose(int bits) {
    setenv("XDG_CACHE_HOME", test_path("cache"), 1);
    const char *log = test_text_file("messages", "");
    int saved = dup(STDERR_FILENO), file = open(log, O_WRONLY | O_CLOEXEC);
    dup2(file, STDERR_FILENO);
    Builder builder = {.device = open_gpu(), .layer = "conv1"};
    Product product = {PRODUCT_DIRECT, square_convolution(4, 3, 512, 16, 3, 1),
                       .limit = integer_limit(bits)};
    standin.kernels_run = 0;
    const Engine *engine = cuda_engine_for(&builder, &product);
    Chosen chosen = {engine ? engine->name : "none", .kernels = standin.kernels_run};
    ck_assert_ptr_eq(cuda_engine_for(&builder, &product), engine);
    ck_assert_int_eq(standin.kernels_run, chosen.kernels);
    builder.device->close(builder.device);
    dup2(saved, STDERR_FILENO);
    close(saved), close(file);
    chosen.messages = read_file(test_pool(), log, 4096, &(size_t){0}, &(Error){0});
    return chosen;
}

static const char *only_cache_entry(void) {
    glob_t found;
    ck_assert_int_eq(glob(test_path("cache/dettrain/engines/*"), 0, NULL, &found), 0);
    ck_assert_uint_eq(found.gl_pathc, 1);
    const char *path = pool_format(test_pool(), "%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

TEST(a_cached_choice_is_checked_again_without_the_plain_kernel) {
    Chosen cold = choose(14), warm = choose(14);
    assert_contains(cold.engine, "fused");
    ck_assert_str_eq(cold.messages, "");
    ck_assert_str_eq(warm.engine, cold.engine);
    ck_assert(0 < warm.kernels && warm.kernels < cold.kernels);
}

TEST(a_damaged_cache_entry_is_replaced) {
    Chosen cold = choose(14);
    const char *path = only_cache_entry();
    const char *damaged = pool_format(test_pool(), "%s 0000000000000000\n", cold.engine);
    ck_assert(write_file(path, damaged, strlen(damaged), &(Error){0}));
    ck_assert_str_eq(choose(14).engine, cold.engine);
    ck_assert_int_lt(choose(14).kernels, cold.kernels);
}

TEST(another_library_version_or_gpu_chooses_afresh) {
    Chosen cold = choose(21);
    ck_assert_str_eq(cold.engine, "cublas");
    standin.cublas_version++;
    ck_assert_int_eq(choose(21).kernels, cold.kernels);
    standin.architecture = 90;
    ck_assert_int_eq(choose(21).kernels, cold.kernels);
}

REPEATED_TEST(a_library_that_fails_is_dropped_with_a_message, 6) {
    static const char *const reasons[][2] = {{"could not be loaded", "could not be loaded"},
                                             {"cuBLAS refused", "no int8 engine"},
                                             {"not exact", "not exact"}};
    const char *name = _i % 2 ? "cudnn" : "cublas";
    setenv("DETTRAIN_ENGINE", name, 1);
    ck_assert_str_eq(choose(14).engine, name);
    *(_i % 2 ? &standin.cudnn : &standin.cublas) = LIBRARY_ABSENT + _i / 2;
    Chosen chosen = choose(14);
    ck_assert_str_eq(chosen.engine, "none");
    assert_contains(chosen.messages, name);
    assert_contains(chosen.messages, "'conv1'");
    assert_contains(chosen.messages, reasons[_i / 2][_i % 2]);
}

TEST(the_cublas_with_known_wrong_results_is_refused) {
    standin.cublas_version = 130000;
    assert_contains(choose(21).messages, "Update 1");
}

// Calls 1 to 3 are in the pipeline. Call 10 hands on the news that a split sum is whole.
REPEATED_TEST(a_removed_barrier_or_wait_in_the_fused_kernel_is_caught, 7) {
    if (_i < 4)
        standin.skipped_barrier = (int[]){1, 2, 3, 10}[_i];
    else
        standin.skipped_copy_wait = _i - 3;
    Device *gpu = open_gpu();
    Product product = {PRODUCT_DIRECT, square_convolution(128, 1, 512, 64, 1, 1),
                       .limit = integer_limit(14)};
    ck_assert_int_ne(compare_with_cpu(gpu, &fused_engines[0], product, &(Error){0}), SAME_BITS);
    gpu->close(gpu);
}
