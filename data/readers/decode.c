// Decoding a set of images and masks on the worker threads.
#include "data/readers/entries.h"
#include "data/readers/image.h"
#include "data/resize.h"
#include "runtime/threads.h"

#include <stdatomic.h>

typedef struct {
    const Entry *entry;
    uint64_t page, mask_page;
    int number; // of the page, or 0 if it is the only one
    Losses losses;
    bool turned_alone; // EXIF turned the image and not its mask
} Job;

typedef struct {
    Image image;
    Scratch resized;
    Error error;
    int failed_job;
} Decoder;

typedef struct {
    Loader *loader;
    Job *jobs;
    int count;
    Stack *inputs, *masks; // by job
    Decoder *decoders;
    atomic_int done, first_failure;
    Progress progress;
} Decoding;

static bool list_pages(Decoding *decoding, Pool *pool, const Entry *entry) {
    Error *error = decoding->loader->error;
    int count = 0;
    int mask_count = 0;
    const uint64_t *pages = tiff_pages(pool, entry->path, &count, error);
    const uint64_t *mask_pages =
        pages && entry->mask ? tiff_pages(pool, entry->mask, &mask_count, error) : pages;
    if (!mask_pages)
        return false;
    if (entry->mask && count != mask_count)
        return fail_input(error, "%s has %d pages, but its mask %s has %d", entry->path, count,
                          entry->mask, mask_count);
    for (int i = 0; i < count; i++)
        *POOL_PUSH(pool, decoding->jobs, decoding->count) =
            (Job){entry, pages[i], mask_pages[i], .number = count > 1 ? i + 1 : 0};
    return true;
}

static bool keep(Loader *loader, Decoder *decoder, const Job *job, const char *path, bool smoothly,
                 Stack *stack) {
    Raster raster = image_raster(&decoder->image);
    Shape original = raster.format.shape;
    Shape shape;
    if (!resized_shape(loader, original, path, &shape, &decoder->error))
        return false;
    raster = (smoothly ? resize_smoothly : resize_to_nearest)(raster, shape, &decoder->resized);
    *stack = (Stack){.format = raster.format,
                     .count = 1,
                     .file = path,
                     .unit = job->number ? "page" : NULL,
                     .number = max_int(1, job->number),
                     .grey = smoothly && original.channels == 1,
                     .original = original};
    return store_put(loader->store, raster.values, format_bytes(raster.format), &stack->offset,
                     &decoder->error);
}

static bool decode_mask(Loader *loader, Decoder *decoder, Job *job, Shape wanted, Stack *stack) {
    const DataConfig *config = &loader->config;
    Image *image = &decoder->image;
    const char *path = job->entry->mask;
    int orientation = max_int(1, image->orientation);
    if (!image_read(path, job->mask_page, image, &decoder->error))
        return false;
    Shape shape = image->format.shape;
    job->turned_alone = orientation != max_int(1, image->orientation);
    if (!shape_same_pixels(shape, wanted))
        return fail_input(&decoder->error, "%s: the mask is %dx%d, but its image %s is %dx%d%s",
                          path, shape.height, shape.width, job->entry->path, wanted.height,
                          wanted.width,
                          job->turned_alone ? " once its EXIF orientation is applied" : "");
    bool real = loader->options.real_labels && !config->mask_threshold;
    if (real)
        image_to_input(image, 0, false);
    return (real ||
            image_to_mask(image, config->classes, config->mask_threshold, path, &decoder->error)) &&
           keep(loader, decoder, job, path, real, stack);
}

static bool decode_job(Decoding *decoding, Decoder *decoder, int index) {
    Loader *loader = decoding->loader;
    Job *job = &decoding->jobs[index];
    Stack *input = &decoding->inputs[index];
    if (!image_read(job->entry->path, job->page, &decoder->image, &decoder->error))
        return false;
    int asked = loader->config.channels;
    bool keep_alpha = asked == 2 || asked == 4;
    if (keep_alpha && shape_pixels(decoder->image.format.shape) > MOST_VALUES / asked)
        return fail_input(&decoder->error,
                          "%s: with %d channels, it is past the limit of %d values",
                          job->entry->path, asked, MOST_VALUES);
    job->losses = image_to_input(&decoder->image, loader->channels, keep_alpha);
    return keep(loader, decoder, job, job->entry->path, true, input) &&
           (!job->entry->mask ||
            decode_mask(loader, decoder, job, input->original, &decoding->masks[index]));
}

