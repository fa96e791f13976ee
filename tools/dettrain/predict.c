// dettrain predict
#include "runtime/text.h"
#include "tools/dettrain/commands.h"
#include "tools/dettrain/masks.h"
#include "tools/dettrain/outputs.h"
#include "tools/dettrain/run/folder.h"

#include <strings.h>
#include <sys/stat.h>

typedef struct {
    Experiment *experiment;
    MetricShape meaning;
    FILE *stream;
    float *scores;
    Shape first_output;
} Output;

static void write_npy_header(FILE *stream, int count, Shape shape) {
    enum { PREFIX_BYTES = 10, HEADER_BYTES = 128 };
    char header[HEADER_BYTES];
    ShapeText extents = shape_text(shape);
    for (char *x = NULL; (x = strchr(extents.text, 'x'));)
        *x = ',';
    snprintf(header, sizeof header, "{'descr': '<f4', 'fortran_order': False, 'shape': (%d,%s)}",
             count, extents.text);
    fprintf(stream, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, HEADER_BYTES - PREFIX_BYTES, 0,
            HEADER_BYTES - PREFIX_BYTES - 1, header);
}

static bool write_raw(void *context, const Predictions *batch, Error *error) {
    Output *output = context;
    Experiment *experiment = output->experiment;
    if (batch->first == 0) {
        output->first_output = batch->output;
        write_npy_header(output->stream, experiment->info->counts[SPLIT_TEST], batch->output);
    }
    if (!shape_equal(batch->output, output->first_output))
        return fail_input(error, "%s gives %s, but the first input %s; one array holds one shape",
                          sample_name(&experiment->pool, experiment, SPLIT_TEST, batch->first),
                          shape_text(batch->output).text, shape_text(output->first_output).text);
    fwrite(batch->outputs, sizeof(float), batch->count * shape_size(batch->output), output->stream);
    return true;
}

// A spreadsheet would run a cell that starts as a formula does, unless an apostrophe comes first.
static void write_text_cell(FILE *stream, const char *prefix, const char *text) {
    const char *start = text + strspn(text, " \t\r\n");
    bool formula = !*prefix && *start && strchr("=+-@", *start) && !parse_float(text, &(float){0});
    const char *quote = strpbrk(text, ",;\"\t\r\n") ? "\"" : "";
    fprintf(stream, "%s%s%s", quote, formula ? "'" : "", prefix);
    for (const char *at = text; *at; at++) {
        if (*at == '"')
            fputc('"', stream);
        fputc(*at, stream);
    }
    fputs(quote, stream);
}

static void write_csv_header(const Output *output, Shape shape) {
    MetricShape meaning = output->meaning;
    fprintf(output->stream, "file,sample%s%s", shape.axes ? ",position" : "",
            class_count(meaning) ? ",class" : "");
    for (int i = 0; i < score_count(meaning); i++) {
        fputc(',', output->stream);
        if (class_count(meaning))
            write_text_cell(output->stream, "score_", class_name(meaning, i));
        else
            fprintf(output->stream, "%s_%d", meaning.independent ? "score" : "output", i);
    }
    fputc('\n', output->stream);
}

static bool write_csv(void *context, const Predictions *batch, Error *error) {
    (void)error;
    const Output *output = context;
    MetricShape meaning = output->meaning;
    FILE *stream = output->stream;
    int positions = shape_pixels(batch->output);
    if (batch->first == 0)
        write_csv_header(output, batch->output);
    for (int row = 0; row < batch->count * positions; row++) {
        const float *outputs = batch->outputs + (size_t)row * batch->output.channels;
        SampleOrigin origin = dataset_sample_origin(output->experiment->data, SPLIT_TEST,
                                                    batch->first + row / positions);
        write_text_cell(stream, "", origin.file);
        fprintf(stream, ",%d", origin.unit ? origin.number : 1);
        if (batch->output.axes)
            fprintf(stream, ",%d", row % positions);
        if (class_count(meaning)) {
            fputc(',', stream);
            write_text_cell(stream, "", class_name(meaning, predicted_class(meaning, outputs)));
        }
        scores_of(meaning, outputs, output->scores);
        for (int i = 0; i < score_count(meaning); i++)
            fprintf(stream, ",%.9g", (double)output->scores[i]);
        fputc('\n', stream);
    }
    return true;
}

static bool same_file(const char *path, const struct stat *other) {
    struct stat status;
    return stat(path, &status) == 0 && status.st_dev == other->st_dev &&
           status.st_ino == other->st_ino;
}

static bool prepare_target(Experiment *experiment, const Arguments *arguments, const char *path,
                           Error *error) {
    struct stat target;
    if (stat(path, &target) != 0)
        return make_folders(parent_folder(&experiment->pool, path), error);
    bool read = false;
    for (int i = 0; i < arguments->file_count; i++)
        read |= same_file(arguments->files[i], &target);
    for (int i = 0; i < experiment->info->counts[SPLIT_TEST]; i++) {
        SampleOrigin origin = dataset_sample_origin(experiment->data, SPLIT_TEST, i);
        read |= (!origin.unit || origin.number == 1) && same_file(origin.file, &target);
    }
    if (!S_ISREG(target.st_mode))
        return fail_input(error, "--out %s: not a regular file", path);
    return !read || fail_input(error, "--out %s would replace an input", path);
}

static bool write_one_file(Experiment *experiment, const char *path, Error *error) {
    AtomicFile file;
    if (!atomic_file_open(&file, path, error))
        return false;
    Output output = {experiment, output_meaning(experiment), file.stream, NULL, {0}};
    output.scores = POOL_NEW(&experiment->pool, float, score_count(output.meaning));
    Visitor visitor = {has_extension(path, ".npy") ? write_raw : write_csv, &output};
    if (infer_split(experiment, SPLIT_TEST, visitor, NULL, error))
        return atomic_file_commit(&file, error);
    atomic_file_abandon(&file);
    return false;
}

static bool predict(Experiment *experiment, const Arguments *arguments, Error *error) {
    const char *out = arguments->out;
    bool images = experiment->graph->output->shape.axes == 2;
    bool raw = has_extension(out, ".npy");
    bool png = has_extension(out, ".png");
    bool csv = has_extension(out, ".csv");
    if (!raw && images && !class_count(output_meaning(experiment)))
        return fail_input(error, "this model gives numbers for each pixel; use --out FILE.npy");
    if (images ? csv : png)
        return fail_input(error, "this model gives %s; use --out %s or FILE.npy",
                          images ? "masks" : "no masks", images ? "FOLDER" : "FILE.csv");
    if (!images && !raw && !csv)
        out = path_in(&experiment->pool, out, "predictions.csv");
    if ((!images || raw || png) && !prepare_target(experiment, arguments, out, error))
        return false;
    experiment_note_device(experiment);
    Masks masks;
    if (images && !raw
            ? !masks_prepare(&masks, experiment, out, png, error) ||
                  !infer_split(experiment, SPLIT_TEST, (Visitor){masks_write, &masks}, NULL, error)
            : !write_one_file(experiment, out, error))
        return false;
    int count = experiment->info->counts[SPLIT_TEST];
    printf("%d prediction%s in %s\n", count, count == 1 ? "" : "s", out);
    return true;
}

bool command_predict(const Arguments *arguments, Error *error) {
    if (!arguments->out)
        return fail_input(error, "predict needs --out: a folder, FILE.png, FILE.csv or FILE.npy");
    Experiment experiment = {0};
    bool done = experiment_for_evaluation(&experiment, arguments, error) &&
                predict(&experiment, arguments, error);
    experiment_close(&experiment);
    return done;
}
