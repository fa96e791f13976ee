#include "tools/dettrain/report/html.h"

#include <math.h>
#include <openssl/evp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 400, HEIGHT = 250, LEFT = 48, RIGHT = 384, TOP = 8, BOTTOM = 212 };
enum { MOST_MARKED_POINTS = 24 };

static void write_escaped(FILE *page, const char *text) {
    for (; *text; text++)
        if (strchr("&<>\"'", *text))
            fprintf(page, "&#%d;", *text);
        else
            fputc(*text, page);
}

void html(FILE *page, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    for (const char *at = format; *at; at++) {
        char conversion = *at == '%' ? *++at : '\0';
        double number = conversion == 'f' ? va_arg(arguments, double) : 0;
        if (conversion == 's')
            write_escaped(page, va_arg(arguments, const char *));
        else if (conversion == 'd')
            fprintf(page, "%d", va_arg(arguments, int));
        else if (conversion == 'x')
            fprintf(page, "%06x", va_arg(arguments, unsigned));
        else if (isnan(number))
            fputs("undefined", page);
        else if (conversion == 'f')
            fprintf(page, "%.4f", number);
        else
            fputc(*at, page);
    }
    va_end(arguments);
}

void html_picture(FILE *page, Picture picture, const char *description) {
    size_t size = 0;
    unsigned char *png = encode_png(picture, &size);
    unsigned char *base64 = allocate(size / 3 + 2, 4);
    EVP_EncodeBlock(base64, png, (int)size);
    html(page, "<img alt=\"%s\"%s src=\"data:image/png;base64,%s\">", description,
         picture.height == 1 ? " class=strip" : "", (const char *)base64);
    free(base64);
    free(png);
}

void html_legend_entry(FILE *page, const char *name, uint32_t colour) {
    html(page, "<span><i style=\"background:#%x\"></i>%s</span> ", colour, name);
}

typedef struct {
    double low, high, tick;
} Axis;

// Ticks are 1, 2 or 5 times a power of ten.
static Axis axis_over(double low, double high, bool widened) {
    if (!(high - low > 1e-4 * fabs(high))) {
        double margin = high == 0 ? 1 : 0.1 * fabs(high);
        low -= widened ? margin : 0;
        high += margin;
    }
    double rough = (high - low) / 6;
    double unit = pow(10, floor(log10(rough)));
    double tick = unit * (rough > 5 * unit ? 10 : rough > 2 * unit ? 5 : rough > unit ? 2 : 1);
    return widened ? (Axis){floor(low / tick) * tick, ceil(high / tick) * tick, tick}
                   : (Axis){low, high, tick};
}

static double place_on(Axis axis, double value, double start, double end) {
    return start + (value - axis.low) / (axis.high - axis.low) * (end - start);
}

static int tick_count(Axis axis) { return (int)((axis.high - axis.low) / axis.tick + 1.001); }

static void draw_axes(FILE *page, Axis x, Axis y) {
    for (int i = 0; i < tick_count(y); i++) {
        double value = (rint(y.low / y.tick) + i) * y.tick;
        double at = place_on(y, value, BOTTOM, TOP);
        fprintf(page, "<path class=grid d=\"M%d %.1fH%d\"/><text class=y x=%d y=%.1f>%.5g</text>",
                LEFT, at, RIGHT, LEFT - 6, at + 4, value);
    }
    for (int i = 0; i < tick_count(x); i++)
        fprintf(page, "<text x=%.1f y=%d>%.9g</text>", place_on(x, i * x.tick, LEFT, RIGHT),
                BOTTOM + 16, i * x.tick);
}

static void draw_series(FILE *page, const Series *series, Axis x, Axis y) {
    // The second pass draws the same points as dots.
    for (int dots = 0; dots <= (series->count <= MOST_MARKED_POINTS); dots++) {
        fprintf(page, "<path class=%s stroke=\"#%06x\" d=\"", dots ? "dots" : "line",
                series->colour);
        for (int i = 0, drawn = 0; i < series->count; i++)
            if (isfinite(series->points[i].y))
                fprintf(page, "%c%.1f %.1f%s", dots || !drawn++ ? 'M' : 'L',
                        place_on(x, series->points[i].x, LEFT, RIGHT),
                        place_on(y, series->points[i].y, BOTTOM, TOP), dots ? "h0" : "");
        fputs("\"/>", page);
    }
}

void html_chart(FILE *page, const char *title, const char *x_label, const Series *series,
                int count) {
    double last = 1;
    double low = INFINITY;
    double high = -INFINITY;
    for (const Series *line = series; line < series + count; line++)
        for (const Point *point = line->points; point < line->points + line->count; point++)
            if (isfinite(point->y)) {
                last = fmax(last, point->x);
                low = fmin(low, point->y);
                high = fmax(high, point->y);
            }
    if (low > high)
        return;
    Axis x = axis_over(0, last, false);
    Axis y = axis_over(low, high, true);
    html(page, "<figure><h3>%s</h3><svg role=img aria-label=\"%s\" viewBox=\"0 0 %d %d\">", title,
         title, WIDTH, HEIGHT);
    draw_axes(page, x, y);
    for (int i = 0; i < count; i++)
        draw_series(page, &series[i], x, y);
    html(page, "<text x=%d y=%d>%s</text></svg><p class=legend>", (LEFT + RIGHT) / 2, HEIGHT - 4,
         x_label);
    for (int i = 0; i < count; i++)
        if (series[i].count)
            html_legend_entry(page, series[i].name, series[i].colour);
    html(page, "</p></figure>\n");
}
