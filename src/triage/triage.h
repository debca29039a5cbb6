/* Reads records, logs and cores, and groups what they tell by its cause. */
#pragma once

#include "model/triage.h"

/* `paths` are files, folders or "-", and end with NULL. What cannot be read is listed and skipped. */
void triage_read(char *const *paths, const OptionList *symbol_folders, Triage *triage);
