#include "data/readers/stream.h"

#include "runtime/integers.h"

#include <errno.h>
#include <string.h>
#include <zip.h>
#include <zlib.h>

bool stream_open(ByteStream *stream, const char *path, Error *error) {
    *stream = (ByteStream){.name = path, .file = gzopen(path, "rbe")};
    if (stream->file)
        gzbuffer(stream->file, 1 << 15);
    return stream->file || fail_input(error, "%s: %s", path, strerror(errno));
}

static const char *cause_of(zip_error_t *problem) {
    if (zip_error_code_zip(problem) == ZIP_ER_MEMORY ||
        (zip_error_code_zip(problem) == ZIP_ER_ZLIB &&
         zip_error_code_system(problem) == Z_MEM_ERROR))
        out_of_memory();
    return zip_error_strerror(problem);
}

static zip_t *open_archive(const char *path, Error *error) {
    int code = 0;
    errno = 0;
    zip_t *archive = zip_open(path, ZIP_RDONLY, &code);
    if (!archive) {
        // libzip takes a directory that it failed to read for no directory.
        code = errno == ENOMEM ? ZIP_ER_MEMORY : errno == EIO ? ZIP_ER_READ : code;
        zip_error_t cause;
        zip_error_init_with_code(&cause, code);
        fail_input(error, "%s: cannot be read as an .npz archive: %s", path, cause_of(&cause));
        zip_error_fini(&cause);
    }
    return archive;
}

const char **archive_arrays(Pool *pool, const char *path, int *count, Error *error) {
    zip_t *archive = open_archive(path, error);
    if (!archive)
        return NULL;
    const char **names = NULL;
    *count = 0;
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive, 0); i++) {
        const char *name = allocated((void *)zip_get_name(archive, i, 0));
        const char *dot = strrchr(name, '.');
        if (dot && strcmp(dot, ".npy") == 0)
            *POOL_PUSH(pool, names, *count) = pool_format(pool, "%.*s", (int)(dot - name), name);
    }
    zip_discard(archive);
    if (!names)
        fail_input(error, "%s: the archive holds no arrays", path);
    return names;
}

bool stream_open_member(ByteStream *stream, Pool *pool, const char *path, const char *member,
                        Error *error) {
    *stream = (ByteStream){.name = pool_format(pool, "%s:%s", path, member),
                           .archive = open_archive(path, error)};
    if (!stream->archive)
        return false;
    stream->member = zip_fopen(stream->archive, pool_format(pool, "%s.npy", member), 0);
    return stream->member ||
           fail_input(error, "%s: %s", stream->name, cause_of(zip_get_error(stream->archive)));
}

void stream_close(ByteStream *stream) {
    if (stream->file)
        gzclose(stream->file);
    if (stream->member)
        zip_fclose(stream->member);
    if (stream->archive)
        zip_discard(stream->archive);
    *stream = (ByteStream){0};
}

static int64_t read_some(ByteStream *stream, void *bytes, size_t size, Error *error) {
    if (stream->member) {
        int64_t count = zip_fread(stream->member, bytes, size);
        if (count < 0)
            fail_input(error, "%s: %s", stream->name, cause_of(zip_file_get_error(stream->member)));
        return count;
    }
    int count = gzread(stream->file, bytes, (unsigned)min_size(size, 1 << 30));
    int code = Z_OK;
    gzerror(stream->file, &code);
    if (code == Z_MEM_ERROR)
        out_of_memory();
    if (code != Z_OK)
        fail_input(error, "%s: %s", stream->name,
                   code == Z_ERRNO ? strerror(errno) : "the gzip data is damaged or truncated");
    return code == Z_OK ? count : -1;
}

bool stream_read(ByteStream *stream, void *bytes, size_t size, size_t *count, Error *error) {
    for (*count = 0; *count < size;) {
        int64_t more = read_some(stream, (char *)bytes + *count, size - *count, error);
        if (more <= 0)
            return more == 0;
        *count += more;
    }
    return true;
}
