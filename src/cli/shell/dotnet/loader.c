#include "cli/shell/dotnet/loader.h"

#include <stdlib.h>
#include <string.h>

#include "cli/shell/dotnet/operands.h"
#include "dotnet/loader.h"
#include "dotnet/loader_heaps.h"
#include "dotnet/types.h"

enum { SOS_DOMAIN_DATA = 6, SOS_DOMAIN_NAME, MAP_DEFINED = 0, MAP_REFERENCED, STAGE_OPEN = 3 };

#define RULE "--------------------------------------"

typedef struct {
    Address address;
    Address unused;
    Address heaps[3];
    Address more_unused[2];
    uint32_t counts[3];
    uint32_t stage;
} SosDomain;

static const Option module_options[] = {
    {"mt", NULL, "also the loaded types that it defines and refers to", OPTION_FLAG, .offset = 0},
    {0},
};

/* SOS begins the values of this command in one column. */
static void write_aligned(Sheet *sheet, const char *label, const char *value)
{
    enum { LABEL_WIDTH = 20 };
    sheet_line(sheet, "%s:%*s %s", label, (int)(LABEL_WIDTH - min_u64(strlen(label), LABEL_WIDTH)), "", value);
}

static void write_aligned_address(Sheet *sheet, const char *label, Address address)
{
    write_aligned(sheet, label, write_hex_text(&(HexText){""}, address, 2 * sizeof address));
}

static void write_heap_size(Sheet *sheet, const char *label, const char *blocks, uint64_t size)
{
    AUTO_FREE char *text = format_text("%sSize: 0x%lx (%lu) bytes total.", blocks, size, size);
    write_aligned(sheet, label, text);
}

static void write_loader_heap(Sheet *sheet, const LoaderHeap *heap)
{
    size_t capacity = heap->blocks.count * 3 * sizeof(HexText) + KIB;
    AUTO_FREE char *blocks = allocate(capacity, 1);
    Writer writer = writer_over(blocks, capacity);
    VECTOR_EACH (block, &heap->blocks)
        writer_format(&writer, "%lx(%lx:%lx) ", block->range.start, block->range.end - block->range.start,
                      block->committed);
    write_heap_size(sheet, heap->name, blocks, heap->committed);
    sheet_object(sheet, NULL, NULL);
    sheet_field(sheet, "owner", NULL, TEXT(heap->owner));
    sheet_field(sheet, "owner_address", NULL, ADDRESS(heap->owner_address));
    sheet_field(sheet, "name", NULL, TEXT(heap->name));
    sheet_field(sheet, "blocks", NULL, NUMBER(heap->blocks.count));
    sheet_field(sheet, "reserved", NULL, NUMBER(heap->reserved));
    sheet_field(sheet, "committed", NULL, NUMBER(heap->committed));
    sheet_end(sheet);
}

/* The heaps of one owner. Returns the first of the next. */
static const LoaderHeap *write_owner(Sheet *sheet, const LoaderHeap *first, const LoaderHeap *end, uint64_t *total)
{
    uint64_t own = 0;
    write_aligned_address(sheet, first->owner, first->owner_address);
    if (first->allocator)
        write_aligned_address(sheet, "LoaderAllocator", first->allocator);
    const LoaderHeap *heap = first;
    for (; heap < end && heap->owner_address == first->owner_address; heap++) {
        write_loader_heap(sheet, heap);
        own += heap->committed;
    }
    write_heap_size(sheet, "Total size", "", own);
    sheet_line(sheet, RULE);
    *total += own;
    return heap;
}

/* Some writers of cores mark every page as readable. */
static bool seems_all_committed(const LoaderHeaps *heaps)
{
    VECTOR_EACH (heap, heaps)
        if (heap->committed < heap->reserved)
            return false;
    return heaps->count > 0;
}

Error *shell_write_loader_heaps(Shell *shell)
{
    Runtime *runtime;
    CLEANUP(loader_heaps_deinit) LoaderHeaps heaps = {0};
    Error *error = subject_runtime(&shell->subject, &runtime);
    if (error || (error = loader_heaps_read(runtime, &heaps)))
        return error;
    if (!target_is_live(runtime->target) && seems_all_committed(&heaps))
        text_list_add_once(
            &shell->subject.notes,
            copy_text("this core does not tell which pages are committed, so the sizes are as reserved"));
    uint64_t total = 0;
    Sheet *sheet = &shell->sheet;
    sheet_line(sheet, "Loader Heap:");
    sheet_line(sheet, RULE);
    sheet_list(sheet, "loader_heaps", NULL);
    for (const LoaderHeap *heap = heaps.items; heap && heap < heaps.items + heaps.count;)
        heap = write_owner(sheet, heap, heaps.items + heaps.count, &total);
    sheet_end(sheet);
    write_heap_size(sheet, "Total LoaderHeap size", "", total);
    sheet_field(sheet, "loader_bytes", NULL, NUMBER(total));
    return NULL;
}

