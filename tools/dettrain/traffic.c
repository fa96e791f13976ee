#include "tools/dettrain/traffic.h"

#include "runtime/processes/relay.h"

#include <stdio.h>

json_t *traffic_json(const Recording *recording, Processes processes) {
    Traffic traffic = traffic_of(recording);
    if (!traffic.exchanges)
        return NULL;
    return json_pack("{s:i, s:i, s:I, s:i, s:I}", "processes", processes.count, "count",
                     traffic.exchanges, "bytes", (json_int_t)traffic.bytes, "overlapped",
                     traffic.overlapped, "overlapped_bytes", (json_int_t)traffic.overlapped_bytes);
}

void print_traffic(const json_t *traffic, int indent) {
    int processes = 0, count = 0, overlapped = 0;
    json_int_t bytes = 0, overlapped_bytes = 0;
    if (json_unpack((json_t *)traffic, "{s:i, s:i, s:I, s:i, s:I}", "processes", &processes,
                    "count", &count, "bytes", &bytes, "overlapped", &overlapped, "overlapped_bytes",
                    &overlapped_bytes) == 0)
        printf("%-*s%d a step among %d processes: the first receives %.3f MiB in %d that "
               "overlap with work,\n%*sand %.3f MiB in %d that it waits for\n",
               indent, "exchanges", count, processes, (double)overlapped_bytes / (1 << 20),
               overlapped, indent, "", (double)(bytes - overlapped_bytes) / (1 << 20),
               count - overlapped);
}
