#include "runtime/maths.h"
#include "tests/support/test.h"

static double ulps(float got, double exact) {
    float magnitude = fabsf((float)exact);
    return fabs(got - exact) / (nextafterf(magnitude, INFINITY) - magnitude);
}

TEST(exp_is_within_one_ulp) {
    TestRandom random = {1};
    double worst = 0;
    for (int i = 0; i < 500000; i++) {
        float x = (float)draw_uniform(&random, -103, 88.7);
        worst = fmax(worst, ulps(vec_exp(x), exp((double)x)));
    }
    ck_assert_double_le(worst, 1);
    ck_assert(vec_exp(0) == 1 && vec_exp(-1e4F) == 0 && vec_exp(-INFINITY) == 0);
    ck_assert(isinf(vec_exp(1e4F)) && isnan(vec_exp(NAN)));
}

TEST(log_is_within_two_ulps) {
    TestRandom random = {2};
    double worst = 0;
    for (int i = 0; i < 500000; i++) {
        float x = (float)exp(draw_uniform(&random, -87, 88) * (i % 2 ? 1 : 0.01));
        worst = fmax(worst, ulps(vec_log(x), log((double)x)));
    }
    ck_assert_double_le(worst, 2);
    ck_assert(vec_log(1) == 0);
}

TEST(sine_and_cosine_follow_the_circle) {
    TestRandom random = {3};
    double worst = 0;
    for (int i = 0; i < 500000; i++) {
        float turns = (float)draw_uniform(&random, -3, 3);
        worst = fmax(worst, fabs(vec_cos_turns(turns) - cos(2 * M_PI * turns)));
        worst = fmax(worst, fabs(vec_sin_turns(turns) - sin(2 * M_PI * turns)));
    }
    ck_assert_double_le(worst, 2e-7);
    ck_assert(vec_cos_turns(0) == 1 && vec_cos_turns(0.25F) == 0 && vec_cos_turns(0.5F) == -1);
}

static float vec_tanh(float x) { return tanh_from(x, vec_exp(tanh_exponent(x))); }
static float normal_density(float x) { return density_from(vec_exp(density_exponent(x))); }

TEST(activations_are_as_close_as_they_claim) {
    TestRandom random = {4};
    double sigmoid = 0;
    double tangent = 0;
    double distribution = 0;
    for (int i = 0; i < 500000; i++) {
        float x = (float)(exp(draw_uniform(&random, -12, 4.4)) * (i % 2 ? 1 : -1));
        sigmoid = fmax(sigmoid, ulps(vec_sigmoid(x), 1 / (1 + exp(-(double)x))));
        tangent = fmax(tangent, ulps(vec_tanh(x), tanh((double)x)));
        distribution = fmax(
            distribution, fabs(normal_distribution(x, normal_density(x)) - erfc(-x / M_SQRT2) / 2));
    }
    ck_assert_double_le(sigmoid, 3);
    ck_assert_double_le(tangent, 4);
    ck_assert_double_le(distribution, 4e-7);
    ck_assert(vec_sigmoid(3e38F) == 1 && vec_sigmoid(-3e38F) == 0 && vec_tanh(-3e38F) == -1);
    ck_assert(normal_distribution(3e38F, normal_density(3e38F)) == 1);
}
