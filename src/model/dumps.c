#include "model/dumps.h"

#include <stdlib.h>

void dump_summary_deinit(DumpSummary *summary)
{
    free(summary->path);
    free(summary->reason);
}

void dumps_deinit(DumpList *dumps)
{
    VECTOR_EACH (summary, dumps)
        dump_summary_deinit(summary);
    free(dumps->items);
}
