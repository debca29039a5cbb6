#include "model/threads.h"

#include <stdlib.h>

void thread_report_deinit(ThreadReport *report)
{
    VECTOR_EACH (thread, &report->threads) {
        free(thread->name);
        free(thread->call);
        free(thread->waits_on);
    }
    VECTOR_EACH (stack, &report->stacks)
        call_stack_deinit(stack);
    free(report->threads.items);
    free(report->stacks.items);
    free(report->program);
    text_list_deinit(&report->notes);
}
