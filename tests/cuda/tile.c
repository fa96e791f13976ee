// Tile kernels give the CPU's bits under every way of spreading a grid over threads.
#include "tests/cuda/samples.h"

static const Grid edge_grids[] = {
    {1, 1, 1, 128, 1},      {3, 1, 4099, 128, 4099}, {1, 65536, 1, 128, 1}, {1, 20001, 2, 128, 2},
    {2, 128, 64, 128, 64},  {2, 129, 33, 128, 11},   {700, 1, 3, 128, 1},   {5, 300, 16, 1, 16},
    {9, 1000, 12, 128, 12}, {40, 49, 40, 128, 40},
};

static Grid draw_grid(TestRandom *random, int longest_slot_shift) {
    Grid grid = {.samples = draw_int(random, 1, 4)};
    grid.rows = draw_int(random, 1, 1 << draw_int(random, 1, longest_slot_shift + 2));
    grid.group_channels = draw_int(random, 1, 1 << draw_int(random, 0, 6));
    grid.channels = grid.group_channels * draw_int(random, 1, 2);
    grid.slot_rows =
        1 << longest_slot_shift >> (draw_int(random, 0, 2) ? 0 : draw_int(random, 1, 7));
    return grid;
}

static void compare(const Kernel *kernel, Grid grid, int seed) {
    Error error = {0};
    ck_assert_msg(sample_matches_cpu(kernel, grid, seed, &error),
                  "%s on %d x %d x %d, slots of %d, groups of %d %s", kernel->name, grid.samples,
                  grid.rows, grid.channels, grid.slot_rows, grid.group_channels, error.message);
}

static void compare_on_grids(const Kernel *kernel, int drawn) {
    TestRandom random = {1};
    for (int i = 0; i < COUNT_OF(edge_grids); i++)
        compare(kernel, edge_grids[i], i);
    for (int i = 0; i < drawn; i++)
        compare(kernel, draw_grid(&random, 7), i);
}

TEST(every_lane_operation_matches) { compare_on_grids(&sample_elements, 10); }
TEST(sums_follow_the_pairwise_tree) { compare_on_grids(&sample_sums, 60); }
TEST(extremes_and_atomics_match) { compare_on_grids(&sample_extremes, 40); }

TEST(the_device_may_pick_the_slots) {
    TestRandom random = {3};
    for (int i = 0; i < 10; i++) {
        Grid grid = draw_grid(&random, 7);
        grid.slot_rows = ANY_SLOT_ROWS;
        compare(&sample_elements, grid, i);
    }
}

TEST(slots_may_be_long) {
    TestRandom random = {2};
    compare(&sample_extremes, (Grid){1, 70000, 2, 1 << 30, 2}, 0);
    for (int i = 0; i < 10; i++)
        compare(&sample_extremes, draw_grid(&random, 10), i);
}
