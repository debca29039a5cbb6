/* What the addresses in .NET code stand for. */
#include "code/referent_parts.h"

#include <stdlib.h>
#include <string.h>

#include "code/patch/ledger.h"
#include "code/stubs.h"
#include "dotnet/method_code.h"
#include "dotnet/objects.h"

enum { SOS_HELPER_NAME = 28, MAX_HOPS = 4, MAX_LOADS = 2, MAX_HELPER_NAME = 256 };

/* The DAC may crash when it is asked about an address that is not what the question takes it for. */
static void revive(Runtime *runtime)
{
    if (runtime->dac && dac_failure(runtime->dac))
        error_destroy(runtime_ready(runtime));
}

static char *descriptor_name(Runtime *runtime, Address descriptor)
{
    SosMethod method;
    char *name = method_at(runtime, descriptor, &method) ? method_descriptor_name(runtime, &method) : NULL;
    revive(runtime);
    return name;
}

static char *helper_name(Runtime *runtime, Address address)
{
    char name[MAX_HELPER_NAME + 1] = "";
    uint32_t needed;
    return SOS_CALL(runtime, SOS_HELPER_NAME, VALUE(address), VALUE(MAX_HELPER_NAME), OUT_ARRAY(name, MAX_HELPER_NAME),
                    OUT(&needed)) &&
                   *name
               ? copy_text(name)
               : NULL;
}

static Referent follow_call(Subject *subject, Address address, const char *route)
{
    const Scene *scene = &subject->scene;
    for (unsigned hop = 0; hop < MAX_HOPS && address; hop++, route = "stub") {
        char *name = code_name_at(subject, address);
        if (name || (name = helper_name(scene->runtime, address)) || scene_module_at(scene, address))
            return (Referent){REFERENT_FUNCTION, name, .address = address, .route = route};
        Stub stub = stub_at(scene, address);
        if ((name = descriptor_name(scene->runtime, stub.argument)))
            return (Referent){REFERENT_FUNCTION, name, .route = "stub", .remark = copy_text("through the runtime")};
        if (!stub.target)
            break;
        address = stub.target;
    }
    const Mapping *mapping = mappings_find(&scene->mappings, address);
    bool is_in_assembly = mapping && strstr(mapping->path, ".dll");
    return (Referent){REFERENT_FUNCTION, .address = address, .route = route,
                      .remark = copy_text(is_in_assembly ? "not bound yet" : "a stub of the runtime")};
}

static bool is_pointer(const Scene *scene, Address address)
{
    return address % sizeof address == 0 && mappings_find(&scene->mappings, address);
}

static bool is_executable(const Scene *scene, Address address)
{
    const Mapping *mapping = mappings_find(&scene->mappings, address);
    return mapping && (mapping->executable || (!target_is_live(scene->target) && !mapping->writable));
}

static char *static_field_at(Runtime *runtime, Address descriptor, Address address)
{
    SosMethod method;
    ManagedType *type = method_at(runtime, descriptor, &method) ? type_at(runtime, method.type) : NULL;
    const ManagedFields *fields = type ? type_fields(runtime, type) : &(ManagedFields){0};
    VECTOR_EACH (field, fields)
        if (field->is_static && !field->is_thread_static && field->name && field->owner == type->address &&
            static_address(runtime, field) == address)
            return format_text("%s.%s", type_name(runtime, type), field->name);
    return NULL;
}

static Referent definition_at(Runtime *runtime, Address address, const char *route)
{
    ManagedType *type = type_at(runtime, address);
    revive(runtime);
    char *name = type ? copy_text(type_name(runtime, type)) : descriptor_name(runtime, address);
    return (Referent){type   ? REFERENT_TYPE
                      : name ? REFERENT_METHOD
                             : REFERENT_NONE,
                      name, .address = address, .route = route};
}

/* A slot that holds a type looks like an object of that type, but lies outside the collector's regions. */
static Instance collected_object(Namer *namer, Address address)
{
    Runtime *runtime = namer->subject->scene.runtime;
    if (!namer->heap)
        error_destroy(gc_layout_read(runtime, namer->heap = NEW(GcLayout)));
    return gc_region_at(namer->heap, address) || patch_ledger_has_object(runtime->target, address)
               ? object_at(runtime, address)
               : (Instance){0};
}

/* A literal is frozen, or else is held by a handle, for which precompiled code has a slot. */
static Referent object_behind(Namer *namer, Address address)
{
    const Scene *scene = &namer->subject->scene;
    Runtime *runtime = scene->runtime;
    for (unsigned loads = 0; loads <= MAX_LOADS && is_pointer(scene, address); loads++) {
        Instance object = collected_object(namer, address);
        char *text = string_text(runtime, object, MAX_LITERAL_BYTES);
        if (text)
            return (Referent){REFERENT_MANAGED_STRING,
                              .text = text,
                              .address = address,
                              .loads = loads,
                              .route = loads ? "slot" : NULL,
                              .remark = copy_text(loads ? "what the slot holds now" : NULL)};
        if (object.type)
            return (Referent){REFERENT_OBJECT, .address = address, .route = loads ? "slot" : NULL,
                              .remark =
                                  format_text("%s %s", loads ? "now holds a" : "a", type_name(runtime, object.type))};
        address = code_read_word(scene, address);
    }
    return (Referent){0};
}

static Referent slot_referent(Namer *namer, Address slot)
{
    const Scene *scene = &namer->subject->scene;
    Address word = code_read_word(scene, slot);
    Referent referent = is_pointer(scene, word) ? definition_at(scene->runtime, word, "slot") : (Referent){0};
    return referent.kind || !is_executable(scene, word) ? referent : follow_call(namer->subject, word, "slot");
}

static Referent ask_about(Namer *namer, const Reference *reference)
{
    const Scene *scene = &namer->subject->scene;
    Address address = reference->address;
    if (reference->kind == REFERS_TO_TARGET)
        return follow_call(namer->subject, address, NULL);
    if (reference->kind == REFERS_TO_MEMORY && reference->float_width)
        return is_executable(scene, address) ? constant_referent(scene, reference)
                                             : (Referent){REFERENT_UNKNOWN, .address = address};
    if (!mappings_find(&scene->mappings, address))
        return (Referent){0};
    char *name = static_field_at(scene->runtime, namer->function->descriptor, address);
    if (name)
        return (Referent){REFERENT_VARIABLE, name, .address = address};
    Referent referent = {0};
    bool is_word =
        is_pointer(scene, address) && (reference->kind != REFERS_TO_MEMORY || reference->width == sizeof address);
    if (is_word && reference->kind != REFERS_TO_MEMORY)
        referent = definition_at(scene->runtime, address, NULL);
    if (is_word && !referent.kind)
        referent = object_behind(namer, address);
    if (is_word && !referent.kind)
        referent = slot_referent(namer, address);
    if (!referent.kind && reference->kind != REFERS_TO_MEMORY && is_executable(scene, address))
        referent = follow_call(namer->subject, address, NULL);
    if (referent.kind && (referent.name || referent.kind != REFERENT_FUNCTION || reference->kind == REFERS_TO_MEMORY))
        return referent;
    referent_deinit(&referent);
    return (Referent){REFERENT_UNKNOWN, .address = address};
}

Referent managed_referent(Namer *namer, const Reference *reference)
{
    Runtime *runtime = namer->subject->scene.runtime;
    Referent referent = ask_about(namer, reference);
    if (runtime->dac && !dac_failure(runtime->dac))
        return referent;
    referent_deinit(&referent);
    revive(runtime);
    return (Referent){REFERENT_UNKNOWN, .address = reference->address};
}
