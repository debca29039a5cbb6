#include "dotnet/method_code.h"

#include "dotnet/loader.h"
#include "dotnet/objects.h"
#include "symbols/ecma/signature.h"

enum { SOS_IL_ADDRESS = 16, SOS_CODE_HEADER = 26, SOS_TYPE_SLOT = 38, KIND_JITTED = 1 };
enum { PROCESS_START_METHODS = 27, PROCESS_NEXT_METHOD, PROCESS_END_METHODS };
enum { TIERS_INTERFACE = 5, TIERED_VERSIONS = 3, SLOTS_INTERFACE = 15, SLOT_ENUMERATOR = 3, ENUMERATOR_NEXT = 6 };
enum { MAX_VERSIONS = 32, MAX_SLOTS = 64 * KIB, MAX_IL_BYTES = 16 * MIB, ROOM_FOR_CLAUSES = 256 * KIB };

typedef struct {
    Address gc_info;
    uint32_t kind;
    Address descriptor;
    Address start;
    uint32_t size;
    uint64_t unused[2];
} SosCodeHeader;

typedef struct {
    Address code;
    uint32_t tier;
    Address unused;
} SosVersion;

typedef struct {
    Address descriptor;
    Address entry;
    Address type;
    Address module;
    uint32_t token;
    uint32_t slot;
} SosSlot;

bool method_at(Runtime *runtime, Address descriptor, SosMethod *method)
{
    return descriptor && descriptor % sizeof descriptor == 0 &&
           SOS_CALL(runtime, SOS_METHOD_DATA, VALUE(descriptor), VALUE(0), OUT(method), VALUE(0), VALUE(0), VALUE(0));
}

char *method_descriptor_name(Runtime *runtime, const SosMethod *method)
{
    ManagedType *type = type_at(runtime, method->type);
    Metadata *metadata = loader_metadata(runtime, loader_module(runtime, method->module));
    if (type && metadata && !method->is_dynamic && metadata_has(metadata, method->token)) {
        char name[4 * KIB];
        Writer writer = WRITER_OVER(name);
        writer_format(&writer, "%s.%s", type_name(runtime, type),
                      metadata_string(metadata, method->token, METHOD_NAME));
        write_generic_parameters(&writer, metadata, method->token, 0);
        write_parameters(&writer, metadata, method->token);
        if (!metadata->failed)
            return copy_text(name);
    }
    char *name = runtime_name(runtime, SOS_METHOD_NAME, method->address);
    return name ? name : format_text("<method %lx>", method->address);
}

MethodCode method_code_at(Runtime *runtime, Address address)
{
    static const char *const kinds[] = {"NONE", "JIT", "PreJIT"};
    SosCodeHeader header;
    if (!address || !SOS_CALL(runtime, SOS_CODE_HEADER, VALUE(address), OUT(&header)))
        return (MethodCode){.kind = kinds[0]};
    return (MethodCode){header.descriptor,
                        {header.start, header.start + header.size},
                        kinds[header.kind < COUNT_OF(kinds) ? header.kind : 0],
                        header.kind == KIND_JITTED};
}

CodeVersions method_versions(Runtime *runtime, Address descriptor)
{
    static const char *const tiers[] = {"Unknown Tier",
                                        "MinOptJitted",
                                        "Optimized",
                                        "QuickJitted",
                                        "OptimizedTier1",
                                        "ReadyToRun",
                                        "OptimizedTier1OSR",
                                        "QuickJitted + Instrumented",
                                        "OptimizedTier1 + Instrumented"};
    SosVersion found[MAX_VERSIONS];
    uint32_t count;
    CodeVersions versions = {0};
    if (!SOS_LATER_CALL(runtime, TIERS_INTERFACE, TIERED_VERSIONS, VALUE(descriptor), VALUE(0), OUT(&found),
                        VALUE(MAX_VERSIONS), OUT(&count)))
        return versions;
    for (size_t i = 0; i < min_u64(count, MAX_VERSIONS); i++)
        if (found[i].code)
            *VECTOR_ADD(&versions) =
                (CodeVersion){found[i].code, tiers[found[i].tier < COUNT_OF(tiers) ? found[i].tier : 0]};
    return versions;
}

/* From .NET 9 on, a method has no entry point until it is needed, so the slots alone do not lead to all. */
static MethodSlots enumerate_slots(Runtime *runtime, DacObject enumerator)
{
    MethodSlots slots = {0};
    SosSlot slot;
    for (uint32_t count; slots.count < MAX_SLOTS &&
                         DAC_CALL(runtime->dac, enumerator, ENUMERATOR_NEXT, VALUE(1), OUT(&slot), OUT(&count)) >= 0 &&
                         count == 1;)
        *VECTOR_ADD(&slots) = (MethodSlot){slot.entry, slot.descriptor};
    dac_release(runtime->dac, enumerator);
    return slots;
}

