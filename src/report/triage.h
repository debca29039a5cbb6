/* The report of `triage`. */
#pragma once

#include "model/triage.h"
#include "report/text.h"

/* At most `top` causes have their examples shown, unless that is 0. */
void text_write_triage(TextOutput out, const Triage *triage, size_t top);

void json_write_triage(FILE *stream, const Triage *triage);
void html_write_triage(FILE *stream, const Triage *triage);
