#include "cli/shell/dotnet/fields.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/shell/dotnet/operands.h"
#include "dotnet/loader.h"
#include "dotnet/value_text.h"

enum { TYPE_WIDTH = 28 };

static const Column columns[] = {
    {"method_table", "MT", 16}, {"token", "Field", 8}, {"offset", NULL, 0}, {NULL, "Offset", 6}, {"type", NULL, 0},
    {NULL, "Type", TYPE_WIDTH}, {NULL, "VT", 3},       {"kind", "Attr", 8}, {NULL, "Value", 16}, {"name", NULL, 0},
    {"tid", NULL, 0},           {"address", NULL, 0},  {"value", NULL, 0},  {NULL, "Name", 0},   {0}};

/* Namespaces go first, and then the start. */
static char *shortened(const char *name)
{
    AUTO_FREE char *text = copy_text(name ? name : "");
    size_t length = 0, start = 0;
    for (const char *at = name; name && strlen(name) > TYPE_WIDTH && *at; at++) {
        text[length++] = *at;
        bool ends_namespace = *at == '.' && (at == name || at[-1] != '>');
        length = ends_namespace ? start : length;
        start = !ends_namespace && strchr("<, +.", *at) ? length : start;
        text[length] = '\0';
    }
    length = strlen(text);
    return length > TYPE_WIDTH ? format_text("...%s", text + length - (TYPE_WIDTH - strlen("..."))) : copy_text(text);
}

/* What the readable value adds to the other columns. */
static char *remark(const char *text, const char *raw, const char *type)
{
    const char *rest = text && type ? text_after(text, type) : NULL;
    if (!text || !raw || text_equal(text, raw))
        return copy_text("");
    return rest && (!*rest || *rest == ' ') ? copy_text(rest) : format_text(" = %s", text);
}

/* `thread` is NULL unless the field is thread-static. */
static void write_field(Sheet *sheet, Runtime *runtime, Instance owner, const ManagedField *field,
                        const ManagedThread *thread)
{
    bool is_static = field->is_static || field->is_thread_static, is_reference = element_is_reference(field->element);
    Place place = field_place(runtime, owner, field, thread ? thread->address : 0);
    uint32_t offset = field->offset + (is_static || (owner.fields && !owner.object) ? 0 : OBJECT_FIELDS_OFFSET);
    AUTO_FREE char *type = field_type_name(runtime, field), *brief = shortened(type),
                   *raw = place_raw_text(runtime, place), *text = place_text(runtime, place),
                   *whose = thread ? format_text(" [thread %u]", thread->data.inner_tid) : NULL;
    Address address = is_reference                           ? (Address)place_number(runtime, place)
                      : field->element == ELEMENT_VALUE_TYPE ? place.address
                                                             : 0;
    AUTO_FREE char *more = remark(text, raw, type),
                   *name = format_text("%s%s%s", field->name ? field->name : "?", whose ? whose : "", more);
    SHEET_ROW(sheet, ADDRESS(field->type), HEX(field->token, 8), NUMBER(offset), HEX(offset, 1), TEXT(type),
              TEXT(brief), TEXT(is_reference ? "No" : "Yes"),
              TEXT(field->is_thread_static ? "TLstatic"
                   : is_static             ? "static"
                                           : "instance"),
              TEXT(raw), TEXT(field->name), thread ? NUMBER(thread->data.inner_tid) : UNKNOWN,
              address ? ADDRESS(address) : UNKNOWN, TEXT(text), TEXT(name));
}

/* A row for each thread that has it. Returns false if none has. */
static bool write_for_threads(Sheet *sheet, Runtime *runtime, Instance owner, const ManagedField *field)
{
    ManagedThreads threads = runtime_threads(runtime, NULL);
    bool is_found = false;
    VECTOR_EACH (thread, &threads) {
        if (!thread->data.inner_tid || !thread_static_address(runtime, field, thread->address))
            continue;
        write_field(sheet, runtime, owner, field, thread);
        is_found = true;
    }
    free(threads.items);
    return is_found;
}

static void write_table(Sheet *sheet, Runtime *runtime, Instance instance, bool only_static)
{
    const ManagedFields *fields = type_fields(runtime, instance.type);
    if (fields->count == 0)
        return;
    sheet_table(sheet, "fields", columns);
    VECTOR_EACH (field, fields)
        if (field->is_thread_static ? !write_for_threads(sheet, runtime, instance, field)
                                    : field->is_static || !only_static)
            write_field(sheet, runtime, instance, field, NULL);
    sheet_end(sheet);
}

void write_managed_fields(Sheet *sheet, Runtime *runtime, Instance instance)
{
    write_table(sheet, runtime, instance, false);
}

void write_static_fields(Sheet *sheet, Runtime *runtime, ManagedType *type)
{
    write_table(sheet, runtime, (Instance){.type = type}, true);
}

void write_type_heading(Sheet *sheet, Runtime *runtime, ManagedType *type)
{
    sos_field(sheet, "name", "Name", TEXT(type_name(runtime, type)));
    sos_field(sheet, "method_table", "MethodTable", ADDRESS(type->address));
}

void write_type_file(Sheet *sheet, Runtime *runtime, const ManagedType *type)
{
    const LoadedModule *module = type->data.is_free ? NULL : loader_module(runtime, type->data.module);
    sos_field(sheet, "path", "File", TEXT(module ? module->path : NULL));
}

Error *find_method_table(Runtime *runtime, Address address, ManagedType **type)
{
    *type = type_at(runtime, address);
    return *type ? NULL
                 : runtime_error(runtime, "no method table is at 0x%lx; 'name2ee' and 'dumpobj' give them", address);
}
