// .npy files: plain, gzipped, or in an .npz archive.
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    fuzz_dataset(bytes, size, "npy");
    return 0;
}
