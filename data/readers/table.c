#include "data/readers/table.h"

#include "data/features.h"
#include "data/numbers.h"
#include "runtime/text.h"

#include <math.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

// Some of a table's columns, on their way into a column of samples a block of rows at a time.
typedef struct {
    const int *columns;
    int count;
    Column *out;
    float *values;
} Part;

typedef struct {
    Sheet *sheet;
    Part inputs, labels;
    int *lines;
    int rows, capacity;
} Block;

int *label_columns(Sheet *sheet, int *count) {
    const char *usual = "label";
    ColumnWords words = sheet->loader->config.table.label;
    if (!words.count && sheet_find(sheet, usual) >= 0)
        words = (ColumnWords){words.key, &usual, 1};
    return sheet_columns(sheet, words, sheet->width, count);
}

bool read_label_cells(Sheet *sheet, const int *columns, int count, float *values) {
    if (count == 1 && !sheet->loader->options.real_labels)
        return sheet_code(sheet, columns[0], values);
    for (int i = 0; i < count; i++)
        if (!sheet_number(sheet, columns[i], &values[i]))
            return false;
    return true;
}

static bool flush_part(Block *block, Part part, const int *lines, bool raw) {
    Stack stack = {.format = {{0, 1, 1, part.count}, VALUES_F32, false},
                   .count = block->rows,
                   .file = block->sheet->path,
                   .unit = "line",
                   .number = block->lines[0],
                   .numbers = lines,
                   .raw = raw};
    return !part.out || loader_add(block->sheet->loader, part.out, stack, part.values);
}

static bool flush(Block *block) {
    int rows = block->rows;
    if (!rows)
        return true;
    const int *lines = NULL;
    if (block->lines[rows - 1] - block->lines[0] != rows - 1)
        lines = pool_copy(&block->sheet->loader->pool, block->lines, rows * sizeof *lines);
    bool added = flush_part(block, block->inputs, lines, true) &&
                 flush_part(block, block->labels, lines, false);
    block->rows = 0;
    return added;
}

static bool reject_gap(Sheet *sheet, int column, const char *remedy) {
    const char *text = sheet->rows.cells[column];
    return sheet_reject(sheet, column, "%s%s",
                        *text ? pool_format(&sheet->pool, "'%s' marks a missing value", text)
                              : "the cell is empty",
                        remedy);
}

// `kept` is false for a row that is dropped for a missing value.
static bool read_row(Block *block, bool *kept) {
    Sheet *sheet = block->sheet;
    Missing missing = sheet->loader->config.table.missing;
    const bool *categorical = sheet->loader->features.categorical;
    Part inputs = block->inputs;
    float *values = inputs.values + (size_t)block->rows * inputs.count;
    *kept = true;
    for (int i = 0; i < inputs.count; i++) {
        if (!(categorical[i] ? sheet_code : sheet_number)(sheet, inputs.columns[i], &values[i]))
            return false;
        if (isnan(values[i]) && missing == MISSING_REFUSED)
            return reject_gap(sheet, inputs.columns[i], "; set missing=mean, median, zero or drop");
        *kept &= !isnan(values[i]) || missing != MISSING_DROP;
    }
    Part labels = block->labels;
    values = labels.values + (size_t)block->rows * labels.count;
    if (!read_label_cells(sheet, labels.columns, labels.count, values))
        return false;
    for (int i = 0; i < labels.count; i++) {
        if (isnan(values[i]) && (missing != MISSING_DROP || !inputs.count))
            return reject_gap(sheet, labels.columns[i],
                              inputs.count
                                  ? ", and it is the label; set missing=drop to leave out such rows"
                                  : "");
        *kept &= !isnan(values[i]);
    }
    return true;
}

static void pick_numbers(Part part, int row, const float *numbers) {
    float *values = part.values + (size_t)row * part.count;
    for (int i = 0; i < part.count; i++)
        values[i] = numbers[part.columns[i]];
}

typedef enum { ROW_KEPT, ROW_DROPPED, ROW_NONE, ROW_FAULTY } Outcome;

static Outcome next_row(Block *block) {
    const float *numbers = sheet_next_plain(block->sheet);
    if (numbers) {
        pick_numbers(block->inputs, block->rows, numbers);
        pick_numbers(block->labels, block->rows, numbers);
        return ROW_KEPT;
    }
    if (!sheet_next(block->sheet))
        return ROW_FAULTY;
    if (!block->sheet->rows.count)
        return ROW_NONE;
    bool kept = true;
    return !read_row(block, &kept) ? ROW_FAULTY : kept ? ROW_KEPT : ROW_DROPPED;
}

