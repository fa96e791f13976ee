#include "runtime/sha256.h"

#include "runtime/memory.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <string.h>

static void *reallocate_or_exit(void *memory, size_t bytes, const char *file, int line) {
    (void)file, (void)line;
    return reallocate(memory, 1, bytes);
}

static void *allocate_or_exit(size_t bytes, const char *file, int line) {
    return reallocate_or_exit(NULL, bytes, file, line);
}

// OpenSSL 3.0 crashes if certain allocations fail while it starts up.
__attribute__((constructor)) static void install_allocator(void) {
    CRYPTO_set_mem_functions(allocate_or_exit, reallocate_or_exit, NULL);
}

// With a built-in digest, OpenSSL fails only for lack of memory.
static void require(int succeeded, Sha256Stream *stream) { allocated(succeeded ? stream : NULL); }

Sha256Stream *sha256_begin(void) {
    Sha256Stream *stream = allocated(EVP_MD_CTX_new());
    require(EVP_DigestInit_ex(stream, EVP_sha256(), NULL), stream);
    return stream;
}

void sha256_add(Sha256Stream *stream, const void *bytes, size_t size) {
    require(EVP_DigestUpdate(stream, bytes, size), stream);
}

Sha256 sha256_end(Sha256Stream *stream) {
    unsigned char bytes[32];
    require(EVP_DigestFinal_ex(stream, bytes, NULL), stream);
    EVP_MD_CTX_free(stream);
    Sha256 digest;
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(digest.hex + 2 * i, 3, "%02x", bytes[i]);
    return digest;
}

Sha256 sha256_of(const void *bytes, size_t size) {
    Sha256Stream *stream = sha256_begin();
    sha256_add(stream, bytes, size);
    return sha256_end(stream);
}

// In pieces: mapping a checkpoint whole would nearly double the resident memory of its run.
bool file_sha256(const char *path, Sha256 *digest, Error *error) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return fail_input(error, "cannot read %s: %s", path, strerror(errno));
    Sha256Stream *hash = sha256_begin();
    char piece[1 << 16];
    while (!feof(file) && !ferror(file))
        sha256_add(hash, piece, fread(piece, 1, sizeof piece, file));
    *digest = sha256_end(hash);
    bool read = !ferror(file) || fail(error, "cannot read %s: %s", path, strerror(errno));
    fclose(file);
    return read;
}
