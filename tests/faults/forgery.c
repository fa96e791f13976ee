#include "tests/faults/forgery.h"

#include "runtime/sha256.h"

enum { LENGTH_BYTES = 8, CHECKSUM_DIGITS = 64 };

void forge_checkpoint(const char *from, const char *to, const char *old, const char *replacement) {
    static const char key[] = "\"checksum\":\"";
    Pool *pool = test_pool();
    size_t size = 0;
    uint64_t length = 0;
    const char *bytes = contents_of(from, &size);
    memcpy(&length, bytes, LENGTH_BYTES);
    const char *data = bytes + LENGTH_BYTES + length;
    size_t data_size = size - LENGTH_BYTES - length;
    const char *header =
        edited(pool_format(pool, "%.*s", (int)length, bytes + LENGTH_BYTES), old, replacement);
    length = strlen(header);
    size = LENGTH_BYTES + length + data_size;
    char *forged = pool_allocate(pool, size, 1);
    memcpy(mempcpy(mempcpy(forged, &length, LENGTH_BYTES), header, length), data, data_size);
    char *checksum = forged + LENGTH_BYTES + (strstr(header, key) - header) + strlen(key);
    memset(checksum, '0', CHECKSUM_DIGITS);
    memcpy(checksum, sha256_of(forged, size).hex, CHECKSUM_DIGITS);
    test_file(to, forged, size);
}
