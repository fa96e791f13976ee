#include "data/readers/rows.h"

#include "data/config.h"
#include "data/readers/image.h"

#include <limits.h>
#include <string.h>

// A spreadsheet may write all of its 2^20 rows, empty or not.
enum { READ_BYTES = 1 << 18, MOST_EMPTY_LINES = 1 << 21 };

static bool refill(Rows *rows, Error *error) {
    size_t kept = rows->end - rows->start;
    size_t wanted = max_size(READ_BYTES, kept);
    char *bytes = scratch_get(&rows->buffer, rows->end + wanted + 1);
    memmove(bytes, bytes + rows->start, kept);
    size_t count = 0;
    if (!stream_read(&rows->stream, bytes + kept, wanted, &count, error))
        return false;
    rows->start = 0;
    rows->end = kept + count;
    rows->exhausted = count < wanted;
    bytes[rows->end] = '\0';
    return !memchr(bytes + kept, '\0', count) ||
           fail_input(error,
                      "%s: not an image, an array or UTF-8 text; if it is a spreadsheet or UTF-16 "
                      "text, save it as CSV UTF-8",
                      rows->stream.name);
}

bool rows_open(Rows *rows, const char *path, char delimiter, Error *error) {
    *rows = (Rows){.delimiter = delimiter, .next_line = 1};
    if (!stream_open(&rows->stream, path, error) || !refill(rows, error))
        return false;
    const char *text = rows->buffer.bytes;
    while (strncmp(text + rows->start, "\xEF\xBB\xBF", 3) == 0)
        rows->start += 3;
    const char *first = strchr(text, '\r');
    rows->newline = first && first[1] && !strchr(text, '\n') ? '\r' : '\n';
    return true;
}

void rows_close(Rows *rows) {
    stream_close(&rows->stream);
    scratch_release(&rows->buffer);
    scratch_release(&rows->pointers);
}

static bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

static bool is_delimiter(const Rows *rows, char c) {
    return rows->delimiter == SPACES || rows->delimiter == AFTER_IMAGE ? is_blank(c)
                                                                       : c == rows->delimiter;
}

// The first newline outside quotes, or null. A quote counts only at the start of a cell.
static char *find_row_end(const Rows *rows, char *next, int *lines) {
    char *end = strchrnul(next, rows->newline);
    *lines = 1;
    if (!memchr(next, '"', end - next))
        return *end ? end : NULL;
    for (bool quoted = false, may_open = true; *next; next++) {
        if (*next == rows->newline && !quoted)
            return next;
        *lines += *next == rows->newline;
        if (*next == '"' && (quoted || may_open)) {
            quoted = !quoted;
            may_open = true; // a doubled quote reopens at once
        } else {
            may_open = is_delimiter(rows, *next) || (may_open && is_blank(*next));
        }
    }
    return NULL;
}

// Removes blanks and no-break spaces from both ends.
static char *trim(char *start, char *end) {
    while (start < end && (is_blank(*start) || (*start == '\xC2' && start[1] == '\xA0')))
        start += is_blank(*start) ? 1 : 2;
    while (start < end &&
           (is_blank(end[-1]) || (end[-1] == '\xA0' && end - start > 1 && end[-2] == '\xC2')))
        end -= is_blank(end[-1]) ? 1 : 2;
    *end = '\0';
    return start;
}

// Unquotes in place. Returns what follows the closing quote and its blanks, or null if it has none.
static char *unquote(const Rows *rows, char *cell, char **end) {
    char *next = cell + 1;
    for (*end = cell; *next != '"' || *++next == '"'; next++) {
        if (!*next)
            return NULL;
        if (*next != '\r')
            *(*end)++ = *next;
    }
    while (is_blank(*next) && !is_delimiter(rows, *next))
        next++;
    return next;
}

static char *after_image(char *next) {
    for (char *word = next; *word; word = next + 1) {
        next = word + strcspn(word, " \t\r");
        char follower = *next;
        *next = '\0';
        bool found = has_image_extension(word);
        *next = follower;
        if (found || !follower)
            return next;
    }
    return *next ? next + 1 : next;
}

static bool split_row(Rows *rows, char *next, size_t length, bool *filled, Error *error) {
    Place place = {rows->stream.name, rows->line};
    char **cells = rows->cells =
        scratch_get(&rows->pointers, min_size(length + 1, MOST_COLUMNS) * sizeof(char *));
    char delimiter = rows->delimiter;
    int count = 0;
    for (bool more = true; more; next++) {
        while (is_blank(*next) && (delimiter != '\t' || *next != '\t'))
            next++;
        if (!*next && is_delimiter(rows, ' '))
            break;
        if (count == MOST_COLUMNS)
            return fail_at(error, place, "more than the limit of %d columns", MOST_COLUMNS);
        char *cell = next;
        char *end = NULL;
        if (*next == '"') {
            next = unquote(rows, cell, &end);
            if (!next || (*next && !is_delimiter(rows, *next)))
                return fail_at(error, place, "column %d: %s", count + 1,
                               next ? "text follows the closing quote"
                                    : "the quote is never closed");
        } else if (delimiter == SPACES) {
            end = next += strcspn(next, " \t\r");
        } else if (delimiter == AFTER_IMAGE) {
            end = next = after_image(next);
        } else {
            while (*next && *next != delimiter)
                next++;
            end = next;
        }
        more = *next;
        cells[count] = trim(cell, end);
        *filled |= *cells[count++] != '\0';
    }
    rows->count = count;
    return true;
}

bool rows_next(Rows *rows, Error *error) {
    int first_line = rows->next_line;
    for (bool filled = false; !filled;) {
        if (rows->next_line - first_line > MOST_EMPTY_LINES)
            return fail_at(error, (Place){rows->stream.name, first_line},
                           "more than the limit of %d empty lines follow", MOST_EMPTY_LINES);
        rows->count = 0;
        rows->line = rows->next_line;
        if (rows->start >= rows->end && rows->exhausted)
            return true;
        char *start = (char *)rows->buffer.bytes + rows->start;
        int lines = 0;
        char *end = find_row_end(rows, start, &lines);
        size_t length = end ? (size_t)(end - start) : rows->end - rows->start;
        if (length > LONGEST_ROW || rows->line > INT_MAX - lines)
            return fail_at(error, (Place){rows->stream.name, rows->line}, "%s",
                           length <= LONGEST_ROW ? "too many lines"
                           : lines > 1           ? "a quote is never closed"
                                                 : "the line is longer than the limit of 16 MiB");
        if (!end && !rows->exhausted) {
            if (!refill(rows, error))
                return false;
            continue;
        }
        start[length] = '\0';
        rows->start += length + 1;
        rows->next_line += lines;
        if (!split_row(rows, start, length, &filled, error))
            return false;
    }
    return true;
}
