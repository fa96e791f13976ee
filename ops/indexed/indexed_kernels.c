#include "ops/indexed/indexed_kernels.h"

// Negative for no row.
INLINE int read_index(const Indices *indices, size_t row, Fault fault) {
    float value = indices->values.data[row * indices->values.stride];
    if (value >= 0 && value < (float)indices->count && value == (float)(int)value)
        return (int)value;
    if (value != -1 || !indices->may_be_ignored)
        raise_word(fault.word, ~fault.position);
    return -1;
}

TILE_KERNEL(gather_rows, GatherArguments) {
    Reader reader = open_reader(&args->source, tile.channel, tile.lanes);
    Writer writer = open_writer(&args->sink, tile);
    size_t first = args->indices.per_sample ? (size_t)tile.sample * args->indices.count : 0;
    for (int i = 0; i < tile.rows; i++) {
        int index = read_index(&args->indices, tile.offset + i, args->sink.fault);
        write_row(&args->sink, &writer, tile, i,
                  index < 0 ? vec(0) : read_row(&reader, first + index));
    }
    close_writer(&args->sink, &writer, tile);
}

TILE_KERNEL(link_rows, ListArguments) {
    int *heads = args->heads + (size_t)tile.sample * args->indices.count;
    int first = tile.sample * args->run_rows;
    int count = tile.rows ? min_int(args->run_rows, args->rows - first) : 0;
    for (int row = first + count - 1; row >= first; row--) {
        int index = read_index(&args->indices, row, args->sink.fault);
        if (index >= 0) {
            // A launch that is timed alone finds its own heads again, and must not close a loop.
            args->next[row] = heads[index] > row + 1 ? heads[index] : 0;
            heads[index] = row + 1;
        }
    }
}

// A gather that adds rows in the order that they have in the batch, however it was cut into runs.
TILE_KERNEL(sum_lists, ListArguments) {
    Reader reader = open_reader(&args->source, tile.channel, tile.lanes);
    Writer writer = open_writer(&args->sink, tile);
    size_t end = args->indices.per_sample ? tile.sample + 1 : args->runs;
    for (int i = 0; i < tile.rows; i++) {
        Vec sum = vec(0);
        for (size_t run = tile.sample; run < end; run++)
            for (int link = args->heads[run * args->indices.count + tile.row + i]; link;
                 link = args->next[link - 1])
                sum = sum + read_row(&reader, link - 1);
        write_row(&args->sink, &writer, tile, i, sum);
    }
    close_writer(&args->sink, &writer, tile);
}
