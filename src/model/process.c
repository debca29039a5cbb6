#include "model/process.h"

#include <stdlib.h>

void processes_deinit(ProcessList *processes)
{
    VECTOR_EACH (process, processes) {
        free(process->user);
        free(process->name);
        free(process->command);
    }
    free(processes->items);
}
