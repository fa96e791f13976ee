#include "data/readers/sheet.h"

#include "data/numbers.h"
#include "data/readers/image.h"

#include <stdarg.h>
#include <string.h>
#include <strings.h>

enum { SAMPLE_ROWS = 64, SAMPLE_CELLS = 1 << 18, FEWEST_SAMPLE_ROWS = 4 };

// The first rows as one delimiter splits them. A row that it cannot split ends the sample.
static bool take_sample(Sheet *sheet, char delimiter, Error *error) {
    Rows rows;
    pool_release(&sheet->pool);
    sheet->delimiter = delimiter;
    sheet->sample = POOL_NEW(&sheet->pool, SampleRow, SAMPLE_ROWS);
    sheet->sample_count = 0;
    bool read = rows_open(&rows, sheet->path, delimiter, error);
    size_t cells = 0;
    size_t bytes = 0;
    while (read &&
           sheet->sample_count <
               (cells < SAMPLE_CELLS && bytes < LONGEST_ROW ? SAMPLE_ROWS : FEWEST_SAMPLE_ROWS)) {
        read = rows_next(&rows, error);
        if (!read || !rows.count)
            break;
        const char *first = rows.cells[0];
        size_t size = strchr(rows.cells[rows.count - 1], '\0') + 1 - first;
        const char *text = pool_copy(&sheet->pool, first, size);
        cells += rows.count;
        bytes += size;
        SampleRow row = {POOL_NEW(&sheet->pool, const char *, rows.count), rows.count, rows.line};
        for (int i = 0; i < rows.count; i++)
            row.cells[i] = text + (rows.cells[i] - first);
        sheet->sample[sheet->sample_count++] = row;
    }
    rows_close(&rows);
    return read;
}

// Sets `stored` to the commonest number of cells, and returns how many rows have it.
static int find_usual_width(Sheet *sheet) {
    int most = 0;
    sheet->stored = 0;
    for (int i = 0; i < sheet->sample_count; i++) {
        int alike = 0;
        for (int j = 0; j < sheet->sample_count; j++)
            alike += sheet->sample[j].count == sheet->sample[i].count;
        if (alike > most || (alike == most && sheet->stored == 1)) {
            most = alike;
            sheet->stored = sheet->sample[i].count;
        }
    }
    return most;
}

static int rows_with_several_cells(const Sheet *sheet) {
    int count = 0;
    for (int i = 0; i < sheet->sample_count; i++)
        count += sheet->sample[i].count > 1;
    return count;
}

bool sheet_open(Loader *loader, const char *path, Sheet *sheet) {
    static const char delimiters[] = {'\t', ';', ',', '|', AFTER_IMAGE, SPACES};
    *sheet = (Sheet){.loader = loader, .path = path};
    Error trouble = {0};
    for (int i = 0; i < COUNT_OF(delimiters); i++) {
        Error error = {0};
        bool split = take_sample(sheet, delimiters[i], &error);
        int alike = find_usual_width(sheet);
        if (delimiters[i] == ',')
            trouble = error;
        if (delimiters[i] == AFTER_IMAGE && split && sheet->sample_count &&
            sheet_lists_images(sheet))
            return true;
        // Words of text, unlike columns, do not come in equal numbers.
        int agreeing = delimiters[i] == SPACES ? alike : rows_with_several_cells(sheet);
        if (sheet->stored > 1 && 2 * agreeing >= sheet->sample_count &&
            (split || (sheet->sample_count > 1 && delimiters[i] != SPACES)))
            return true;
    }
    if (trouble.kind)
        return fail_input(loader->error, "%s", trouble.message);
    if (!take_sample(sheet, NO_DELIMITER, loader->error))
        return false;
    sheet->stored = 1;
    return sheet->sample_count || fail_input(loader->error, "%s: the file is empty", path);
}

void sheet_close(Sheet *sheet) {
    rows_close(&sheet->rows);
    pool_release(&sheet->pool);
}

bool sheet_lists_images(const Sheet *sheet) {
    int naming = 0;
    for (int i = 0; i < sheet->sample_count; i++) {
        bool names_image = false;
        for (int j = 0; j < sheet->sample[i].count; j++)
            names_image = names_image || has_image_extension(sheet->sample[i].cells[j]);
        naming += names_image;
    }
    return 2 * naming >= sheet->sample_count;
}

static bool is_number(const char *text) {
    float value = 0;
    char mark = 0;
    return parse_decimal(text, &value, &mark) || is_grouped(text, ',') || is_grouped(text, '.');
}

