#include "tests/cuda/products.h"

#include "ops/product/trial.h"

Geometry square_convolution(int samples, int side, int inputs, int outputs, int size, int stride) {
    WindowAxis axis = {size, stride, (size - 1) / 2, 1};
    int output = (side + 2 * axis.pad - size) / stride + 1;
    return (Geometry){
        samples, 1, {2, side, side, inputs}, {2, output, output, outputs}, {{axis, axis}}};
}

Outcome compare_with_cpu(Device *gpu, const Engine *engine, Product product, Error *error) {
    Product plain = product;
    product.engine = engine;
    if (!engine->accept(&(Builder){.device = gpu}, &product))
        return NOT_ACCEPTED;
    Trial expected, got;
    if (!run_trial(gpu, &product, 0, &got, error))
        return REFUSED;
    Device *cpu = cpu_open(ON_PORTABLE);
    plain.engine = &plain_engine;
    ck_assert(plain_engine.accept(&(Builder){.device = cpu}, &plain));
    assert_ok(run_trial(cpu, &plain, 0, &expected, error), *error);
    cpu->close(cpu);
    return got.digest == expected.digest ? SAME_BITS : OTHER_BITS;
}
