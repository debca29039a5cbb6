#include "model/blocks.h"

#include <stdlib.h>

void block_report_deinit(BlockReport *report)
{
    free(report->type);
    free(report->remark);
    call_stack_deinit(&report->allocated);
    call_stack_deinit(&report->freed);
}

void heap_damage_deinit(HeapDamage *damage)
{
    free(damage->text);
}

void block_group_deinit(BlockGroup *group)
{
    free(group->name);
    call_stack_deinit(&group->allocated);
}