static bool read_rows(Sheet *sheet, Part inputs, Part labels) {
    Block block = {sheet, inputs, labels,
                   .capacity = samples_per_block((inputs.count + labels.count) * sizeof(float))};
    block.inputs.values = POOL_NEW(&sheet->pool, float, (size_t)block.capacity *inputs.count);
    block.labels.values = POOL_NEW(&sheet->pool, float, (size_t)block.capacity *labels.count);
    block.lines = POOL_NEW(&sheet->pool, int, block.capacity);
    Progress progress = progress_begin(sheet->loader, sheet->path);
    int counts[2] = {0};
    Outcome outcome = next_row(&block);
    for (; outcome <= ROW_DROPPED; outcome = next_row(&block)) {
        counts[outcome]++;
        block.lines[block.rows] = sheet->rows.line;
        block.rows += outcome == ROW_KEPT;
        if (block.rows < block.capacity)
            continue;
        if (!flush(&block))
            break;
        progress_show(&progress, counts[ROW_KEPT], 0);
    }
    progress_end(&progress);
    if (outcome != ROW_NONE || !flush(&block) || !sheet_check_marks(sheet))
        return false;
    if (counts[ROW_DROPPED])
        note(sheet->loader, "%s: dropped %d of %d rows for missing values", sheet->path,
             counts[ROW_DROPPED], counts[ROW_DROPPED] + counts[ROW_KEPT]);
    return counts[ROW_KEPT] || fail_input(sheet->loader->error, "%s: there are no %srows of data",
                                          sheet->path, counts[ROW_DROPPED] ? "complete " : "");
}

// A column without a heading is a row index, as pandas and R write it, or is empty.
static bool is_unnamed(const Sheet *sheet, int column) {
    if (sheet->header)
        return !*sheet->header[column] || strncmp(sheet->header[column], "Unnamed: ", 9) == 0;
    bool empty = column == 0 && sheet->sample_count > 1;
    for (int i = 0; empty && i < sheet->sample_count; i++)
        empty = !*sheet->sample[i].cells[column];
    return empty;
}

// The input columns of a table of `width` columns, by the settings.
static int *choose_inputs(Sheet *sheet, int width, Part labels, int *count) {
    ColumnWords words = sheet->loader->config.table.columns;
    int *columns = sheet_columns(sheet, words, width, count);
    bool *is_label = POOL_NEW(&sheet->pool, bool, width);
    for (int i = 0; i < labels.count; i++)
        is_label[labels.columns[i]] = true;
    for (int i = 0; columns && i < *count; i++)
        if (is_label[columns[i]]) {
            reject_key(sheet->loader, "columns", "column %d is the label, so it cannot be an input",
                       columns[i] + 1);
            return NULL;
        }
    for (int i = 0; columns && !words.count && i < width; i++)
        if (!is_label[i] && width == sheet->width && is_unnamed(sheet, i))
            note(sheet->loader, "%s: column %d has no heading and is left out", sheet->path, i + 1);
        else if (!is_label[i])
            columns[(*count)++] = i;
    if (columns && !*count)
        fail_input(sheet->loader->error, "%s: there is no column besides the label", sheet->path);
    return *count ? columns : NULL;
}

static bool settle_features(Sheet *sheet, Part inputs, bool beside_labels) {
    Loader *loader = sheet->loader;
    Features *features = &loader->features;
    features_allocate(loader, inputs.count, sheet->header);
    int *feature_of = POOL_NEW(&sheet->pool, int, sheet->width); // counted from 1
    for (int i = 0; i < inputs.count; i++) {
        feature_of[inputs.columns[i]] = i + 1;
        if (sheet->header)
            features->names[i] = pool_format(&loader->pool, "%s", sheet->header[inputs.columns[i]]);
    }
    int count = 0;
    const int *columns =
        sheet_columns(sheet, loader->config.table.categorical, sheet->width, &count);
    for (int i = 0; columns && i < count; i++) {
        if (!feature_of[columns[i]])
            return reject_key(loader, "categorical", "column %d is not among the inputs",
                              columns[i] + 1);
        features->categorical[feature_of[columns[i]] - 1] = true;
    }
    features->beside_labels = beside_labels;
    features->width = sheet->named ? 0 : sheet->width;
    for (int i = 0; sheet->named && i < inputs.count; i++)
        if (isnan(text_code(&loader->book, features->names[i])))
            return fail_input(loader->error,
                              "%s: the header is not UTF-8; save the file as CSV UTF-8",
                              sheet->path);
    return columns;
}

// The training table's columns, wherever this table has them.
static int *match_names(Sheet *sheet) {
    const Features *features = &sheet->loader->features;
    int *columns = POOL_NEW(&sheet->pool, int, features->count);
    bool *taken = POOL_NEW(&sheet->pool, bool, sheet->width);
    for (int i = 0, column = 0; i < features->count; i++) {
        // Searching on from the last match is quick, and keeps equal names in their order.
        int tried = 0;
        for (; tried < sheet->width &&
               (taken[column] || strcasecmp(features->names[i], sheet->header[column]) != 0);
             tried++)
            column = (column + 1) % sheet->width;
        if (tried == sheet->width) {
            fail_input(sheet->loader->error,
                       "%s: has no column '%s', which the training data has%s", sheet->path,
                       features->names[i],
                       suggestion(&sheet->pool, features->names[i], sheet->header, sheet->width));
            return NULL;
        }
        columns[i] = column;
        taken[column] = true;
    }
    return columns;
}

