#include "ops/dropout/dropout_kernels.h"

#include "ops/dropout/philox.h"

// The four words of a draw serve four consecutive pixels of one channel.
TILE_KERNEL(apply_dropout, DropoutArguments) {
    Reader reader = open_reader(&args->source, tile.channel, tile.lanes);
    Writer writer = open_writer(&args->sink, tile);
    for (int first = tile.row / 4 * 4; first < tile.row + tile.rows; first += 4) {
        uint32_t four = (args->first_sample + tile.sample) * divide_up(args->pixels, 4) + first / 4;
        VecInt index = ints(four * args->channels + tile.channel) + ints_lane_index();
        RandomLanes bits = random_lanes(args->key, args->step->step, index);
        UNROLLED
        for (int j = 0; j < 4; j++) {
            int i = first + j - tile.row;
            if (i < 0 || i >= tile.rows)
                continue;
            Vec uniform = ints_to_vec(bits.word[j] >> 8) * vec(0x1p-24F);
            Vec factor =
                vec_select(vec_greater(vec(args->rate), uniform), vec(0), vec(args->scale));
            write_row(&args->sink, &writer, tile, i, read_row(&reader, tile.offset + i) * factor);
        }
    }
    close_writer(&args->sink, &writer, tile);
}
