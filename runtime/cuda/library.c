#include "runtime/cuda/library.h"

#include <dlfcn.h>
#include <string.h>

bool load_library(const char *const *files, const LibrarySymbol *symbols, void *table) {
    void *library = NULL;
    for (const char *const *file = files; *file && !library; file++)
        library = dlopen(*file, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return false;
    for (; symbols->name; symbols++) {
        void *function = dlsym(library, symbols->name);
        if (!function)
            return false;
        memcpy((char *)table + symbols->offset, &function, sizeof function);
    }
    return true;
}
