/* The commands about .NET's types. */
#include "cli/shell/shell.h"

#include "dotnet/loader.h"
#include "dotnet/objects.h"

static Error *find_name(Shell *shell, const Request *request)
{
    static const Column columns[] = {{"token", "Field", 8}, {"offset", "Offset", 8}, {"value", "Value", 16},
                                     {"name", "Name", 0},   {"type", "Type", 0},     {0}};
    Request rest;
    Runtime *runtime;
    Error *error = request_parse(request, NULL, 1, 1, &rest);
    if (error || (error = subject_runtime(&shell->subject, &runtime)))
        return error;
    Instance class = class_named(runtime, rest.words[0]);
    if (!class.type)
        return runtime_error(runtime, "no type %s is loaded", rest.words[0]);
    sheet_field(&shell->sheet, "name", "Name", TEXT(type_name(runtime, class.type)));
    sheet_field(&shell->sheet, "method_table", "MethodTable", ADDRESS(class.type->address));
    sheet_table(&shell->sheet, "fields", columns);
    const ManagedFields *fields = type_fields(runtime, class.type);
    VECTOR_EACH (field, fields) {
        if (!field->is_static || !field->name)
            continue;
        Instance value = field_instance(runtime, class, field->name);
        SHEET_ROW(&shell->sheet, ADDRESS(field->token), NUMBER(field->offset),
                  ADDRESS((Address)field_number(runtime, class, field->name)), TEXT(field->name),
                  TEXT(value.type ? type_name(runtime, value.type) : NULL));
    }
    sheet_end(&shell->sheet);
    return NULL;
}

const ShellCommand managed_type_commands[] = {
    {"statics", "TYPE", "show the static fields of a .NET type", "statics System.AppContext", NEEDS_STILLNESS,
     find_name, NULL},
    {0},
};
