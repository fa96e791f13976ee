// Rows of nothing but plain numbers, the bulk of most large tables, are parsed ahead on the worker
// threads. Any other row is left to the general reader, which would give the same values for these.
#include "data/numbers.h"
#include "data/readers/sheet.h"
#include "runtime/threads.h"

#include <math.h>
#include <string.h>

enum { VALUES_AHEAD = 1 << 16, VALUES_PER_TASK = 1 << 10 };

static const char *skip_padding(const char *next, char delimiter) {
    while (*next == ' ' || (*next == '\t' && delimiter != '\t'))
        next++;
    return next;
}

static bool parse_line(const Sheet *sheet, const char *next, const char *end, float *values) {
    char delimiter = sheet->delimiter;
    // Until the general reader has seen that the point is the decimal mark, it must see each one.
    char given = sheet->loader->config.table.decimal_mark;
    bool points = given ? given == '.' : sheet->marks[0][0].line != 0;
    for (int column = 0; column < sheet->width; column++) {
        if (column > 0 &&
            (delimiter == SPACES ? skip_padding(next, delimiter) == next : *next++ != delimiter))
            return false;
        char mark = 0;
        next = scan_decimal(skip_padding(next, delimiter), '.', &values[column], &mark);
        if (!next || (mark && !points) || fabsf(values[column]) > LARGEST_CODED_NUMBER)
            return false;
    }
    while (next < end && (*next == ' ' || *next == '\r' || *next == delimiter))
        next++;
    return next == end;
}

static int lines_per_task(const Sheet *sheet) { return max_int(1, VALUES_PER_TASK / sheet->width); }

static void parse_lines(void *context, int task, int thread) {
    (void)thread;
    const Sheet *sheet = context;
    const Ahead *ahead = &sheet->ahead;
    const char *text = sheet->rows.buffer.bytes;
    int end = min_int(ahead->count, (task + 1) * lines_per_task(sheet));
    for (int i = task * lines_per_task(sheet); i < end; i++)
        ahead->plain[i] =
            parse_line(sheet, text + ahead->starts[i], text + ahead->starts[i + 1] - 1,
                       ahead->values + (size_t)i * sheet->width);
}

// Takes the whole lines that are in the buffer already.
static void parse_ahead(Sheet *sheet) {
    Ahead *ahead = &sheet->ahead;
    const Rows *rows = &sheet->rows;
    int capacity = max_int(1, VALUES_AHEAD / sheet->width);
    if (!ahead->values) {
        ahead->values = POOL_NEW(&sheet->pool, float, (size_t)capacity * sheet->width);
        ahead->starts = POOL_NEW(&sheet->pool, size_t, capacity + 1);
        ahead->plain = POOL_NEW(&sheet->pool, bool, capacity);
    }
    const char *text = rows->buffer.bytes;
    ahead->first_line = rows->next_line;
    ahead->count = 0;
    for (size_t start = ahead->starts[0] = rows->start;
         ahead->count < capacity && start < rows->end;) {
        const char *end =
            memchr(text + start, rows->newline, min_size(rows->end - start, LONGEST_ROW));
        if (!end)
            break;
        start = ahead->starts[++ahead->count] = end + 1 - text;
    }
    run_tasks(divide_up(ahead->count, lines_per_task(sheet)), parse_lines, sheet);
}

const float *sheet_next_plain(Sheet *sheet) {
    Ahead *ahead = &sheet->ahead;
    Rows *rows = &sheet->rows;
    if (rows->next_line < sheet->first_line || rows->next_line >= MOST_SAMPLES ||
        sheet->total_line > 0)
        return NULL;
    if (rows->next_line - ahead->first_line >= ahead->count)
        parse_ahead(sheet);
    int index = rows->next_line - ahead->first_line;
    if (index >= ahead->count || !ahead->plain[index])
        return NULL;
    rows->start += ahead->starts[index + 1] - ahead->starts[index];
    rows->line = rows->next_line++;
    return ahead->values + (size_t)index * sheet->width;
}
