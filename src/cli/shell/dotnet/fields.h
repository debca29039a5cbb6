/* SOS's table of fields. */
#pragma once

#include "dotnet/objects.h"
#include "report/sheet.h"

/* With no `fields` in the instance, only the static ones have values. */
void write_managed_fields(Sheet *sheet, Runtime *runtime, Instance instance);
void write_static_fields(Sheet *sheet, Runtime *runtime, ManagedType *type);

/* The lines that name a type, and the file that it comes from. */
void write_type_heading(Sheet *sheet, Runtime *runtime, ManagedType *type);
void write_type_file(Sheet *sheet, Runtime *runtime, const ManagedType *type);

/* The error says that no method table is there. */
Error *find_method_table(Runtime *runtime, Address address, ManagedType **type);
