#include "tests/faults/tree.h"

#include "runtime/files.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>

static void add_folder(Pool *pool, const char *root, const char *prefix, Tree *tree) {
    struct dirent **items = NULL;
    int count = scandir(pool_format(pool, "%s/%s", root, prefix), &items, NULL, alphasort);
    for (int i = 0; i < count; free(items[i++])) {
        if (strcmp(items[i]->d_name, ".") == 0 || strcmp(items[i]->d_name, "..") == 0)
            continue;
        TreeEntry entry = {.path = pool_format(pool, "%s%s", prefix, items[i]->d_name)};
        const char *path = pool_format(pool, "%s/%s", root, entry.path);
        struct stat status;
        Error error = {0};
        if (lstat(path, &status) == 0 && S_ISREG(status.st_mode))
            entry.bytes = read_file(pool, path, status.st_size, &entry.size, &error);
        *POOL_PUSH(pool, tree->entries, tree->count) = entry;
        if (S_ISDIR(status.st_mode))
            add_folder(pool, root, pool_format(pool, "%s/", entry.path), tree);
    }
    free(items);
}

Tree tree_read(Pool *pool) {
    Tree tree = {0};
    add_folder(pool, test_path("work"), "", &tree);
    return tree;
}

const TreeEntry *tree_find(Tree tree, const char *path) {
    for (int i = 0; i < tree.count; i++)
        if (strcmp(tree.entries[i].path, path) == 0)
            return &tree.entries[i];
    return NULL;
}

bool same_entry(const TreeEntry *a, const TreeEntry *b) {
    return a && b && !a->bytes == !b->bytes && a->size == b->size &&
           (!a->bytes || memcmp(a->bytes, b->bytes, a->size) == 0);
}

void tree_restore(Tree tree) {
    Pool pool = {0};
    Tree found = tree_read(&pool);
    for (int i = found.count - 1; i >= 0; i--)
        if (!same_entry(&found.entries[i], tree_find(tree, found.entries[i].path)))
            ck_assert_int_eq(
                remove(test_path(pool_format(&pool, "work/%s", found.entries[i].path))), 0);
    for (int i = 0; i < tree.count; i++) {
        const TreeEntry *entry = &tree.entries[i];
        const char *name = pool_format(&pool, "work/%s", entry->path);
        if (!entry->bytes)
            mkdir(test_path(name), 0777);
        else if (!same_entry(entry, tree_find(found, entry->path)))
            test_file(name, entry->bytes, entry->size);
    }
    pool_release(&pool);
}
