// The files under the test's folder "work", held in memory.
#pragma once

#include "tests/support/test.h"

typedef struct {
    const char *path;  // from that folder
    const char *bytes; // followed by a zero byte; null for a folder
    size_t size;
} TreeEntry;

typedef struct {
    TreeEntry *entries; // a folder comes before what it holds, and names are in order
    int count;
} Tree;

Tree tree_read(Pool *pool);
void tree_restore(Tree tree); // and removes everything else

const TreeEntry *tree_find(Tree tree, const char *path); // or null
bool same_entry(const TreeEntry *a, const TreeEntry *b); // false if either is null
