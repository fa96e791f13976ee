#include "ops/product/shared_gradient_kernels.h"

INLINE void total_rows(const TotalArguments *args, Tile tile, int lanes) {
    const Finish *finish = &args->finish;
    Vec column_unit = finish_unit(finish, vec_load(finish->column_ranges + tile.channel, lanes));
    for (int i = tile.row; i < tile.row + tile.rows; i++) {
        int row = args->first_row + i;
        size_t index = (size_t)row * args->outputs + tile.channel;
        int64_t sums[LANES];
        for (int lane = 0; lane < LANES; lane++)
            sums[lane] = lane < lanes ? finish->exact_sums[index + lane] : 0;
        for (size_t sender = 0; sender < (size_t)args->senders; sender++) {
            const int64_t *part =
                args->received + (sender * args->rows + i) * args->outputs + tile.channel;
            for (int lane = 0; lane < LANES; lane++)
                sums[lane] += lane < lanes ? part[lane] : 0;
        }
        int input =
            row + (tile.group - quotient(row, args->group_inputs)) * args->group_inputs.value;
        Vec row_unit = finish_unit(finish, vec(lanes ? finish->row_ranges[input] : 0));
        vec_store(finish->result + index,
                  finish_sum(sums_to_vec(sums), column_unit, row_unit, vec(0)), lanes);
    }
}

TILE_KERNEL(total_exact_sums, TotalArguments) {
    if (SPECIALIZES_LOOPS && tile.lanes == LANES)
        total_rows(args, tile, LANES);
    else
        total_rows(args, tile, tile.lanes);
}
