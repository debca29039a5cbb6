#include "cli/shell/dotnet/loader.h"

#include <stdlib.h>

#include "cli/shell/dotnet/operands.h"
#include "dotnet/loader.h"
#include "dotnet/loader_heaps.h"
#include "dotnet/types.h"

enum { SOS_DOMAIN_NAME = 7, MAP_DEFINED = 0, MAP_REFERENCED };

static const Option module_options[] = {
    {"mt", NULL, "also the loaded types that it defines and refers to", OPTION_FLAG, .offset = 0},
    {0},
};

Error *shell_write_loader_heaps(Shell *shell)
{
    static const Column columns[] = {{"owner", "Owner", -13},
                                     {"owner_address", "Address", 16},
                                     {"blocks", "Blocks", 7},
                                     {"reserved", "Reserved", 13},
                                     {"committed", "Committed", 13},
                                     {"name", "Heap", 0},
                                     {0}};
    Runtime *runtime;
    CLEANUP(loader_heaps_deinit) LoaderHeaps heaps = {0};
    Error *error = subject_runtime(&shell->subject, &runtime);
    if (error || (error = loader_heaps_read(runtime, &heaps)))
        return error;
    uint64_t total = 0;
    sheet_line(&shell->sheet, "Loader Heap:");
    sheet_table(&shell->sheet, "loader_heaps", columns);
    VECTOR_EACH (heap, &heaps) {
        SHEET_ROW(&shell->sheet, TEXT(heap->owner), ADDRESS(heap->owner_address), NUMBER(heap->blocks),
                  NUMBER(heap->reserved), NUMBER(heap->committed), TEXT(heap->name));
        total += heap->committed;
    }
    sheet_end(&shell->sheet);
    sos_size_field(&shell->sheet, "loader_bytes", "Total size", total);
    return NULL;
}

/* Since .NET Core an assembly has one module, and a process one domain besides the system's. */
static Error *dump_domain(Shell *shell, const Request *request)
{
    static const Column columns[] = {{"assembly", "Assembly", -16},
                                     {"module", "Module", -16},
                                     {"name", NULL, 0},
                                     {"path", NULL, 0},
                                     {NULL, "Name", 0},
                                     {0}};
    Request rest;
    Runtime *runtime;
    Address wanted = 0;
    Error *error = request_parse(request, NULL, 0, 1, &rest);
    if (error || (error = subject_runtime(&shell->subject, &runtime)) ||
        (rest.count > 0 && (error = shell_address(shell, rest.words[0], &wanted))))
        return error;
    AddressList domains = runtime_list(runtime, SOS_DOMAIN_LIST, 0);
    Address domain = domains.count ? domains.items[0] : 0, system = loader_system_domain(runtime);
    free(domains.items);
    if (!domain)
        return runtime_error(runtime, "the runtime's domain cannot be read");
    if (rest.count > 0 && wanted != domain && wanted != system)
        return error_create(0, "no domain is at 0x%lx; 'dumpdomain' alone lists them", wanted);
    Sheet *sheet = &shell->sheet;
    AUTO_FREE char *name = runtime_name(runtime, SOS_DOMAIN_NAME, domain);
    sos_field(sheet, "system_domain", "System Domain", system ? ADDRESS(system) : UNKNOWN);
    sos_field(sheet, "domain", "Domain 1", ADDRESS(domain));
    sos_field(sheet, "name", "Name", TEXT(name));
    sheet_table(sheet, "assemblies", columns);
    const AddressList *modules = loader_modules(runtime);
    VECTOR_EACH (address, modules) {
        LoadedModule *module = loader_module(runtime, *address);
        const char *own = module ? loader_module_name(runtime, module) : NULL;
        if (module)
            SHEET_ROW(sheet, ADDRESS(module->data.assembly), ADDRESS(*address), TEXT(own), TEXT(module->path),
                      TEXT(module->path ? module->path : own));
    }
    sheet_end(sheet);
    return NULL;
}

static LoadedModule *module_of_assembly(Runtime *runtime, Address assembly)
{
    const AddressList *modules = loader_modules(runtime);
    VECTOR_EACH (address, modules) {
        LoadedModule *module = loader_module(runtime, *address);
        if (module && module->data.assembly == assembly)
            return module;
    }
    return NULL;
}

