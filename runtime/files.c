#include "runtime/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

char *read_file(Pool *pool, const char *path, size_t limit, size_t *size, Error *error) {
    FILE *stream = fopen(path, "re");
    if (!stream) {
        fail_input(error, "%s: %s", path, strerror(errno));
        return NULL;
    }
    // Untouched pages cost nothing, and a pipe has no size to ask for.
    char *bytes = pool_allocate(pool, limit + 2, 1);
    *size = fread(bytes, 1, limit + 1, stream);
    bool read = !ferror(stream) || fail_input(error, "%s: %s", path, strerror(errno));
    fclose(stream);
    if (*size > limit)
        read = fail_input(error, "%s: larger than the limit of %zu bytes", path, limit);
    return read ? bytes : NULL;
}

bool map_file(MappedFile *file, const char *path, Error *error) {
    *file = (MappedFile){0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return fail_input(error, "%s: %s", path, strerror(errno));
    struct stat status;
    bool mapped = (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)) ||
                  fail_input(error, "%s: not a regular file", path);
    if (mapped && status.st_size > 0) {
        void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
        if (bytes == MAP_FAILED)
            mapped = fail(error, "%s: %s", path, strerror(errno));
        else
            *file = (MappedFile){bytes, status.st_size};
    }
    close(descriptor);
    return mapped;
}

void unmap_file(MappedFile *file) {
    if (file->bytes)
        munmap((void *)file->bytes, file->size);
    *file = (MappedFile){0};
}

static void forget_paths(AtomicFile *file) {
    free(file->path);
    free(file->temporary_path);
    *file = (AtomicFile){0};
}

bool atomic_file_open(AtomicFile *file, const char *path, Error *error) {
    size_t size = strlen(path) + sizeof ".partial";
    *file = (AtomicFile){.path = allocated(strdup(path)), .temporary_path = allocate(size, 1)};
    snprintf(file->temporary_path, size, "%s.partial", path);
    // Creating it anew means that a link left under this name is never followed.
    unlink(file->temporary_path);
    file->stream = fopen(file->temporary_path, "wxe");
    if (file->stream)
        return true;
    fail(error, "cannot write %s: %s", path, strerror(errno));
    forget_paths(file);
    return false;
}

// Makes a rename durable. Some file systems cannot, and the file itself is whole either way.
static void flush_folder_of(char *path) {
    int descriptor = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor >= 0) {
        fsync(descriptor);
        close(descriptor);
    }
}

bool atomic_file_commit(AtomicFile *file, Error *error) {
    bool written =
        fflush(file->stream) == 0 && !ferror(file->stream) && fsync(fileno(file->stream)) == 0;
    int cause = errno;
    bool closed = fclose(file->stream) == 0;
    if (written && !(closed && rename(file->temporary_path, file->path) == 0)) {
        written = false;
        cause = errno;
    }
    if (written) {
        flush_folder_of(file->temporary_path);
    } else {
        unlink(file->temporary_path);
        fail(error, "cannot write %s: %s", file->path, strerror(cause));
    }
    forget_paths(file);
    return written;
}

void atomic_file_abandon(AtomicFile *file) {
    fclose(file->stream);
    unlink(file->temporary_path);
    forget_paths(file);
}

bool write_file(const char *path, const void *bytes, size_t size, Error *error) {
    AtomicFile file;
    if (!atomic_file_open(&file, path, error))
        return false;
    fwrite(bytes, 1, size, file.stream);
    return atomic_file_commit(&file, error);
}

bool make_folders(const char *path, Error *error) {
    Pool pool = {0};
    const char *parent = parent_folder(&pool, path);
    bool made = access(parent, F_OK) == 0 || errno != ENOENT || strcmp(parent, path) == 0 ||
                make_folders(parent, error);
    pool_release(&pool);
    if (made && mkdir(path, 0777) != 0 && errno != EEXIST)
        return fail(error, "cannot create %s: %s", path, strerror(errno));
    return made;
}

char *parent_folder(Pool *pool, const char *path) {
    return pool_format(pool, "%s", dirname(pool_format(pool, "%s", path)));
}

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
