#include "runtime/shape.h"

#include <stdio.h>

ShapeText shape_text(Shape shape) {
    ShapeText out;
    if (shape.axes == 2)
        snprintf(out.text, sizeof out.text, "%dx%dx%d", shape.height, shape.width, shape.channels);
    else if (shape.axes == 1)
        snprintf(out.text, sizeof out.text, "%dx%d", shape.width, shape.channels);
    else
        snprintf(out.text, sizeof out.text, "%d", shape.channels);
    return out;
}
