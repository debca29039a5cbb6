/* The report of `doctor`, as text and as JSON. */
#pragma once

#include "model/abilities.h"
#include "report/text.h"

void text_write_abilities(TextOutput out, const AbilityList *abilities);
void json_write_abilities(FILE *stream, const AbilityList *abilities);
