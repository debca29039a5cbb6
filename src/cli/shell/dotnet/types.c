/* The commands about .NET's types. */
#include "cli/shell/shell.h"

#include <stdlib.h>
#include <string.h>

#include "cli/shell/dotnet/fields.h"
#include "cli/shell/dotnet/operands.h"
#include "dotnet/loader.h"
#include "dotnet/method_code.h"

enum { SOS_TYPE_OF_CLASS = 41 };

static const Option table_options[] = {
    {"md", NULL, "also its methods", OPTION_FLAG, .offset = 0},
    {0},
};

static void write_type(Sheet *sheet, Runtime *runtime, ManagedType *type)
{
    write_type_heading(sheet, runtime, type);
    if (type->data.is_free)
        return;
    sos_field(sheet, "class", "EEClass", ADDRESS(type->data.ee_class));
    sos_field(sheet, "parent", "Parent", type->data.parent ? ADDRESS(type->data.parent) : UNKNOWN);
    sos_field(sheet, "module", "Module", ADDRESS(type->data.module));
    sos_field(sheet, "token", "mdToken", HEX(type->data.token, 8));
    write_type_file(sheet, runtime, type);
}

static void write_methods(Sheet *sheet, Runtime *runtime, const ManagedType *type)
{
    static const Column columns[] = {
        {"entry", "Entry", 16}, {"method", "MethodDesc", 16}, {"jit", "JIT", 6}, {"name", "Name", 0}, {0}};
    MethodSlots slots = type_methods(runtime, type);
    sheet_line(sheet, "MethodDesc Table");
    sheet_table(sheet, "methods", columns);
    VECTOR_EACH (slot, &slots) {
        SosMethod method;
        bool is_known = method_at(runtime, slot->descriptor, &method);
        AUTO_FREE char *name = is_known ? method_descriptor_name(runtime, &method) : NULL;
        SHEET_ROW(sheet, slot->entry ? ADDRESS(slot->entry) : UNKNOWN, is_known ? ADDRESS(slot->descriptor) : UNKNOWN,
                  TEXT(is_known ? method_code_at(runtime, method.has_code ? method.code : 0).kind : NULL), TEXT(name));
    }
    sheet_end(sheet);
    free(slots.items);
}

static Error *dump_method_table(Shell *shell, const Request *request)
{
    Runtime *runtime;
    Address address;
    ManagedType *type;
    bool with_methods = false;
    Error *error = managed_operands(shell, request, &with_methods, 1, &address, &runtime);
    if (error || (error = find_method_table(runtime, address, &type)))
        return error;
    Sheet *sheet = &shell->sheet;
    write_type(sheet, runtime, type);
    if (type->data.is_free)
        return NULL;
    sos_size_field(sheet, "base_size", "BaseSize", type->data.base_size);
    sos_size_field(sheet, "component_size", "ComponentSize", type->data.component_size);
    sos_field(sheet, "has_references", "ContainsPointers", FLAG(type->data.has_references != 0));
    sos_field(sheet, "method_count", "Number of Methods", NUMBER(type->data.methods));
    sos_field(sheet, "interface_count", "Number of IFaces in IFaceMap", NUMBER(type->data.interfaces));
    if (with_methods)
        write_methods(sheet, runtime, type);
    return NULL;
}

/* From .NET 9 on, the DAC gives a method table where it gave a class. */
static Error *dump_class(Shell *shell, const Request *request)
{
    Runtime *runtime;
    Address address, table;
    Error *error = managed_operands(shell, request, NULL, 1, &address, &runtime);
    if (error)
        return error;
    ManagedType *type = type_at(runtime, address);
    if (!type && SOS_CALL(runtime, SOS_TYPE_OF_CLASS, VALUE(address), OUT(&table)))
        type = type_at(runtime, table);
    if (!type || type->data.is_free)
        return runtime_error(runtime, "no class or method table is at 0x%lx; 'name2ee' gives them", address);
    write_type(&shell->sheet, runtime, type);
    sos_field(&shell->sheet, "virtual_count", "Vtable Slots", NUMBER(type->data.virtuals));
    sos_field(&shell->sheet, "attributes", "Class Attributes", HEX(type->data.attributes, 1));
    write_managed_fields(&shell->sheet, runtime, (Instance){.type = type});
    return NULL;
}

static Error *show_statics(Shell *shell, const Request *request)
{
    Request rest;
    Runtime *runtime;
    Error *error = request_parse(request, NULL, 1, 1, &rest);
    if (error || (error = subject_runtime(&shell->subject, &runtime)))
        return error;
    if (strchr(rest.words[0], '`'))
        return error_create(0,
                            "each instance of a generic type has its own statics; give 'dumpclass' its method table");
    Instance class = class_named(runtime, rest.words[0]);
    if (!class.type)
        return runtime_error(runtime, "no type %s is loaded", rest.words[0]);
    write_type_heading(&shell->sheet, runtime, class.type);
    write_static_fields(&shell->sheet, runtime, class.type);
    return NULL;
}

