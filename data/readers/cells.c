// A sheet's columns by name or number, and its cells as numbers.
#include "data/numbers.h"
#include "data/readers/sheet.h"
#include "runtime/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

int sheet_find(const Sheet *sheet, const char *name) {
    int found = sheet->header ? find_word(name, sheet->header, sheet->width) : -1;
    for (int i = 0; sheet->header && found < 0 && i < sheet->width; i++)
        if (strcasecmp(name, sheet->header[i]) == 0)
            found = i;
    return found;
}

// "3", "-1", "first", "last", or two of those joined by a hyphen. Columns count from 1.
static bool take_position(const char **text, int width, long *position) {
    char *end = NULL;
    *position = strtol(*text, &end, 10);
    *position += *position < 0 ? width + 1 : 0;
    size_t length = end - *text;
    if (strncasecmp(*text, "first", 5) == 0 || strncasecmp(*text, "last", 4) == 0) {
        bool first = (**text | ' ') == 'f';
        *position = first ? 1 : width;
        length = first ? 5 : 4;
    }
    *text += length;
    return length > 0;
}

static bool parse_range(const char *word, int width, long range[2]) {
    if (!take_position(&word, width, &range[0]))
        return false;
    range[1] = range[0];
    if (*word == '-' && (word++, !take_position(&word, width, &range[1])))
        return false;
    return !*word;
}

// The longest run of words that is a heading, so that names with spaces need no quotes.
static int find_name(Sheet *sheet, const char *const *words, int count, int *used) {
    enum { MOST_WORDS = 12 };
    for (*used = min_int(count, MOST_WORDS); *used > 1; --*used) {
        int found = sheet_find(sheet, join_words(&sheet->pool, words, *used, " "));
        if (found >= 0)
            return found;
    }
    long range[2];
    bool numeric =
        **words && strchr("-0123456789", **words) && parse_range(*words, sheet->width, range);
    return numeric ? -1 : sheet_find(sheet, *words + (**words == '"'));
}

static bool reject_word(Sheet *sheet, const char *key, const char *word) {
    word += *word == '"';
    if (!sheet->header)
        return reject_key(sheet->loader, key,
                          "%s has no header, so no column '%s'; give its number", sheet->path,
                          word);
    return reject_key(sheet->loader, key, "%s has no column '%s'%s", sheet->path, word,
                      suggestion(&sheet->pool, word, sheet->header, sheet->width));
}

int *sheet_columns(Sheet *sheet, ColumnWords words, int width, int *count) {
    int *columns = POOL_NEW(&sheet->pool, int, max_int(width, sheet->width));
    bool *taken = POOL_NEW(&sheet->pool, bool, max_int(width, sheet->width));
    *count = 0;
    for (int i = 0, used = 1; i < words.count; i += used) {
        int found = find_name(sheet, words.words + i, words.count - i, &used);
        long range[2] = {found + 1, found + 1};
        bool valid = true;
        if (found < 0 && !parse_range(words.words[i], width, range))
            valid = reject_word(sheet, words.key, words.words[i]);
        else if (found < 0 && (range[0] < 1 || range[1] < range[0] || range[1] > width))
            valid = reject_key(sheet->loader, words.key,
                               "the columns of %s are numbered from 1 to %d", sheet->path, width);
        else if (found >= 0 && find_word(sheet->header[found], sheet->header + found + 1,
                                         sheet->width - found - 1) >= 0)
            valid =
                reject_key(sheet->loader, words.key, "%s has several columns '%s'; give a number",
                           sheet->path, sheet->header[found]);
        sheet->named = sheet->named || found >= 0;
        for (long column = range[0] - 1; valid && column < range[1]; column++) {
            valid = !taken[column] ||
                    reject_key(sheet->loader, words.key, "column %ld is there twice", column + 1);
            if (valid)
                columns[(*count)++] = (int)column;
            taken[column] = true;
        }
        if (!valid)
            return NULL;
    }
    return columns;
}

// Once the decimal mark is known, the other one can only separate thousands.
static bool parse_grouped(char *text, char decimal_mark, float *value) {
    char separator = decimal_mark == '.' ? ',' : '.';
    if (!is_grouped(text, separator))
        return false;
    char *end = text;
    for (const char *next = text; *next; next++)
        if (*next != separator)
            *end++ = *next;
    *end = '\0';
    char mark = 0;
    return parse_decimal(text, value, &mark);
}

static void witness(Sheet *sheet, int column, char mark) {
    const char *text = sheet->rows.cells[column];
    Witness *seen = sheet->marks[mark == ','];
    if (seen[0].line)
        return;
    seen += is_grouped(text, mark);
    if (!seen->line)
        *seen = (Witness){sheet->rows.line, column, pool_format(&sheet->pool, "%.40s", text)};
}

// Whatever is not a plain number.
static bool read_other(Sheet *sheet, int column, float *value) {
    char *text = sheet->rows.cells[column];
    char given = sheet->loader->config.table.decimal_mark;
    *value = NAN;
    if (is_missing(text) || (given && parse_grouped(text, given, value)))
        return true;
    *value = strcasecmp(text, "true") == 0;
    if (*value == 1 || strcasecmp(text, "false") == 0)
        return true;
    if (!given && (is_grouped(text, ',') || is_grouped(text, '.')))
        return sheet_reject(sheet, column,
                            "'%.80s' has thousands separators; set decimal=point or decimal=comma",
                            text);
    return sheet_reject(sheet, column,
                        "'%.80s' is not a number%s; if the column holds text, name it in "
                        "'categorical' or leave it out of 'columns'",
                        text,
                        !given         ? ""
                        : given == '.' ? " with a decimal point"
                                       : " with a decimal comma");
}

bool sheet_number(Sheet *sheet, int column, float *value) {
    char given = sheet->loader->config.table.decimal_mark;
    char mark = 0;
    if (!parse_decimal(sheet->rows.cells[column], value, &mark) || (mark && given && mark != given))
        return read_other(sheet, column, value);
    if (mark && !given)
        witness(sheet, column, mark);
    return isfinite(*value) ||
           sheet_reject(sheet, column, "%.80s is too large for float32", sheet->rows.cells[column]);
}

bool sheet_code(Sheet *sheet, int column, float *code) {
    const char *text = sheet->rows.cells[column];
    *code = NAN;
    if (is_missing(text))
        return true;
    *code = text_code(&sheet->loader->book, text);
    return !isnan(*code) ||
           sheet_reject(sheet, column, "the text is not UTF-8; save the file as CSV UTF-8");
}

bool sheet_check_marks(Sheet *sheet) {
    const Witness *points = sheet->marks[0];
    const Witness *commas = sheet->marks[1];
    Witness point = points[!points[0].line];
    Witness comma = commas[!commas[0].line];
    bool mixed = point.line && comma.line;
    // Where semicolons delimit, the comma is the usual mark, and a point is as doubtful as it.
    bool doubtful =
        comma.line ? !commas[0].line : point.line && !points[0].line && sheet->delimiter == ';';
    if (!mixed && !doubtful)
        return true;
    Witness shown = comma.line ? comma : point;
    sheet->rows.line = shown.line;
    if (mixed)
        return sheet_reject(
            sheet, shown.column,
            "'%s' has a comma, but '%s' on line %d has a point; if one separates thousands, "
            "set decimal=point or decimal=comma",
            comma.text, point.text, point.line);
    return sheet_reject(sheet, shown.column,
                        "in '%s' the mark could be decimal or separate thousands; set "
                        "decimal=point or decimal=comma",
                        shown.text);
}
