#include "tests/cuda/samples.h"

#include <math.h>

static void *run_sample(Device *device, const Kernel *kernel, Grid grid, const float *inputs,
                        size_t *bytes, Error *error) {
    size_t elements = (size_t)grid.samples * grid.rows * grid.channels;
    size_t cells = (size_t)grid.samples * grid_slots_per_sample(grid) * grid.channels;
    *bytes = ((ELEMENT_RESULTS + 1) * elements + 3 * cells + grid.channels + grid.samples + 1) *
             sizeof(float);
    SampleArguments args = {.channels = grid.channels, .elements = elements};
    args.a = put_on(device, inputs, 2 * elements * sizeof(float));
    args.b = args.a + elements;
    args.results = put_on(device, NULL, *bytes);
    args.narrow = (int16_t *)(args.results + ELEMENT_RESULTS * elements);
    args.sums = args.results + (ELEMENT_RESULTS + 1) * elements;
    args.largest = args.sums + cells;
    args.smallest = args.largest + cells;
    args.channel_peaks = args.smallest + cells;
    args.sample_peaks = args.channel_peaks + grid.channels;
    args.checksum = (uint32_t *)(args.sample_peaks + grid.samples);
    Launch launch = {kernel, &args, grid, .wait_event = -1, .record_event = -1};
    bool ran = run_step(device, (Recording){.launches = &launch, .launch_count = 1}, error);
    void *outputs = ran ? take_from(device, args.results, *bytes) : NULL;
    device->release(device, args.results, *bytes);
    device->release(device, (void *)args.a, 2 * elements * sizeof(float));
    device->close(device);
    return outputs;
}

bool sample_matches_cpu(const Kernel *kernel, Grid grid, uint64_t seed, Error *error) {
    static const float special[] = {0, -0.0F, 1e-40F, -1e-45F, 0.5F, 2.5F, 3e38F, INFINITY, NAN};
    enum { FINITE_SPECIALS = 6 };
    TestRandom random = {seed};
    size_t elements = (size_t)grid.samples * grid.rows * grid.channels, bytes = 0;
    float *inputs = draw_normals(&random, 2 * elements);
    for (size_t i = 0; i < 2 * elements; i++) {
        int kinds = i < elements ? COUNT_OF(special) : FINITE_SPECIALS;
        inputs[i] = ldexpf(inputs[i], draw_int(&random, -6, 6));
        if (draw_int(&random, 0, 3) == 0)
            inputs[i] = special[draw_int(&random, 0, kinds - 1)];
    }
    const void *expected = run_sample(cpu_open(ON_PORTABLE), kernel, grid, inputs, &bytes, error);
    const void *got = run_sample(open_gpu(), kernel, grid, inputs, &bytes, error);
    return got && memcmp(got, expected, bytes) == 0;
}

enum { WORDS = 1000, BYTES = WORDS * sizeof(uint32_t) };

static uint32_t fed(int step, int word) { return 7919U * (step + 1) + word; }

// `state` outlasts the step, and `scratch` is cleared before it.
static bool report_is_right(const uint32_t *report, uint32_t *state, int step) {
    bool right = true;
    for (int i = 0; i < WORDS; i++) {
        uint32_t scratch = fed(step, i);
        state[i] = 3 * state[i] + scratch;
        right &= report[i] == 3 * scratch + state[i];
    }
    return right;
}

bool relay_is_right(Device *device, int steps, int unordered, Error *error) {
    uint32_t *feed = put_on(device, NULL, BYTES), *state = put_on(device, NULL, BYTES);
    uint32_t *scratch = put_on(device, NULL, 2 * BYTES), *report = scratch + WORDS;
    MixArguments mixes[] = {{feed, scratch}, {scratch, state}, {state, scratch}, {scratch, report}};
    Launch launches[RELAY_LAUNCHES];
    for (int i = 0; i < RELAY_LAUNCHES; i++)
        launches[i] = (Launch){&sample_mix,
                               &mixes[i],
                               {1, 1, WORDS, SLOT_ROWS, WORDS},
                               .stream = i % 2 ? STREAM_SIDE : STREAM_MAIN,
                               .wait_event = i == unordered ? -1 : i - 1,
                               .record_event = i};
    Recording recording = {launches, RELAY_LAUNCHES, RELAY_LAUNCHES, feed,     report,
                           scratch,  BYTES,          BYTES,          2 * BYTES};
    Replay *replay = device->replay_open(device, &recording, error);
    assert_ok(replay, *error);
    uint32_t expected_state[WORDS] = {0};
    bool right = true;
    for (int submitted = 0, collected = 0; right && collected < steps; collected++) {
        for (; submitted < min_int(steps, collected + device->depth); submitted++) {
            uint32_t *words = device->replay_feed(replay);
            for (int i = 0; i < WORDS; i++)
                words[i] = fed(submitted, i);
            right &= device->replay_submit(replay, error);
        }
        const uint32_t *words = device->replay_collect(replay, error);
        right &= words && report_is_right(words, expected_state, collected);
    }
    device->replay_close(replay);
    return right;
}
