/* The JSON crash reports of .NET: createdump's, and those of the runtime's in-process reporter. */
#pragma once

#include "logs/desk.h"

/* Writes the threads and their frames as text, and adds them to the desk's summary. JSON of another shape gives no
 * text and no error. `line` is where it starts in the input. */
Error *dotnet_json_write(Desk *desk, const char *json, size_t size, size_t line, TextOutput out, TextList *notes);
