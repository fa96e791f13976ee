// IDX files, plain or gzipped.
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    // Anything else would be read as a table.
    const uint8_t *newline = memchr(bytes, '\n', size);
    if (newline && newline + 1 < bytes + size && (newline[1] == 0 || newline[1] == 0x1F))
        fuzz_dataset(bytes, size, "idx");
    return 0;
}
