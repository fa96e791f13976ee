// SHA-256, as sha256sum prints it.
#pragma once

#include "runtime/error.h"

#include <stddef.h>

typedef struct {
    char hex[65];
} Sha256;

typedef struct evp_md_ctx_st Sha256Stream;

Sha256Stream *sha256_begin(void);
void sha256_add(Sha256Stream *stream, const void *bytes, size_t size);
Sha256 sha256_end(Sha256Stream *stream); // releases the stream
Sha256 sha256_of(const void *bytes, size_t size);
bool file_sha256(const char *path, Sha256 *digest, Error *error);
