#include "data/column.h"

void column_add(Pool *pool, Column *column, Stack stack) {
    stack.first = column->count;
    if (!stack.original.channels)
        stack.original = stack.format.shape;
    column->count += stack.count;
    *POOL_PUSH(pool, column->stacks, column->stack_count) = stack;
}

const Stack *column_stack(const Column *column, int index) {
    if (column->stack_count == column->count)
        return &column->stacks[index];
    const Stack *stack = column->stacks;
    for (int count = column->stack_count; count > 1; count -= count / 2)
        stack += stack[count / 2].first <= index ? count / 2 : 0;
    return stack;
}

uint64_t stack_offset(const Stack *stack, int index) {
    return stack->offset + (uint64_t)(index - stack->first) * format_bytes(stack->format);
}

Raster column_raster(const Store *store, const Column *column, int index, Scratch *scratch) {
    const Stack *stack = column_stack(column, index);
    size_t bytes = format_bytes(stack->format);
    return (Raster){stack->format, store_get(store, stack_offset(stack, index), bytes, scratch)};
}

int stack_number(const Stack *stack, int index) {
    index -= stack->first;
    return stack->numbers ? stack->numbers[index] : stack->number + index;
}

const char *column_place(Pool *pool, const Column *column, int index) {
    const Stack *stack = column_stack(column, index);
    if (!stack->unit)
        return stack->file;
    return pool_format(pool, "%s, %s %d", stack->file, stack->unit, stack_number(stack, index));
}

Stack stack_part(const Stack *stack, int first, int count, Format format) {
    Stack part = *stack;
    part.format = format;
    part.count = count;
    part.number += first - stack->first;
    if (part.numbers)
        part.numbers += first - stack->first;
    return part;
}

const char *value_place(Pool *pool, Shape shape, size_t index) {
    size_t pixel = index / shape.channels;
    if (shape.axes == 0)
        return pool_format(pool, "column %zu", index + 1);
    const char *place = shape.axes == 1
                            ? pool_format(pool, "position %zu", pixel + 1)
                            : pool_format(pool, "row %zu, column %zu", pixel / shape.width + 1,
                                          pixel % shape.width + 1);
    if (shape.channels == 1)
        return place;
    return pool_format(pool, "%s, channel %zu", place, index % shape.channels + 1);
}
