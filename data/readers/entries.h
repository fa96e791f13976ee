// Sets of image files with their labels: from folders, class folders and list files.
#pragma once

#include "data/readers/sheet.h"

typedef struct {
    const char *path;
    const char *name;    // within its folder, for pairing
    const char *mask;    // a path, or null
    const float *labels; // `label_count` values, or null
    int line;            // in a list
} Entry;

typedef struct {
    Entry *items;
    int count, label_count;
} Entries;

// The images in a folder and below it, in natural order; or else the one file that `path` is.
bool list_images(Loader *loader, const char *path, Entries *entries);

// Labels each image with the name of the first folder that it is in.
bool label_by_folders(Loader *loader, const char *path, Entries *entries);

// Rows of an image's path and its class, numbers or mask. Paths start at the list's folder.
bool read_list(Sheet *sheet, bool needs_labels, Entries *entries);

// Gives each image the label of the same name: a mask, or a row of a list.
bool pair_by_name(Loader *loader, Entries *images, Entries labels, const char *labels_path);

// Takes the masks out of a folder that holds them beside the images.
Entries extract_masks(Loader *loader, Entries *images);

// Decodes every page of every entry, and its mask, on the worker threads.
bool decode_entries(Loader *loader, const char *name, Entries entries, Samples *samples);

// Names the first few of some files in a note.
void note_files(Loader *loader, const char *what, const char *const *paths, int count);
