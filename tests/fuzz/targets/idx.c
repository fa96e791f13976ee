// IDX files, plain or gzipped.
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    // Anything else would be read as a table.
    const uint8_t *newline = memchr(bytes, '\n', size);
    if (newline && bytes + size - newline > 2 &&
        (memcmp(newline + 1, "\0\0", 2) == 0 || memcmp(newline + 1, "\x1F\x8B", 2) == 0))
        fuzz_dataset(bytes, size, "idx");
    return 0;
}
