// List files: an image's path on each line, then its class, its numbers or its mask's path.
#include "data/readers/entries.h"
#include "data/readers/image.h"
#include "data/readers/table.h"
#include "runtime/files.h"

#include <math.h>
#include <string.h>

typedef struct {
    Sheet *sheet;
    const char *folder;
    int image_column;
    const int *label_columns;
    int label_count;
    Entries *entries;
    int mask_column; // or -1
} Listing;

static const char *listed_name(Listing *listing, const char *cell) {
    char *name = pool_format(&listing->sheet->loader->pool, "%s", cell);
    for (char *slash = name; (slash = strchr(slash, '\\'));)
        *slash = '/';
    return name;
}

static const char *listed_path(Listing *listing, const char *name) {
    return *name == '/'
               ? name
               : pool_format(&listing->sheet->loader->pool, "%s/%s", listing->folder, name);
}

static bool add_row(Listing *listing) {
    Sheet *sheet = listing->sheet;
    Pool *pool = &sheet->loader->pool;
    char **cells = sheet->rows.cells;
    int count = listing->label_count;
    if (!*cells[listing->image_column])
        return sheet_reject(sheet, listing->image_column, "the image's name is missing");
    Entry entry = {.name = listed_name(listing, cells[listing->image_column]),
                   .line = sheet->rows.line};
    entry.path = listed_path(listing, entry.name);
    if (listing->mask_column >= 0 && !*cells[listing->mask_column])
        return sheet_reject(sheet, listing->mask_column, "the mask's name is missing");
    if (listing->mask_column >= 0)
        entry.mask = listed_path(listing, listed_name(listing, cells[listing->mask_column]));
    float *labels = count ? POOL_NEW(pool, float, count) : NULL;
    if (!read_label_cells(sheet, listing->label_columns, count, labels))
        return false;
    for (int i = 0; i < count; i++)
        if (isnan(labels[i]))
            return sheet_reject(sheet, listing->label_columns[i], "the label is missing");
    entry.labels = labels;
    *POOL_PUSH(pool, listing->entries->items, listing->entries->count) = entry;
    return true;
}

static bool find_columns(Listing *listing, bool needs_labels) {
    Sheet *sheet = listing->sheet;
    SampleRow row = sheet->sample[sheet->header && sheet->sample_count > 1];
    int width = min_int(row.count, sheet->width);
    for (int i = width - 1; i >= 0; i--)
        if (has_image_extension(row.cells[i]))
            listing->image_column = i;
    if (!needs_labels)
        return true;
    int count = 0;
    int *columns = label_columns(sheet, &count);
    if (!columns)
        return false;
    if (!count && sheet->width != 2)
        return reject_key(
            sheet->loader, "label",
            sheet->width > 2
                ? "needs 'label', the name or number of the column of %s that holds the labels"
                : "needs labels for the images in %s: add a column, or the key that ends in "
                  "_labels",
            sheet->path);
    if (!count)
        columns[count++] = !listing->image_column;
    if (columns[0] == listing->image_column && sheet->width == 2)
        listing->image_column = !columns[0];
    listing->label_columns = columns;
    if (count == 1 && columns[0] < width && has_image_extension(row.cells[columns[0]]))
        listing->mask_column = columns[0];
    else
        listing->label_count = count;
    listing->entries->label_count = listing->label_count;
    return true;
}

bool read_list(Sheet *sheet, bool needs_labels, Entries *entries) {
    Listing listing = {sheet, parent_folder(&sheet->pool, sheet->path), .entries = entries,
                       .mask_column = -1};
    if (!sheet_start(sheet) || !find_columns(&listing, needs_labels))
        return false;
    for (;;) {
        if (!sheet_next(sheet))
            return false;
        if (!sheet->rows.count)
            break;
        if (!add_row(&listing))
            return false;
    }
    return sheet_check_marks(sheet) &&
           (entries->count ||
            fail_input(sheet->loader->error, "%s: the list is empty", sheet->path));
}
