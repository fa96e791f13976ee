#include "ops/gather_kernels.h"

TILE_KERNEL(gather_samples, GatherSamplesArguments) {
    int lanes = tile.rows ? tile.lanes : 0;
    const float *sample = args->samples + args->indices[tile.sample] * args->sample_floats;
    vec_store(args->batch + tile.sample * args->sample_floats + tile.channel,
              vec_load(sample + tile.channel, lanes), lanes);
}