// Jobs before a failed one still run, so that the error reported is the first in the files' order.
static void decode_task(void *context, int index, int thread) {
    Decoding *decoding = context;
    Decoder *decoder = &decoding->decoders[thread];
    int failure = decoding->first_failure;
    if (index > failure)
        return;
    ErrorKind earlier = decoder->error.kind;
    decoder->error.kind = ERROR_NONE;
    if (decode_job(decoding, decoder, index)) {
        decoder->error.kind = earlier;
    } else {
        decoder->failed_job = index;
        while (index < failure &&
               !atomic_compare_exchange_weak(&decoding->first_failure, &failure, index)) {
        }
    }
    int done = ++decoding->done;
    if (thread == 0)
        progress_show(&decoding->progress, done, decoding->count);
}

static bool run_jobs(Decoding *decoding, Pool *pool, const char *name) {
    Loader *loader = decoding->loader;
    decoding->inputs = POOL_NEW(pool, Stack, decoding->count);
    decoding->masks = POOL_NEW(pool, Stack, decoding->count);
    decoding->decoders = POOL_NEW(pool, Decoder, threads_in_use());
    decoding->first_failure = decoding->count;
    decoding->progress = progress_begin(loader, name);
    run_tasks(decoding->count, decode_task, decoding);
    progress_end(&decoding->progress);
    for (Decoder *decoder = decoding->decoders; decoder < decoding->decoders + threads_in_use();
         decoder++) {
        image_release(&decoder->image);
        scratch_release(&decoder->resized);
        if (!decoder->error.kind || decoder->failed_job != decoding->first_failure)
            continue;
        error_set(loader->error, decoder->error.kind, (Place){0}, "%s", decoder->error.message);
        if (decoding->jobs[decoder->failed_job].number)
            error_append(loader->error, " (page %d)", decoding->jobs[decoder->failed_job].number);
    }
    return decoding->first_failure == decoding->count;
}

static void note_changes(const Decoding *decoding, Pool *pool) {
    static const char *const changes[] = {"Transparency is left out (channels=4 keeps it)",
                                          "Colour is turned to grey",
                                          "Turned by their EXIF orientation, unlike their masks"};
    const char **paths = POOL_NEW(pool, const char *, decoding->count);
    for (int change = 0; change < COUNT_OF(changes); change++) {
        int count = 0;
        for (const Job *job = decoding->jobs; job < decoding->jobs + decoding->count; job++)
            if ((bool[]){job->losses.transparency, job->losses.colour, job->turned_alone}[change] &&
                job->number <= 1)
                paths[count++] = job->entry->path;
        note_files(decoding->loader, changes[change], paths, count);
    }
}

bool decode_entries(Loader *loader, const char *name, Entries entries, Samples *samples) {
    Pool pool = {0};
    Decoding decoding = {.loader = loader};
    bool read = true;
    for (int i = 0; read && i < entries.count; i++)
        read = list_pages(&decoding, &pool, &entries.items[i]);
    read = read && run_jobs(&decoding, &pool, name);
    for (int i = 0; read && i < decoding.count; i++) {
        const Entry *entry = decoding.jobs[i].entry;
        column_add(&loader->pool, &samples->inputs, decoding.inputs[i]);
        Stack label = {.format = {{0, 1, 1, entries.label_count}, VALUES_F32, false},
                       .count = 1,
                       .file = entry->path};
        if (entry->mask)
            column_add(&loader->pool, &samples->labels, decoding.masks[i]);
        else if (entry->labels)
            read = loader_add(loader, &samples->labels, label, entry->labels);
    }
    if (read)
        note_changes(&decoding, &pool);
    pool_release(&pool);
    return read;
}
