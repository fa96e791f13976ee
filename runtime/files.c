#include "runtime/files.h"

#include <errno.h>
#include <libgen.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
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

// A fault of the system's says nothing about the file.
static bool fail_opening(const char *path, Error *error) {
    bool bad_path = errno == ENOENT || errno == ENOTDIR || errno == EISDIR || errno == EACCES ||
                    errno == ELOOP || errno == ENAMETOOLONG;
    error_set(error, bad_path ? ERROR_INPUT : ERROR_FAILED, (Place){path, 0}, "%s",
              errno == ELOOP ? "a symbolic link that cannot be followed" : strerror(errno));
    return false;
}

FILE *open_regular_file(const char *path, int flags, Error *error) {
    int descriptor = open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        fail_opening(path, error);
    else if (!S_ISREG(status.st_mode))
        fail_input(error, "%s: not a regular file", path);
    else
        return allocated(fdopen(descriptor, flags & O_APPEND ? "a+" : "r"));
    if (descriptor >= 0)
        close(descriptor);
    return NULL;
}

bool map_descriptor(MappedFile *file, int descriptor, const char *name, Error *error) {
    *file = (MappedFile){0};
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return fail_opening(name, error);
    if (status.st_size == 0)
        return true;
    void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED)
        return fail_opening(name, error);
    *file = (MappedFile){bytes, status.st_size};
    return true;
}

bool map_file(MappedFile *file, const char *path, Error *error) {
    *file = (MappedFile){0};
    FILE *stream = open_regular_file(path, O_RDONLY, error);
    if (!stream)
        return false;
    bool mapped = map_descriptor(file, fileno(stream), path, error);
    fclose(stream);
    return mapped;
}

void unmap_file(MappedFile *file) {
    if (file->bytes)
        munmap((void *)file->bytes, file->size);
    *file = (MappedFile){0};
}

static AtomicFile *open_files;
static pthread_mutex_t open_files_mutex = PTHREAD_MUTEX_INITIALIZER;

// The lock is kept, so that no other thread starts a file before the program has ended.
static void remove_open_files(void) {
    pthread_mutex_lock(&open_files_mutex);
    for (const AtomicFile *file = open_files; file; file = file->next)
        unlink(file->temporary_path);
}

__attribute__((constructor)) static void watch_for_exit(void) { at_quick_exit(remove_open_files); }

static void forget_file(AtomicFile *file) {
    pthread_mutex_lock(&open_files_mutex);
    AtomicFile **link = &open_files;
    while (*link != file)
        link = &(*link)->next;
    *link = file->next;
    pthread_mutex_unlock(&open_files_mutex);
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
    pthread_mutex_lock(&open_files_mutex);
    file->next = open_files;
    open_files = file;
    file->stream = fopen(file->temporary_path, "wxe");
    pthread_mutex_unlock(&open_files_mutex);
    if (file->stream)
        return true;
    fail(error, "cannot write %s: %s", path, strerror(errno));
    forget_file(file);
    return false;
}

// Makes a rename durable. Some file systems cannot, and the file itself is whole either way.
static bool flush_folder_of(char *path, Error *error) {
    const char *folder = dirname(path);
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return true;
    bool flushed = fsync(descriptor) == 0 || (errno != EIO && errno != ENOSPC && errno != EDQUOT) ||
                   fail(error, "cannot flush the folder %s to disk: %s", folder, strerror(errno));
    close(descriptor);
    return flushed;
}

bool atomic_file_commit(AtomicFile *file, Error *error) {
    bool written = fflush(file->stream) == 0 && !ferror(file->stream) &&
                   (file->unsynced || fsync(fileno(file->stream)) == 0);
    int cause = errno;
    bool closed = fclose(file->stream) == 0;
    if (written && !(closed && rename(file->temporary_path, file->path) == 0)) {
        written = false;
        cause = errno;
    }
    if (written) {
        written = file->unsynced || flush_folder_of(file->path, error);
    } else {
        unlink(file->temporary_path);
        fail(error, "cannot write %s: %s", file->path, strerror(cause));
    }
    forget_file(file);
    return written;
}

void atomic_file_abandon(AtomicFile *file) {
    fclose(file->stream);
    unlink(file->temporary_path);
    forget_file(file);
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

const char *real_path(Pool *pool, const char *path) {
    char *real = realpath(path, NULL);
    if (!real && errno == ENOMEM)
        out_of_memory();
    const char *copy = real ? pool_format(pool, "%s", real) : NULL;
    free(real);
    return copy;
}

char *path_in(Pool *pool, const char *folder, const char *name) {
    bool slashed = *folder && folder[strlen(folder) - 1] == '/';
    return pool_format(pool, "%s%s%s", folder, slashed ? "" : "/", name);
}

bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

bool exists_in(const char *folder, const char *name) {
    Pool pool = {0};
    struct stat status;
    bool exists = lstat(path_in(&pool, folder, name), &status) == 0;
    pool_release(&pool);
    return exists;
}

bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool is_regular_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}
