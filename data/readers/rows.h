// Splitting delimited text into rows of cells, as RFC 4180 and spreadsheets write it.
#pragma once

#include "data/readers/stream.h"
#include "data/store.h"

enum { LONGEST_ROW = 1 << 24 };

// Delimiters that stand for more than a character: any run of spaces and tabs; such a run after an
// image file's name, which may hold spaces itself; and none at all.
enum { SPACES = ' ', AFTER_IMAGE = 1, NO_DELIMITER = '\n' };

typedef struct {
    ByteStream stream;
    char delimiter;
    char newline;
    Scratch buffer, pointers;
    size_t start, end; // of the bytes not yet split
    bool exhausted;
    int next_line;
    // The current row, unquoted and trimmed. It lasts until the next is read.
    char **cells;
    int count, line;
} Rows;

bool rows_open(Rows *rows, const char *path, char delimiter, Error *error);
void rows_close(Rows *rows);

// Moves to the next row that has anything in it. At the end, `count` is 0.
bool rows_next(Rows *rows, Error *error);
