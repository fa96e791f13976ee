#include "tools/dettrain/masks.h"

#include "runtime/positions.h"
#include "runtime/text.h"
#include "runtime/threads.h"
#include "tools/dettrain/outputs.h"
#include "tools/dettrain/picture.h"
#include "tools/dettrain/run/folder.h"

#include <stdlib.h>

enum { LONGEST_SIDE = 1000000 }; // libpng's limit

// A class's name is a grey level, or a colour such as "128,0,0".
static bool find_codes(Masks *masks, Error *error) {
    Pool *pool = &masks->experiment->pool;
    int classes = class_count(masks->meaning);
    int64_t(*levels)[3] = pool_allocate(pool, classes, sizeof *levels);
    bool coloured = false;
    bool wide = false;
    for (int i = 0; i < classes; i++) {
        int count = 0;
        const char **words = split_words(pool, class_name(masks->meaning, i), ",", &count);
        coloured |= count == 3;
        for (int j = 0; j < 3; j++) {
            if ((count != 1 && count != 3) || !parse_integer(words[j % count], &levels[i][j]) ||
                levels[i][j] < 0 || levels[i][j] > (coloured ? UINT8_MAX : UINT16_MAX))
                return fail_input(error, "a PNG file cannot hold the label %s; use --out FILE.npy",
                                  class_name(masks->meaning, i));
            wide |= levels[i][j] > UINT8_MAX;
        }
    }
    masks->channels = coloured ? 3 : 1;
    masks->pixel_bytes = coloured ? 3 : 1 + wide;
    masks->codes = pool_allocate(pool, classes, masks->pixel_bytes);
    for (int i = 0; i < classes; i++)
        for (int j = 0; j < masks->pixel_bytes; j++)
            masks->codes[i * masks->pixel_bytes + j] =
                coloured ? levels[i][j] : levels[i][0] >> 8 * j;
    return true;
}

// a.tif gives a.png, and its third page a-3.png.
static const char *mask_name(Pool *pool, SampleOrigin origin) {
    const char *slash = strrchr(origin.file, '/');
    const char *name = slash ? slash + 1 : origin.file;
    const char *dot = strrchr(name, '.');
    return pool_format(pool, "%.*s%s.png",
                       (int)(dot && dot > name ? (size_t)(dot - name) : strlen(name)), name,
                       origin.unit ? pool_format(pool, "-%d", origin.number) : "");
}

static bool name_masks(Masks *masks, const char *folder, Error *error) {
    Experiment *experiment = masks->experiment;
    Pool *pool = &experiment->pool;
    json_t *taken = json_object();
    for (int i = 0; i < experiment->info->counts[SPLIT_TEST] && !error->kind; i++) {
        const char *name = mask_name(pool, dataset_sample_origin(experiment->data, SPLIT_TEST, i));
        const json_t *earlier = json_object_get(taken, name);
        masks->paths[i] = path_in(pool, folder, name);
        if (earlier)
            fail_input(error, "%s and %s would both give %s; predict them into two folders",
                       sample_name(pool, experiment, SPLIT_TEST, (int)json_integer_value(earlier)),
                       sample_name(pool, experiment, SPLIT_TEST, i), masks->paths[i]);
        if (exists_in(folder, name))
            fail_input(error, "%s exists already; choose another --out", masks->paths[i]);
        json_object_set_new_nocheck(taken, name, json_integer(i));
    }
    json_decref(taken);
    return !error->kind && make_folders(folder, error);
}

bool masks_prepare(Masks *masks, Experiment *experiment, const char *out, bool single,
                   Error *error) {
    int count = experiment->info->counts[SPLIT_TEST];
    *masks = (Masks){.experiment = experiment,
                     .meaning = output_meaning(experiment),
                     .paths = POOL_NEW(&experiment->pool, const char *, count),
                     .replaces = single};
    masks->paths[0] = out;
    if (single && count > 1)
        return fail_input(error, "there are %d images, so --out must be a folder", count);
    for (int i = 0; i < count; i++) {
        Shape shape = dataset_sample_origin(experiment->data, SPLIT_TEST, i).original;
        if (max_int(shape.height, shape.width) > LONGEST_SIDE)
            return fail_input(error, "%s is too large for a PNG file; use --out FILE.npy",
                              sample_name(&experiment->pool, experiment, SPLIT_TEST, i));
    }
    return find_codes(masks, error) && (single || name_masks(masks, out, error));
}

// Of an input that data.size resized, each pixel takes the prediction nearest to its centre.
static Picture draw_mask(const Masks *masks, const float *outputs, Shape from, Shape to) {
    size_t bytes = masks->pixel_bytes;
    unsigned char *pixels = reallocate(NULL, shape_pixels(to), bytes);
    unsigned char *next = pixels;
    for (int y = 0; y < to.height; y++) {
        size_t row = nearest_position(y, from.height, to.height) * from.width;
        for (int x = 0; x < to.width; x++) {
            size_t column = nearest_position(x, from.width, to.width);
            int which = predicted_class(masks->meaning, outputs + (row + column) * from.channels);
            for (size_t i = 0; i < bytes; i++)
                *next++ = masks->codes[which * bytes + i];
        }
    }
    return (Picture){to.height, to.width, masks->channels, bytes == 2, pixels};
}

typedef struct {
    const Masks *masks;
    const Predictions *batch;
    Error *errors; // by thread
} Writing;

static void write_mask(void *context, int index, int thread) {
    const Writing *job = context;
    const Predictions *batch = job->batch;
    int sample = batch->first + index;
    Picture picture =
        draw_mask(job->masks, batch->outputs + index * shape_size(batch->output), batch->output,
                  dataset_sample_origin(job->masks->experiment->data, SPLIT_TEST, sample).original);
    size_t size = 0;
    void *png = encode_png(picture, &size);
    AtomicFile file;
    if (atomic_file_open(&file, job->masks->paths[sample], &job->errors[thread])) {
        // Flushing each of thousands of new masks to disk would take longer than predicting them.
        file.unsynced = !job->masks->replaces;
        fwrite(png, 1, size, file.stream);
        atomic_file_commit(&file, &job->errors[thread]);
    }
    free(png);
    free(picture.pixels);
}

bool masks_write(void *masks, const Predictions *batch, Error *error) {
    Writing job = {masks, batch, allocate(threads_in_use(), sizeof(Error))};
    run_tasks(batch->count, write_mask, &job);
    for (int i = 0; i < threads_in_use(); i++)
        if (job.errors[i].kind)
            fail(error, "%s", job.errors[i].message);
    free(job.errors);
    return !error->kind;
}
