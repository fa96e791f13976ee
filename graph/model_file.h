// The syntax of a model file. What its keys and layers mean is decided elsewhere.
#pragma once

#include "runtime/settings.h"

// [name =] op [inputs] [key=value ...]
typedef struct {
    Place place;
    const char *name; // may be null
    const char *op;
    const char **inputs;
    int input_count;
    Setting *options;
    int option_count;
} LayerLine;

typedef struct {
    Place place;
    const char *name;
    Setting *parameters; // a value is the parameter's default, or null
    int parameter_count;
    LayerLine *lines;
    int line_count;
} Block;

typedef struct {
    const char *path;
    Settings data, train;
    Block *blocks;
    int block_count;
    Block model;
    const char **layer_text; // the lines of the block and model sections, as written
    int layer_text_count;
} ModelFile;

bool model_file_read(Pool *pool, const char *path, ModelFile *file, Error *error);
bool model_file_parse(Pool *pool, const char *path, const char *text, ModelFile *file,
                      Error *error);

// Applies "section.key=value" from the command line. An empty value restores the default.
bool model_file_override(ModelFile *file, const char *assignment, Error *error);

// A file that runs the same from any folder: the overrides applied, and the paths absolute. Call it
// after the settings have been read.
char *model_file_rerun_text(Pool *pool, ModelFile *file);

// "key = value" lines that read back as the same settings.
char *settings_text(Pool *pool, const Setting *settings, int count);
