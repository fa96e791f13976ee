// JPEG, with the options pinned under which libjpeg-turbo's versions agree.
#include "data/readers/image.h"

#include <jpeglib.h>

#include <errno.h>
#include <jerror.h>
#include <setjmp.h>
#include <string.h>

enum { MOST_SCANS = 100 };

typedef struct {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    FILE *file;
    const char *path;
    Error *error;
} Reading;

static void stop(j_common_ptr jpeg) {
    Reading *reading = jpeg->client_data;
    char message[JMSG_LENGTH_MAX];
    if (jpeg->err->msg_code == JERR_OUT_OF_MEMORY)
        out_of_memory();
    if (ferror(reading->file))
        fail(reading->error, "%s: %s", reading->path, strerror(errno));
    jpeg->err->format_message(jpeg, message);
    fail_input(reading->error, "%s: damaged or unsupported JPEG: %s", reading->path,
               jpeg->err->msg_code == JWRN_JPEG_EOF ? "the file is truncated" : message);
    longjmp(reading->escape, 1);
}

// After a warning libjpeg makes up the pixels that it lacks.
static void stop_at_warning(j_common_ptr jpeg, int level) {
    if (level < 0 && jpeg->err->msg_code != JWRN_JFIF_MAJOR)
        stop(jpeg);
}

// Each scan of a progressive file takes a pass over the image, and may be a few bytes long.
static void count_scans(j_common_ptr jpeg) {
    Reading *reading = jpeg->client_data;
    if (reading->jpeg.input_scan_number <= MOST_SCANS)
        return;
    fail_input(reading->error, "%s: more than the limit of %d scans", reading->path, MOST_SCANS);
    longjmp(reading->escape, 1);
}

static bool read_pixels(Reading *reading, Image *image) {
    static const char exif[] = "Exif\0";
    j_decompress_ptr jpeg = &reading->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg->progress = &reading->progress;
    jpeg_stdio_src(jpeg, reading->file);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(jpeg, TRUE);
    for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker; marker = marker->next)
        if (!image->orientation && marker->data_length > sizeof exif &&
            memcmp(marker->data, exif, sizeof exif) == 0)
            image->orientation =
                exif_orientation(marker->data + sizeof exif, marker->data_length - sizeof exif);
    if (!image_allocate(image, jpeg->image_height, jpeg->image_width, jpeg->num_components,
                        VALUES_U8, reading->path, reading->error))
        return false;
    jpeg->dct_method = JDCT_ISLOW;
    jpeg->do_fancy_upsampling = TRUE;
    jpeg->do_block_smoothing = FALSE;
    jpeg_start_decompress(jpeg);
    size_t row_bytes = (size_t)jpeg->output_width * jpeg->output_components;
    while (jpeg->output_scanline < jpeg->output_height)
        jpeg_read_scanlines(
            jpeg, &(JSAMPROW){(JSAMPROW)image->pixels.bytes + jpeg->output_scanline * row_bytes},
            1);
    if (jpeg->out_color_space == JCS_CMYK)
        cmyk_to_rgb(image, jpeg->saw_Adobe_marker);
    jpeg_finish_decompress(jpeg);
    image->lossy = true;
    return true;
}

static bool catch_errors(Reading *reading, Image *image) {
    if (setjmp(reading->escape))
        return false;
    return read_pixels(reading, image);
}

bool jpeg_decode(FILE *file, const char *path, Image *image, Error *error) {
    Reading reading = {
        .progress.progress_monitor = count_scans, .file = file, .path = path, .error = error};
    reading.jpeg.err = jpeg_std_error(&reading.errors);
    reading.jpeg.client_data = &reading;
    reading.errors.error_exit = stop;
    reading.errors.emit_message = stop_at_warning;
    bool read = catch_errors(&reading, image);
    jpeg_destroy_decompress(&reading.jpeg);
    return read;
}
