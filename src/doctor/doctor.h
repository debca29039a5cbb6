/* Tries each thing that inquest needs of a machine, on processes of its own. */
#pragma once

#include "model/abilities.h"

/* Call it while there is only one thread. */
AbilityList doctor_examine(void);
