// Pieces of a page.
#pragma once

#include "runtime/memory.h"
#include "tools/dettrain/picture.h"

#include <stdio.h>

// As fprintf, with %s, %d, %x (six digits) and %f (four decimals, or "undefined") only. Whatever
// %s brings in is escaped, so users' text stays text.
PRINTF_LIKE(2) void html(FILE *page, const char *format, ...);

void html_picture(FILE *page, Picture picture, const char *description);

typedef struct {
    double x, y; // a NaN y is left out
} Point;

typedef struct {
    const char *name;
    uint32_t colour;
    Point *points;
    int count;
} Series;

void html_legend_entry(FILE *page, const char *name, uint32_t colour);

// A figure with an SVG line chart. Both axes cover the points, and x starts at 0.
void html_chart(FILE *page, const char *title, const char *x_label, const Series *series,
                int count);