static bool is_text(const char *text) { return !is_number(text) && !is_missing(text); }

static bool is_all_text(const Sheet *sheet, SampleRow row) {
    int texts = 0;
    for (int i = 0; i < min_int(row.count, sheet->width); i++)
        texts += is_text(row.cells[i]);
    return texts == sheet->width;
}

// Whether the first row is a title or a comment: it starts with text, and is far from filling a row
// of data or stands above a header.
static bool is_title(const Sheet *sheet) {
    SampleRow row = sheet->sample[0];
    int filled = 0;
    int numbers = 0;
    const char *first = NULL;
    for (int i = 0; i < row.count; i++) {
        first = first || !*row.cells[i] ? first : row.cells[i];
        filled += *row.cells[i] != '\0';
        numbers += is_number(row.cells[i]);
    }
    if (!first || !is_text(first) || has_image_extension(first))
        return false;
    if (row.count == sheet->stored)
        return filled == 1 && sheet->width > 1 + (first != row.cells[0]);
    // R writes a header that is one cell short, over a column of row names.
    if (!numbers && *first != '#' && row.count + 1 == sheet->stored && row.count > 1)
        return is_all_text(sheet, sheet->sample[1]);
    if (sheet->delimiter == SPACES)
        return 2 * numbers < filled;
    return *first == '#' || (2 * filled <= max_int(sheet->width, 2) && numbers <= 1) ||
           (!numbers && (row.count < sheet->stored || is_all_text(sheet, sheet->sample[1])));
}

static bool is_usual_label(const char *text) {
    static const char *const names[] = {"label", "labels", "class", "target", "y"};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(text, names[i]) == 0 && strcmp(text, "Y") != 0)
            return true;
    return false;
}

// Whether the settings, or the training data, know a cell of the first row as a column's name.
static bool names_a_column(const Sheet *sheet, const char *cell) {
    const TableConfig *config = &sheet->loader->config.table;
    const ColumnWords lists[] = {config->label, config->columns, config->categorical};
    for (int i = 0; i < COUNT_OF(lists); i++)
        for (int j = 0; j < lists[i].count; j++) {
            const char *word = lists[i].words[j];
            if (*word == '"' ? strcmp(word + 1, cell) == 0
                             : is_text(word) && strcasecmp(word, cell) == 0)
                return true;
        }
    const Features *features = &sheet->loader->features;
    return is_usual_label(cell) ||
           (features->names && is_text(cell) && strcmp(features->names[0], cell) == 0);
}

// Headings such as 0, 1, 2, 3 or 400, 402, 404, 406.
static bool counts_up(SampleRow row) {
    int count = 0;
    float previous = 0;
    float step = 0;
    for (int i = 0; i < row.count; i++) {
        float value = 0;
        char mark = 0;
        if (!parse_decimal(row.cells[i], &value, &mark))
            continue;
        if (count > 0 && (value <= previous || (count > 1 && value - previous != step)))
            return i == row.count - 1 && count > 4 &&
                   value == 0; // pandas, with the label joined on
        step = value - previous;
        previous = value;
        count++;
    }
    return count >= 4;
}

typedef struct {
    int numbers, headings, recurring, known;
    const char *heading; // the last text above numbers
} Evidence;

static Evidence weigh_first_row(const Sheet *sheet) {
    Evidence evidence = {0};
    SampleRow first = sheet->sample[0];
    for (int column = 0; column < min_int(sheet->width, first.count); column++) {
        const char *cell = first.cells[column];
        int numeric = 0; // numbers below it, less texts
        bool recurs = false;
        for (const SampleRow *row = sheet->sample + 1;
             is_text(cell) && row < sheet->sample + sheet->sample_count; row++)
            if (column < row->count) {
                const char *below = row->cells[column];
                numeric += is_number(below) - is_text(below) +
                           2 * (has_image_extension(below) && !has_image_extension(cell));
                recurs = recurs || strcmp(cell, below) == 0;
            }
        evidence.numbers += is_number(cell);
        evidence.headings += numeric > 0;
        evidence.heading = numeric > 0 ? cell : evidence.heading;
        evidence.recurring += recurs || has_image_extension(cell);
        evidence.known += !recurs && names_a_column(sheet, cell);
    }
    return evidence;
}