// By their places in the training table. Inputs for prediction may lack its label columns.
static int *match_positions(Sheet *sheet, bool labelled) {
    Loader *loader = sheet->loader;
    const Features *features = &loader->features;
    Part labels = {0};
    int count = 0;
    if (!features->width) {
        fail_input(loader->error, "%s: has no header, but the training data's columns go by name",
                   sheet->path);
        return NULL;
    }
    if (features->beside_labels &&
        !(labels.columns =
              sheet_columns(sheet, loader->config.table.label, features->width, &labels.count)))
        return NULL;
    bool shorter = !labelled && sheet->width == features->width - labels.count;
    int *columns = shorter || sheet->width == features->width
                       ? choose_inputs(sheet, features->width, labels, &count)
                       : NULL;
    if (count != features->count || !columns) {
        fail_input(loader->error,
                   "%s: has %d columns, but the training data has %d, of which %d are inputs",
                   sheet->path, sheet->width, features->width, features->count);
        return NULL;
    }
    for (int i = 0; shorter && i < count; i++)
        for (int j = 0, column = columns[i]; j < labels.count; j++)
            columns[i] -= labels.columns[j] < column;
    return columns;
}

// A checkpoint has headings only if a key used one, so that a header does not change its bytes.
// Without them a reordered table would be misread, so they come from the training table.
static bool recall_headings(const Sheet *sheet) {
    Loader *loader = sheet->loader;
    Features *features = &loader->features;
    const char *path = loader->config.paths[SPLIT_TRAIN];
    const Setting *chosen = settings_find(loader->settings, "columns");
    if (chosen && !chosen->place.line)
        return true;
    if (!path || access(path, R_OK) != 0)
        return fail_input(loader->error,
                          "%s: the checkpoint has no headings to match this table's with; give "
                          "data.train=PATH, or take the inputs by position with data.columns=A-B",
                          sheet->path);
    Sheet training;
    bool read = sheet_open(loader, path, &training) && sheet_start(&training);
    const int *columns = read && training.header ? match_positions(&training, true) : NULL;
    if (columns)
        features->names = POOL_NEW(&loader->pool, const char *, features->count);
    for (int i = 0; columns && i < features->count; i++)
        features->names[i] = pool_format(&loader->pool, "%s", training.header[columns[i]]);
    sheet_close(&training);
    return !loader->error->kind;
}

bool read_table(Sheet *sheet, bool has_labels, Column *inputs, Column *labels) {
    Loader *loader = sheet->loader;
    const Features *features = &loader->features;
    Part label_part = {.out = labels};
    Part input_part = {.count = features->count, .out = inputs};
    if (!sheet_start(sheet))
        return false;
    if (has_labels && (labels || !features->count) &&
        !(label_part.columns = label_columns(sheet, &label_part.count)))
        return false;
    if (labels && !label_part.count)
        return reject_key(
            loader, "label",
            "needs 'label', the name or number of the column of %s that holds the labels",
            sheet->path);
    if (!features->count) {
        input_part.columns = choose_inputs(sheet, sheet->width, label_part, &input_part.count);
        if (input_part.columns && !settle_features(sheet, input_part, label_part.count))
            return false;
    } else if (loader->fitting || features->names || !sheet->header || recall_headings(sheet)) {
        input_part.columns =
            features->names && sheet->header ? match_names(sheet) : match_positions(sheet, labels);
    }
    if (!input_part.columns)
        return false;
    for (int i = 0; i < label_part.count; i++)
        for (int j = 0; j < input_part.count; j++)
            if (label_part.columns[i] == input_part.columns[j])
                return reject_key(
                    loader, "label",
                    "in %s that column is one of the training data's inputs; give its name",
                    sheet->path);
    return read_rows(sheet, input_part, labels ? label_part : (Part){0});
}

bool read_label_table(Sheet *sheet, Column *labels) {
    Part part = {.out = labels};
    int *columns = sheet_start(sheet) ? label_columns(sheet, &part.count) : NULL;
    if (!columns)
        return false;
    for (int i = 0, named = part.count; !named && i < sheet->width; i++)
        if (!is_unnamed(sheet, i))
            columns[part.count++] = i;
    part.columns = columns;
    if (!part.count)
        return fail_input(sheet->loader->error, "%s: there is no column of labels", sheet->path);
    return read_rows(sheet, (Part){0}, part);
}
