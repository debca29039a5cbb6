#include "model/abilities.h"

#include <stdlib.h>

void abilities_deinit(AbilityList *abilities)
{
    VECTOR_EACH (ability, abilities) {
        free(ability->result);
        free(ability->cure);
    }
    free(abilities->items);
}
