#include "tools/dettrain/run/history.h"

#include "runtime/text.h"
#include "tools/dettrain/run/folder.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_LOGGED_COLUMNS = 64 };

char **read_lines(Pool *pool, const char *folder, const char *name, size_t *count, Error *error) {
    char **lines = POOL_NEW(pool, char *, 0);
    MappedFile file = {0};
    *count = 0;
    if (exists_in(folder, name) && !map_file(&file, path_in(pool, folder, name), error))
        return NULL;
    char *text = pool_copy(pool, file.bytes, file.size);
    const char *end = text + file.size;
    unmap_file(&file);
    if (end - text >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0)
        text += 3;
    for (char *newline = NULL; (newline = memchr(text, '\n', end - text)); text = newline + 1) {
        *newline = '\0';
        text[strcspn(text, "\r")] = '\0';
        *POOL_PUSH(pool, lines, *count) = text;
    }
    return lines;
}

static bool parse_cells(char *line, double *values, int count) {
    for (int i = 0; i < count; i++) {
        char *cell = strsep(&line, ",");
        char *end = cell;
        if (!cell)
            return false;
        values[i] = *cell ? strtod(cell, &end) : NAN;
        if (*end)
            return false;
    }
    return !line && count && values[0] >= 0 && values[0] <= INT32_MAX;
}

bool table_read(Pool *pool, const char *folder, const char *name, Table *table, Error *error) {
    size_t count = 0;
    char **lines = read_lines(pool, folder, name, &count, error);
    *table = (Table){0};
    if (!count)
        return lines != NULL;
    table->names = split_words(pool, lines[0], ",", &table->columns);
    if (table->columns > MOST_LOGGED_COLUMNS)
        return fail_at(error, (Place){path_in(pool, folder, name), 1}, "more than %d columns",
                       MOST_LOGGED_COLUMNS);
    table->rows = count - 1;
    table->values = POOL_NEW(pool, double, table->rows * table->columns);
    for (size_t i = 1; i < count; i++)
        if (!parse_cells(lines[i], table->values + (i - 1) * table->columns, table->columns))
            return fail_at(error, (Place){path_in(pool, folder, name), (int)i + 1},
                           "expected a step and %d numbers", table->columns - 1);
    return true;
}

int64_t table_step(const Table *table, size_t row) {
    return (int64_t)table->values[row * table->columns];
}

double table_value(const Table *table, size_t row, const char *column) {
    int index = find_word(column, table->names, table->columns);
    return index < 0 ? NAN : table->values[row * table->columns + index];
}

bool trace_read(Pool *pool, const char *folder, Trace *trace, Error *error) {
    size_t count = 0;
    char **lines = read_lines(pool, folder, "trace.txt", &count, error);
    *trace = (Trace){POOL_NEW(pool, uint64_t, count), (int64_t)count};
    for (size_t i = 0; i < count; i++) {
        char *rest = NULL;
        bool in_order = strtoull(lines[i], &rest, 10) == i + 1 && *rest == ' ';
        trace->digests[i] = strtoull(rest, &rest, 16);
        if (!in_order || *rest)
            return fail_at(error, (Place){path_in(pool, folder, "trace.txt"), (int)i + 1},
                           "expected step %zu and a digest", i + 1);
    }
    return lines != NULL;
}
