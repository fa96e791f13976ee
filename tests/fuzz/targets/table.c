// Tables, list files, and the logs of a run.
#include "tests/fuzz/harness.h"
#include "tools/dettrain/run/history.h"

static void read_as_logs(const uint8_t *bytes, size_t size) {
    Pool pool = {0};
    Error errors[2] = {0};
    Table table;
    Trace trace;
    put_file("trace.txt", bytes, size);
    bool read = table_read(&pool, ".", "trace.txt", &table, &errors[0]);
    require_verdict(read, &errors[0]);
    for (size_t row = 0; read && row < table.rows; row++)
        REQUIRE(table_step(&table, row) >= 0);
    require_verdict(trace_read(&pool, ".", &trace, &errors[1]), &errors[1]);
    pool_release(&pool);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    // With a slash, a list could name files outside the folder.
    if (memchr(bytes, '/', size) || memchr(bytes, '\\', size))
        return 0;
    if (size && bytes[0] == '!')
        read_as_logs(bytes + 1, size - 1);
    else
        fuzz_dataset(bytes, size, "csv");
    return 0;
}
