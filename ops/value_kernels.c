#include "ops/value_kernels.h"

INLINE void store_rows(const StoreArguments *args, Tile tile, const Reader *first,
                       const Reader *second) {
    Writer writer = open_writer(&args->sink, tile);
    tile.lanes = first->lanes;
    for (int i = 0; i < tile.rows; i++) {
        Vec value = read_row(first, tile.offset + i);
        if (args->second.base.data)
            value = value + read_row(second, tile.offset + i);
        write_row(&args->sink, &writer, tile, i, value);
    }
    close_writer(&args->sink, &writer, tile);
}

TILE_KERNEL(store_value, StoreArguments) {
    Reader first = open_reader(&args->first, tile.channel, tile.lanes);
    Reader second = open_reader(&args->second, tile.channel, tile.lanes);
    prefetch_source(&first, tile);
    prefetch_source(&second, tile);
    IF_FORM(first, 0, store_rows(args, tile, &first, &second))
    IF_FORM(first, HAS_NORM, store_rows(args, tile, &first, &second))
    store_rows(args, tile, &first, &second);
}

INLINE void read_terms(const Reader *reader, Tile tile, Vec *terms, Bounds *bounds, Vec *guard) {
    EACH_ROW (tile, i) {
        Vec value = read_row(reader, tile.offset + i);
        widen_bounds(bounds, value);
        *guard = vec_guard(*guard, value);
        if (terms)
            terms[i] = value;
    }
}

INLINE void read_any_terms(Reader *reader, Tile tile, Vec *terms, Bounds *bounds, Vec *guard) {
    IF_ACTIVATION(*reader, read_terms(reader, tile, terms, bounds, guard))
    IF_FORM(*reader, HAS_GATE, read_terms(reader, tile, terms, bounds, guard))
    read_terms(reader, tile, terms, bounds, guard);
}

TILE_KERNEL(summarize_slots, SummaryArguments) {
    Reader reader = open_reader(&args->source, tile.channel, tile.lanes);
    prefetch_source(&reader, tile);
    Bounds bounds = no_bounds();
    Vec guard = vec(0);
    Vec terms[TILE_ROWS];
    if (SPECIALIZES_LOOPS && !args->sums)
        read_any_terms(&reader, tile, NULL, &bounds, &guard);
    else
        read_any_terms(&reader, tile, terms, &bounds, &guard);
    // A pending value has not been checked yet, so a fault must show in its bounds.
    Vec infinity = no_bounds().low;
    bounds.high = vec_select(vec_differ(guard, guard), infinity, bounds.high);
    store_bounds(args->bounds, args->channels, tile, bounds);
    if (!args->sums)
        return;
    Vec sum = tile_sum(tile, terms);
    if (tile.leader)
        vec_store(args->sums + (size_t)tile.slot * args->channels + tile.channel, sum, tile.lanes);
}