static void begin_match(Sheet *sheet, Runtime *runtime, LoadedModule *module, Token token, size_t *count)
{
    if ((*count)++ > 0)
        sheet_line(sheet, "--------------------------------------");
    sheet_object(sheet, NULL, NULL);
    sos_field(sheet, "module", "Module", ADDRESS(module->data.address));
    sos_field(sheet, "assembly", "Assembly", TEXT(loader_module_name(runtime, module)));
    sos_field(sheet, "token", "Token", HEX(token, 8));
}

static void write_unloaded(Sheet *sheet, const char *name)
{
    sos_field(sheet, "name", "Name", TEXT(name));
    sos_field(sheet, "loaded", "Loaded", FLAG(false));
}

static void write_type_match(Sheet *sheet, Runtime *runtime, Address table, const char *name)
{
    ManagedType *type = type_at(runtime, table);
    if (!type) {
        write_unloaded(sheet, name);
        return;
    }
    write_type_heading(sheet, runtime, type);
    sos_field(sheet, "class", "EEClass", ADDRESS(type->data.ee_class));
}

static void write_method_match(Sheet *sheet, Runtime *runtime, Address descriptor, const char *name)
{
    SosMethod method;
    if (!method_at(runtime, descriptor, &method)) {
        write_unloaded(sheet, name);
        return;
    }
    AUTO_FREE char *full = method_descriptor_name(runtime, &method);
    sos_field(sheet, "method", "MethodDesc", ADDRESS(descriptor));
    sos_field(sheet, "name", "Name", TEXT(full));
    if (method.has_code)
        sos_field(sheet, "code", "JITTED Code Address", ADDRESS(method.code));
    else
        sheet_line(sheet, "Not JITTED yet.");
}

typedef struct {
    Sheet *sheet;
    Runtime *runtime;
    const char *name;
    size_t count;
} Matches;

static void match_method(void *context, Address module, Token method)
{
    Matches *matches = context;
    Runtime *runtime = matches->runtime;
    begin_match(matches->sheet, runtime, loader_module(runtime, module), method, &matches->count);
    write_method_match(matches->sheet, runtime, loader_resolve(runtime, module, method), matches->name);
    sheet_end(matches->sheet);
}

static void match_in(Matches *matches, LoadedModule *module)
{
    Runtime *runtime = matches->runtime;
    Token type = loader_type_token(loader_metadata(runtime, module), matches->name);
    if (type) {
        begin_match(matches->sheet, runtime, module, type, &matches->count);
        write_type_match(matches->sheet, runtime, loader_resolve(runtime, module->data.address, type), matches->name);
        sheet_end(matches->sheet);
    }
    loader_each_method_named(runtime, module, matches->name, match_method, matches);
}

static Error *find_name(Shell *shell, const Request *request)
{
    Request rest;
    Runtime *runtime;
    Error *error = request_parse(request, NULL, 1, 2, &rest);
    if (error || (error = subject_runtime(&shell->subject, &runtime)))
        return error;
    const char *first = rest.words[0], *mark = rest.count == 1 ? strchr(first, '!') : NULL;
    const char *name = mark ? mark + 1 : rest.words[rest.count - 1];
    AUTO_FREE char *wanted =
        mark ? copy_text_prefix(first, (size_t)(mark - first)) : copy_text(rest.count == 2 ? first : "*");
    const AddressList *modules = loader_modules(runtime);
    Matches matches = {&shell->sheet, runtime, name, 0};
    size_t searched = 0;
    sheet_list(&shell->sheet, "matches", NULL);
    VECTOR_EACH (address, modules) {
        LoadedModule *module = loader_module(runtime, *address);
        if (!module || !loader_module_matches(runtime, module, wanted))
            continue;
        searched++;
        match_in(&matches, module);
    }
    sheet_end(&shell->sheet);
    return matches.count ? NULL
           : searched ? runtime_error(runtime, "no type or method is named %s; write it as Shop.Cart`1+Line.Add", name)
                      : runtime_error(runtime, "no module %s is loaded; 'dumpdomain' lists them", wanted);
}

const ShellCommand managed_type_commands[] = {
    {"name2ee", "[MODULE!]NAME", "find a type or method by its full name", "name2ee *!System.String", NEEDS_STILLNESS,
     find_name, NULL},
    {"dumpmt", "[-md] METHODTABLE", "show a type, and its methods", "dumpmt -md 7f8b81f248a8", NEEDS_STILLNESS,
     dump_method_table, table_options},
    {"dumpclass", "CLASS|METHODTABLE", "show a type's fields, with the values of the static ones",
     "dumpclass 7f8b81f248a8", NEEDS_STILLNESS, dump_class, NULL},
    {"statics", "TYPE", "show the static fields of a type, given by its full name", "statics System.AppContext",
     NEEDS_STILLNESS, show_statics, NULL},
    {0},
};
