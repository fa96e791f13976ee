#include "data/store.h"

#include "runtime/integers.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { ALIGNMENT = 16 };

// Offsets from `capacity` on are in the file. It is read with pread and not mapped, so that the
// process's own memory stays bounded.
struct Store {
    unsigned char *memory;
    size_t capacity, used;
    int file;
    uint64_t file_size;
    pthread_mutex_t mutex;
};

void *scratch_get(Scratch *scratch, size_t size) {
    if (!scratch->bytes || size > scratch->size) {
        scratch->size = max_size(size, scratch->size + scratch->size / 2);
        scratch->bytes = reallocate(scratch->bytes, scratch->size, 1);
    }
    return scratch->bytes;
}

void scratch_release(Scratch *scratch) {
    free(scratch->bytes);
    *scratch = (Scratch){0};
}

Store *store_open(size_t memory) {
    Store *store = allocate(1, sizeof *store);
    *store = (Store){.file = -1, .mutex = PTHREAD_MUTEX_INITIALIZER};
    void *pages = mmap(NULL, memory, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages != MAP_FAILED) {
        madvise(pages, memory, MADV_HUGEPAGE);
        store->memory = pages;
        store->capacity = memory;
    }
    return store;
}

void store_close(Store *store) {
    if (store->memory)
        munmap(store->memory, store->capacity);
    if (store->file >= 0)
        close(store->file);
    free(store);
}

// /tmp is often held in memory, and /var/tmp is not.
static const char *temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/var/tmp";
}

bool store_check_room(const Store *store, double size, const char *name, Error *error) {
    struct statvfs disk;
    size -= (double)(store->capacity - store->used);
    if (size <= 0 || statvfs(temporary_folder(), &disk) != 0 || disk.f_blocks == 0)
        return true;
    double room = (double)disk.f_bavail * (double)disk.f_frsize;
    return size <= room ||
           fail_input(error,
                      "%s: its samples need %.1f GB in %s, which has %.1f GB free; if that "
                      "size is right, set TMPDIR to a folder with room",
                      name, size * 1e-9, temporary_folder(), room * 1e-9);
}

static bool open_file(Store *store) {
    char path[4096];
    snprintf(path, sizeof path, "%s/dettrain-XXXXXX", temporary_folder());
    store->file = mkostemp(path, O_CLOEXEC);
    return store->file >= 0 && unlink(path) == 0;
}

static bool reserve(Store *store, size_t size, uint64_t *offset) {
    bool reserved = true;
    size = round_up_size(size, ALIGNMENT);
    pthread_mutex_lock(&store->mutex);
    if (size <= store->capacity - store->used) {
        *offset = store->used;
        store->used += size;
    } else {
        reserved = store->file >= 0 || open_file(store);
        *offset = store->capacity + store->file_size;
        store->file_size += size;
    }
    pthread_mutex_unlock(&store->mutex);
    return reserved;
}

bool store_put(Store *store, const void *bytes, size_t size, uint64_t *offset, Error *error) {
    bool written = reserve(store, size, offset);
    if (*offset < store->capacity) {
        memcpy(store->memory + *offset, bytes, size);
        return true;
    }
    for (size_t done = 0; written && done < size;) {
        ssize_t count = pwrite(store->file, (const char *)bytes + done, size - done,
                               (off_t)(*offset - store->capacity + done));
        written = count > 0;
        done += count;
    }
    return written ||
           fail(error, "cannot keep the decoded data in %s: %s; set TMPDIR to a folder with room",
                temporary_folder(), strerror(errno));
}

const void *store_get(const Store *store, uint64_t offset, size_t size, Scratch *scratch) {
    if (offset < store->capacity)
        return store->memory + offset;
    char *bytes = scratch_get(scratch, size);
    for (size_t done = 0; done < size;) {
        ssize_t count =
            pread(store->file, bytes + done, size - done, (off_t)(offset - store->capacity + done));
        // The file stands in for memory, so losing it ends the program as a failed allocation does.
        if (count <= 0)
            end_program("cannot read the decoded data back from disk",
                        count ? strerror(errno) : NULL);
        done += count;
    }
    return bytes;
}

void store_prefetch(const Store *store, uint64_t offset, size_t size) {
    if (offset >= store->capacity)
        posix_fadvise(store->file, (off_t)(offset - store->capacity), (off_t)size,
                      POSIX_FADV_WILLNEED);
}

bool store_uses_disk(const Store *store) { return store->file >= 0; }