MethodSlots type_methods(Runtime *runtime, const ManagedType *type)
{
    DacObject enumerator;
    if (runtime->sos[SLOTS_INTERFACE] &&
        SOS_LATER_CALL(runtime, SLOTS_INTERFACE, SLOT_ENUMERATOR, VALUE(type->address), OUT(&enumerator)) && enumerator)
        return enumerate_slots(runtime, enumerator);
    MethodSlots slots = {0};
    Address entry;
    for (unsigned i = 0; i < type->data.methods; i++)
        if (SOS_CALL(runtime, SOS_TYPE_SLOT, VALUE(type->address), VALUE(i), OUT(&entry)))
            *VECTOR_ADD(&slots) = (MethodSlot){entry, method_code_at(runtime, entry).descriptor};
    return slots;
}

static Cursor read_bytes(Runtime *runtime, Address address, uint64_t size, void **bytes)
{
    size = min_u64(size, MAX_IL_BYTES);
    *bytes = allocate(size + 1, 1);
    return cursor_over(*bytes, runtime_read(runtime, address, *bytes, size));
}

static Error *dynamic_il(Runtime *runtime, const SosMethod *method, IlBody *body, void **bytes)
{
    Instance resolver = field_instance(runtime, object_at(runtime, method->dynamic_method), "_resolver");
    ArrayLayout code = array_layout(runtime, field_instance(runtime, resolver, "m_code"));
    *body = (IlBody){.code = read_bytes(runtime, code.first, code.count, bytes),
                     .max_stack = (uint32_t)field_number(runtime, resolver, "m_stackSize")};
    return code.count && cursor_left(&body->code) == code.count
               ? NULL
               : runtime_error(runtime, "the runtime has not kept the IL of this dynamic method");
}

Error *method_il(Runtime *runtime, const SosMethod *method, IlBody *body, void **bytes)
{
    *bytes = NULL;
    if (method->is_dynamic)
        return dynamic_il(runtime, method, body, bytes);
    Metadata *metadata = loader_metadata(runtime, loader_module(runtime, method->module));
    if (!metadata)
        return runtime_error(runtime, "the metadata of its module cannot be read");
    uint32_t relative = metadata_number(metadata, method->token, METHOD_BODY);
    if (loader_module(runtime, method->module)->data.is_dynamic)
        return error_create(0, "the IL of a method that Reflection.Emit has made is not read");
    if (!relative)
        return error_create(0, "it has no IL: it is abstract or external, or the runtime provides it");
    Address address;
    uint8_t header[IL_HEADER_BYTES];
    if (!SOS_CALL(runtime, SOS_IL_ADDRESS, VALUE(method->module), VALUE(relative), OUT(&address)))
        return runtime_error(runtime, "its IL cannot be found");
    uint64_t size = il_code_size(cursor_over(header, runtime_read(runtime, address, header, sizeof header)));
    return il_read_body(read_bytes(runtime, address, size + ROOM_FOR_CLAUSES, bytes), body)
               ? NULL
               : error_create(0, "its IL at 0x%lx is damaged, or cannot be read", address);
}

Address method_prologue_end(Runtime *runtime, Address entry)
{
    enum { METHOD_IL_MAP = 14, IL_PROLOGUE = -2, FIRST_ROWS = 8 };
    struct {
        int32_t il_offset;
        Range code;
        uint32_t source;
    } rows[FIRST_ROWS];
    uint32_t count = 0;
    DacObject method = method_instance_at(runtime, entry);
    DAC_CALL(runtime->dac, method, METHOD_IL_MAP, VALUE(FIRST_ROWS), OUT(&count), OUT(&rows));
    dac_release(runtime->dac, method);
    Range code = method_code_at(runtime, entry).range;
    for (size_t i = 0; i < min_u64(count, FIRST_ROWS); i++)
        if (rows[i].il_offset == IL_PROLOGUE && rows[i].code.start == entry && range_holds(code, rows[i].code.end))
            return rows[i].code.end;
    return entry;
}

DacObject method_instance_at(Runtime *runtime, Address address)
{
    uint64_t search;
    DacObject method = 0;
    if (DAC_CALL(runtime->dac, runtime->process, PROCESS_START_METHODS, VALUE(address), VALUE(0), OUT(&search)) != 0)
        return 0;
    DAC_CALL(runtime->dac, runtime->process, PROCESS_NEXT_METHOD, IN_OUT(&search), OUT(&method));
    DAC_CALL(runtime->dac, runtime->process, PROCESS_END_METHODS, VALUE(search));
    return method;
}
