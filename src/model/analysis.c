#include "model/analysis.h"

#include <stdlib.h>

void analysis_deinit(Analysis *analysis)
{
    VECTOR_EACH (check, &analysis->checks)
        free(check->result);
    VECTOR_EACH (owner, &analysis->owners)
        block_group_deinit(owner);
    free(analysis->checks.items);
    free(analysis->owners.items);
    free(analysis->program);
    free(analysis->verdict);
    findings_deinit(&analysis->findings);
    text_list_deinit(&analysis->notes);
}
