/* Where static fields are kept. From .NET 9 on each type has its own two areas, for references and for values. .NET 8
 * has two for each module, and a table of further ones for generic and dynamic types. */
#include "dotnet/loader.h"
#include "dotnet/types.h"

enum { STATICS_INTERFACE = 14, STATICS_BASE = 3, THREAD_STATICS_BASE, SOS_THREAD_STATICS = 58 };

/* Of .NET 8's method table. The optional members follow one word for each chunk of virtual methods. */
enum { LOADER_MODULE_OFFSET = 24, METHOD_TABLE_BYTES = 64, VIRTUALS_IN_CHUNK = 8, MAX_WORDS_BEFORE_STATICS = 6 };
enum { TABLE_LENGTH_OFFSET = 16, ENTRY_BYTES = 16, ENTRY_IS_COLLECTIBLE = 8 };

typedef struct {
    uint64_t unused[3];
    Address table;
    Address references;
    Address values;
} Bases;

static Address word_at(Runtime *runtime, Address address)
{
    return runtime_number(runtime, address, sizeof address);
}

/* The DAC does not give it. It follows the pointer to the type's own copies of its static fields, and each of those
 * begins with the type. */
static uint64_t number_in_table(Runtime *runtime, const ManagedType *type)
{
    size_t chunks = ((size_t)type->data.virtuals + VIRTUALS_IN_CHUNK - 1) / VIRTUALS_IN_CHUNK;
    Address at = type->address + METHOD_TABLE_BYTES + chunks * sizeof at;
    for (size_t i = 0; i < MAX_WORDS_BEFORE_STATICS; i++, at += sizeof at)
        if (word_at(runtime, word_at(runtime, at)) == type->address)
            return word_at(runtime, at + sizeof at);
    return UINT64_MAX;
}

static Bases generic_bases(Runtime *runtime, const ManagedType *type)
{
    Bases module;
    uint64_t number = number_in_table(runtime, type);
    if (!SOS_CALL(runtime, SOS_MODULE_STATICS, VALUE(word_at(runtime, type->address + LOADER_MODULE_OFFSET)),
                  OUT(&module)) ||
        !module.table || number >= word_at(runtime, module.values + TABLE_LENGTH_OFFSET))
        return (Bases){0};
    Address row = module.table + number * ENTRY_BYTES, entry = word_at(runtime, row);
    if (!entry || word_at(runtime, row + sizeof row) & ENTRY_IS_COLLECTIBLE)
        return (Bases){0};
    return (Bases){.references = word_at(runtime, entry), .values = entry};
}

static Address within(const Bases *bases, const ManagedField *field)
{
    bool is_reference = element_is_reference(field->element) || field->element == ELEMENT_VALUE_TYPE;
    Address base = is_reference ? bases->references : bases->values;
    return base ? base + field->offset : 0;
}

Address static_address(Runtime *runtime, const ManagedField *field)
{
    Bases bases = {0};
    const ManagedType *owner = type_at(runtime, field->owner);
    if (!owner || !field->is_static || field->is_thread_static || field->is_in_image)
        return 0;
    if (runtime->sos[STATICS_INTERFACE])
        (void)SOS_LATER_CALL(runtime, STATICS_INTERFACE, STATICS_BASE, VALUE(field->owner), OUT(&bases.values),
                             OUT(&bases.references));
    else if (owner->data.is_dynamic)
        bases = generic_bases(runtime, owner);
    else
        (void)SOS_CALL(runtime, SOS_MODULE_STATICS, VALUE(owner->data.module), OUT(&bases));
    return within(&bases, field);
}

Address thread_static_address(Runtime *runtime, const ManagedField *field, Address thread)
{
    Bases bases = {0};
    const ManagedType *owner = type_at(runtime, field->owner);
    const LoadedModule *module = owner ? loader_module(runtime, owner->data.module) : NULL;
    if (!module || !thread || !field->is_thread_static)
        return 0;
    if (runtime->sos[STATICS_INTERFACE])
        (void)SOS_LATER_CALL(runtime, STATICS_INTERFACE, THREAD_STATICS_BASE, VALUE(field->owner), VALUE(thread),
                             OUT(&bases.values), OUT(&bases.references));
    else if (!owner->data.is_dynamic)
        (void)SOS_CALL(runtime, SOS_THREAD_STATICS, VALUE(thread), VALUE(module->data.index), OUT(&bases));
    return within(&bases, field);
}
