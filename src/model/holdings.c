#include "model/holdings.h"

#include <stdlib.h>

void holdings_deinit(Holdings *holdings)
{
    findings_deinit(&holdings->findings);
    text_list_deinit(&holdings->notes);
    free(holdings->verdict);
    free(holdings->next);
    free(holdings->program);
}
