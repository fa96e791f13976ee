#include "runtime/random.h"

#include "runtime/sha256.h"

#include <Random123/philox.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

RandomKey random_key(uint64_t seed, const char *purpose) {
    char prefix[24];
    int length = snprintf(prefix, sizeof prefix, "%" PRIu64 "/", seed);
    Sha256Stream *stream = sha256_begin();
    sha256_add(stream, prefix, length);
    sha256_add(stream, purpose, strlen(purpose));
    Sha256 digest = sha256_end(stream);
    digest.hex[16] = '\0';
    uint64_t leading = strtoull(digest.hex, NULL, 16);
    return (RandomKey){{(uint32_t)(leading >> 32), (uint32_t)leading}};
}

RandomBits random_bits(RandomKey key, uint64_t step, uint64_t index) {
    philox4x32_ctr_t counter = {
        {(uint32_t)index, (uint32_t)(index >> 32), (uint32_t)step, (uint32_t)(step >> 32)}};
    philox4x32_ctr_t bits = philox4x32(counter, ((philox4x32_key_t){{key.word[0], key.word[1]}}));
    return (RandomBits){{bits.v[0], bits.v[1], bits.v[2], bits.v[3]}};
}