static bool decide_header(const Sheet *sheet, bool *header) {
    Header given = sheet->loader->config.table.header;
    Evidence evidence = weigh_first_row(sheet);
    *header = given == HEADER_AUTO ? evidence.known || evidence.headings > evidence.numbers
                                   : given == HEADER_YES;
    if (given != HEADER_AUTO || *header)
        return true;
    bool doubtful =
        (!evidence.numbers && !evidence.recurring) ||
        (sheet->sample_count > 1 && counts_up(sheet->sample[0]) && !counts_up(sheet->sample[1]));
    Place place = {sheet->path, sheet->sample[0].line};
    if (evidence.heading)
        return fail_at(sheet->loader->error, place,
                       "'%.80s' is not a number, unlike other cells of its row and column; correct "
                       "it, or if this row is a header, set header=yes",
                       evidence.heading);
    return !doubtful || fail_at(sheet->loader->error, place,
                                "this row could be a header or data; set header=yes or header=no");
}

// NumPy's savetxt writes a header as a comment.
static void uncomment(const Sheet *sheet, SampleRow *row) {
    if (sheet->delimiter == SPACES && row->count == sheet->stored + 1 &&
        strcmp(row->cells[0], "#") == 0)
        *row = (SampleRow){row->cells + 1, row->count - 1, row->line};
    else if (row->count == sheet->stored && strncmp(row->cells[0], "# ", 2) == 0)
        row->cells[0] += 2;
}

static void find_width(Sheet *sheet) {
    for (const SampleRow *row = sheet->sample; row < sheet->sample + sheet->sample_count; row++)
        for (int i = sheet->width; i < min_int(row->count, sheet->stored); i++)
            if (*row->cells[i] && row->count >= sheet->stored - 1)
                sheet->width = i + 1;
}

static bool check_length(Sheet *sheet, const char *const *cells, int count, int line) {
    int filled = count;
    while (filled > sheet->width && !*cells[filled - 1])
        filled--;
    return filled == sheet->width ||
           fail_at(sheet->loader->error, (Place){sheet->path, line},
                   "this row has %d cells, but the others have %d", filled, sheet->width);
}

bool sheet_start(Sheet *sheet) {
    find_width(sheet);
    for (; uncomment(sheet, sheet->sample), sheet->sample_count > 1 && is_title(sheet);
         sheet->sample++) {
        note(sheet->loader, "%s:%d: skipped as a title", sheet->path, sheet->sample->line);
        sheet->sample_count--;
    }
    SampleRow first = sheet->sample[0];
    bool header = false;
    if (!check_length(sheet, first.cells, first.count, first.line) ||
        !decide_header(sheet, &header))
        return false;
    if (!header && sheet->width < sheet->stored)
        note(sheet->loader, "%s: the columns after column %d are empty and do not count",
             sheet->path, sheet->width);
    sheet->header = header ? first.cells : NULL;
    sheet->first_line = first.line + header;
    return rows_open(&sheet->rows, sheet->path, sheet->delimiter, sheet->loader->error);
}

// A spreadsheet's last row often sums the others, and its cells would pass for a sample's.
static bool check_totals(Sheet *sheet) {
    const Rows *rows = &sheet->rows;
    if (!rows->count)
        return sheet->total_line <= 0 ||
               fail_at(sheet->loader->error, (Place){sheet->path, sheet->total_line},
                       "this is a row of totals; remove it");
    const char *first = rows->cells[0];
    bool total =
        *first >= 'A' && (strcasecmp(first, "total") == 0 || strcasecmp(first, "totals") == 0 ||
                          strcasecmp(first, "grand total") == 0 || strcasecmp(first, "sum") == 0);
    // Anywhere but in the last row, the word is data.
    sheet->total_line = sheet->total_line ? -1 : total ? rows->line : 0;
    return true;
}

bool sheet_next(Sheet *sheet) {
    Rows *rows = &sheet->rows;
    do {
        if (!rows_next(rows, sheet->loader->error))
            return false;
    } while (rows->count && rows->line < sheet->first_line);
    return check_totals(sheet) &&
           (!rows->count ||
            check_length(sheet, (const char *const *)rows->cells, rows->count, rows->line));
}

bool sheet_reject(Sheet *sheet, int column, const char *format, ...) {
    Error *error = sheet->loader->error;
    char cause[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    const char *name =
        sheet->header ? pool_format(&sheet->pool, " (%.80s)", sheet->header[column]) : "";
    return fail_at(error, (Place){sheet->path, sheet->rows.line}, "column %d%s: %s", column + 1,
                   name, cause);
}
