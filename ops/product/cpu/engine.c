#include "ops/product/engine.h"
static bool accept(const Builder *builder, Product *product) {
    return (void)builder, (void)product, false;
}
const Engine cpu_engine = {"cpu", accept, NULL};
