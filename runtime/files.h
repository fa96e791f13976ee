// Paths, whole-file reading and atomic writing.
#pragma once

#include "runtime/memory.h"

#include <fcntl.h>
#include <stdio.h>

// The file's bytes followed by a zero byte, or null. A file above `limit` bytes is refused.
char *read_file(Pool *pool, const char *path, size_t limit, size_t *size, Error *error);

// Opens a file that someone else's folder or list names, where a pipe or a device would never end.
// `flags` are open's. Null on failure.
FILE *open_regular_file(const char *path, int flags, Error *error);

typedef struct {
    const unsigned char *bytes;
    size_t size;
} MappedFile;

bool map_file(MappedFile *file, const char *path, Error *error);
bool map_descriptor(MappedFile *file, int descriptor, const char *name, Error *error);
void unmap_file(MappedFile *file);

// A file that appears under its name whole or not at all: it is written under a temporary name,
// flushed to disk and renamed. Write errors surface in atomic_file_commit. It must stay where it
// is while it is open.
typedef struct AtomicFile {
    FILE *stream;
    char *path, *temporary_path;
    bool unsynced;           // may be set before the commit, which then does not wait for the disk
    struct AtomicFile *next; // that is open
} AtomicFile;

bool atomic_file_open(AtomicFile *file, const char *path, Error *error);
bool atomic_file_commit(AtomicFile *file, Error *error);
void atomic_file_abandon(AtomicFile *file);
bool write_file(const char *path, const void *bytes, size_t size, Error *error);

// Like mkdir -p.
bool make_folders(const char *path, Error *error);

// The part of a path before its last slash, or "." if there is none.
char *parent_folder(Pool *pool, const char *path);

// Absolute and without links, or null if it leads nowhere.
const char *real_path(Pool *pool, const char *path);

char *path_in(Pool *pool, const char *folder, const char *name);
bool has_extension(const char *path, const char *extension); // ".png", in any letter case
bool exists_in(const char *folder, const char *name);
bool is_folder(const char *path);
bool is_regular_file(const char *path);