static void write_identity(Sheet *sheet, Runtime *runtime, LoadedModule *module)
{
    sos_field(sheet, "name", "Name", TEXT(module->path ? module->path : loader_module_name(runtime, module)));
    sos_field(sheet, "assembly", "Assembly", ADDRESS(module->data.assembly));
    sos_field(sheet, "module", "Module", ADDRESS(module->data.address));
    sos_field(sheet, "dynamic", "Dynamic", FLAG(module->data.is_dynamic != 0));
}

static Error *dump_assembly(Shell *shell, const Request *request)
{
    Runtime *runtime;
    Address address;
    Error *error = managed_operands(shell, request, NULL, 1, &address, &runtime);
    if (error)
        return error;
    LoadedModule *module = module_of_assembly(runtime, address);
    if (!module)
        return runtime_error(runtime, "no assembly is at 0x%lx; 'dumpdomain' lists them", address);
    AddressList domains = runtime_list(runtime, SOS_DOMAIN_LIST, 0);
    sos_field(&shell->sheet, "domain", "Parent Domain", domains.count ? ADDRESS(domains.items[0]) : UNKNOWN);
    free(domains.items);
    write_identity(&shell->sheet, runtime, module);
    return NULL;
}

static void write_types(Sheet *sheet, Runtime *runtime, Address module, unsigned map)
{
    static const Column columns[] = {{"method_table", "MT", 16}, {"token", "Token", 8}, {"name", "Name", 0}, {0}};
    VisitList visits = {0};
    (void)SOS_CALL(runtime, SOS_MODULE_MAP, VALUE(map), VALUE(module), VISITOR(&visits), VALUE(0));
    sheet_line(sheet, "%s", "");
    sheet_line(sheet, "Types %s in this module", map == MAP_DEFINED ? "defined" : "referenced");
    sheet_table(sheet, map == MAP_DEFINED ? "defined_types" : "referenced_types", columns);
    VECTOR_EACH (visit, &visits) {
        ManagedType *type = type_at(runtime, visit->words[1]);
        Token token = token_of(map == MAP_DEFINED ? TABLE_TYPE_DEF : TABLE_TYPE_REF, (uint32_t)visit->words[0]);
        if (type)
            SHEET_ROW(sheet, ADDRESS(type->address), HEX(token, 8), TEXT(type_name(runtime, type)));
    }
    sheet_end(sheet);
    free(visits.items);
}

static Error *dump_module(Shell *shell, const Request *request)
{
    Runtime *runtime;
    Address address;
    bool with_types = false;
    Error *error = managed_operands(shell, request, &with_types, 1, &address, &runtime);
    if (error)
        return error;
    LoadedModule *module = loader_has_module(runtime, address) ? loader_module(runtime, address) : NULL;
    if (!module)
        return runtime_error(runtime, "no module is at 0x%lx; 'dumpdomain' lists them", address);
    Sheet *sheet = &shell->sheet;
    write_identity(sheet, runtime, module);
    sos_field(sheet, "base", "BaseAddress", module->data.base ? ADDRESS(module->data.base) : UNKNOWN);
    sos_field(sheet, "loader_allocator", "LoaderAllocator", ADDRESS(module->data.loader_allocator));
    if (module->data.metadata_size) {
        sos_field(sheet, "metadata", "MetaData start address", ADDRESS(module->data.metadata));
        sos_size_field(sheet, "metadata_size", "MetaData size", module->data.metadata_size);
    }
    if (with_types) {
        write_types(sheet, runtime, address, MAP_DEFINED);
        write_types(sheet, runtime, address, MAP_REFERENCED);
    }
    return NULL;
}

const ShellCommand loader_commands[] = {
    {"dumpdomain", "[DOMAIN]", "list the loaded assemblies and their modules", "dumpdomain", NEEDS_STILLNESS,
     dump_domain, NULL},
    {"dumpassembly", "ASSEMBLY", "show an assembly", "dumpassembly 55c4d5eb0480", NEEDS_STILLNESS, dump_assembly, NULL},
    {"dumpmodule", "[-mt] MODULE", "show a module, and its types", "dumpmodule -mt 7f8b81f21a30", NEEDS_STILLNESS,
     dump_module, module_options},
    {0},
};