static void write_domain(Sheet *sheet, Runtime *runtime, const char *title, Address domain, const char *name)
{
    static const char *const heaps[] = {"LowFrequencyHeap", "HighFrequencyHeap", "StubHeap"};
    SosDomain data;
    bool is_known = SOS_CALL(runtime, SOS_DOMAIN_DATA, VALUE(domain), OUT(&data));
    sheet_line(sheet, RULE);
    write_aligned_address(sheet, title, domain);
    for (size_t i = 0; is_known && i < COUNT_OF(heaps); i++)
        write_aligned_address(sheet, heaps[i], data.heaps[i]);
    if (is_known && data.stage == STAGE_OPEN)
        write_aligned(sheet, "Stage", "OPEN");
    write_aligned(sheet, "Name", name && *name ? name : "None");
}

static const char *path_or_name(Runtime *runtime, LoadedModule *module)
{
    return module->path ? module->path : loader_module_name(runtime, module);
}

static void write_module_lines(Sheet *sheet, Runtime *runtime, LoadedModule *module)
{
    sheet_line(sheet, "  Module");
    sheet_line(sheet, "  %016lx    %s", module->data.address, path_or_name(runtime, module));
}

static void write_assembly(Sheet *sheet, Runtime *runtime, LoadedModule *module)
{
    AUTO_FREE char *text = format_text("%016lx %s[%s]", module->data.assembly,
                                       module->data.is_dynamic ? "(Dynamic) " : "", path_or_name(runtime, module));
    write_aligned(sheet, "Assembly", text);
    write_module_lines(sheet, runtime, module);
    sheet_line(sheet, "%s", "");
    sheet_object(sheet, NULL, NULL);
    sheet_field(sheet, "assembly", NULL, ADDRESS(module->data.assembly));
    sheet_field(sheet, "module", NULL, ADDRESS(module->data.address));
    sheet_field(sheet, "name", NULL, TEXT(loader_module_name(runtime, module)));
    sheet_field(sheet, "path", NULL, TEXT(module->path));
    sheet_end(sheet);
}

static void write_assemblies(Sheet *sheet, Runtime *runtime)
{
    sheet_list(sheet, "assemblies", NULL);
    const AddressList *modules = loader_modules(runtime);
    VECTOR_EACH (address, modules)
        if (!sheet_is_abandoned(sheet) && loader_module(runtime, *address))
            write_assembly(sheet, runtime, loader_module(runtime, *address));
    sheet_end(sheet);
}

/* Since .NET Core an assembly has one module, and a process one domain besides the system's. */
static Error *dump_domain(Shell *shell, const Request *request)
{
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
    sheet_field(sheet, "system_domain", NULL, system ? ADDRESS(system) : UNKNOWN);
    sheet_field(sheet, "domain", NULL, ADDRESS(domain));
    sheet_field(sheet, "name", NULL, TEXT(name));
    if (system && wanted != domain)
        write_domain(sheet, runtime, "System Domain", system, NULL);
    if (!wanted || wanted == domain) {
        write_domain(sheet, runtime, "Domain 1", domain, name);
        write_assemblies(sheet, runtime);
    }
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
    sos_field(sheet, "name", "Name", TEXT(path_or_name(runtime, module)));
    sos_field(sheet, "assembly", "Assembly", ADDRESS(module->data.assembly));
    sheet_field(sheet, "module", NULL, ADDRESS(module->data.address));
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
    write_module_lines(&shell->sheet, runtime, module);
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

static void write_maps(Sheet *sheet, const SosModule *module)
{
    static const char *const names[] = {"TypeDefToMethodTableMap", "TypeRefToMethodTableMap", "MethodDefToDescMap",
                                        "FieldDefToDescMap",       "MemberRefToDescMap",      "FileReferencesMap",
                                        "AssemblyReferencesMap"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        sos_field(sheet, NULL, names[i], module->maps[i] ? ADDRESS(module->maps[i]) : UNKNOWN);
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
    write_maps(sheet, &module->data);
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
