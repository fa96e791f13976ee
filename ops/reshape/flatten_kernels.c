#include "ops/reshape/flatten_kernels.h"

TILE_KERNEL(flatten_forward, FlattenArguments) {
    Reader reader = open_reader(&args->image, tile.channel, tile.lanes);
    float *first = args->features +
                   ((size_t)tile.sample * args->channels + tile.channel) * args->pixels + tile.row;
    Vec guard = vec(0);
    for (int i = 0; i < tile.rows; i++) {
        Vec value = read_row(&reader, tile.offset + i);
        guard = vec_guard(guard, value);
        vec_store_strided(first + i, args->pixels, value, tile.lanes);
    }
    check_guard(args->fault, guard, tile.lanes);
}

TILE_KERNEL(flatten_backward, UnflattenArguments) {
    const float *first = args->features.data + (size_t)tile.sample * args->features.stride +
                         (size_t)tile.channel * args->pixels + tile.row;
    Writer writer = open_writer(&args->image, tile);
    for (int i = 0; i < tile.rows; i++)
        write_row(&args->image, &writer, tile, i,
                  vec_load_strided(first + i, args->pixels, tile.lanes));
    close_writer(&args->image, &writer, tile);
}
