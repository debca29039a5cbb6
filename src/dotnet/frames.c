#include "dotnet/frames.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/system.h"
#include "base/text.h"
#include "dotnet/gc_pattern.h"
#include "dotnet/loader.h"
#include "dotnet/method_code.h"
#include "dotnet/stack_walk.h"
#include "symbols/ecma/method_name.h"

enum { METHOD_IL_OFFSETS = 12, IL_PROLOGUE = -2, IL_EPILOGUE = -3, FINGERPRINT_BYTES = 256 };
enum { TRIES = 2, PATIENCE_MILLISECONDS = 10000, RESTART_MILLISECONDS = 50 };

typedef struct {
    Range code;
    MethodParts parts;
    ManagedPlace place; /* it owns the texts */
    uint64_t fingerprint;
    bool lacks_offsets; /* the DAC has failed at them */
} Method;

/* What a recorded frame needs. */
typedef struct {
    const ManagedPlace *place;
    bool hides_caller;
} Call;

struct ManagedCode {
    Runtime *runtime;
    VECTOR(Method) methods; /* by address */
    ThreadStacks stacks;
    Index call_places; /* by return address, in code that stays */
    VECTOR(Call) calls;
    Address plain_method; /* the code of one that is not generic, and stays */
    bool is_aged;
    uint64_t wasted; /* milliseconds, on questions that the DAC has failed at */
};

ManagedCode *managed_code_create(Runtime *runtime)
{
    ManagedCode *code = NEW(ManagedCode);
    code->runtime = runtime;
    return code;
}

static void method_deinit(Method *method)
{
    free(method->parts.items);
    free((char *)method->place.function);
    free((char *)method->place.module.name);
}

void managed_code_destroy(ManagedCode *code)
{
    if (!code)
        return;
    VECTOR_EACH (method, &code->methods)
        method_deinit(method);
    free(code->methods.items);
    free(code->stacks.items);
    free(code->calls.items);
    index_deinit(&code->call_places);
    free(code);
}

void managed_code_age(ManagedCode *code)
{
    code->is_aged = target_is_live(code->runtime->target);
}

size_t managed_code_read(ManagedCode *code, Address address, void *out, size_t size)
{
    return runtime_read(code->runtime, address, out, size);
}

static uint64_t fingerprint_of(Runtime *runtime, Range code)
{
    uint8_t bytes[sizeof(Address) + FINGERPRINT_BYTES];
    Address start = code.start - sizeof(Address);
    size_t size = runtime_read(runtime, start, bytes, min_u64(code.end - start, sizeof bytes));
    return hash_bytes(0, bytes, size) | 1;
}

static Method *known_method(const ManagedCode *code, Address address)
{
    return (Method *)ranges_find(code->methods.items, code->methods.count, sizeof(Method), address);
}

static bool is_current(Runtime *runtime, const Method *method)
{
    return !method->fingerprint || method->fingerprint == fingerprint_of(runtime, method->code);
}

bool managed_code_holds(ManagedCode *code, Address start, uint64_t fingerprint)
{
    const Method *method = known_method(code, start);
    return method && method->code.start == start && method->fingerprint == fingerprint &&
           is_current(code->runtime, method);
}

static bool can_ask(ManagedCode *code)
{
    Runtime *runtime = code->runtime;
    if (code->wasted >= PATIENCE_MILLISECONDS)
        return false;
    Error *error = runtime_ready(runtime);
    bool is_ready = !error;
    if (error && (runtime->refusal || !target_is_live(runtime->target)))
        text_list_add_once(&runtime->notes, format_text("managed frames have no names: %s", error->message));
    error_destroy(error);
    return is_ready;
}

/* The DAC's name has the signature too. Stubs and dynamic methods belong to a class that is made up. */
static char *name_by_dac(Runtime *runtime, Address method)
{
    AUTO_FREE char *name = runtime_name(runtime, SOS_METHOD_NAME, method);
    return name ? copy_text_prefix(name, strcspn(name, "(")) : NULL;
}

static ManagedPlace identify(Runtime *runtime, const SosMethod *data)
{
    LoadedModule *module = loader_module(runtime, data->module);
    Metadata *metadata = data->is_dynamic ? NULL : loader_metadata(runtime, module);
    if (!metadata || token_table(data->token) != TABLE_METHOD || !metadata_has(metadata, data->token))
        return (ManagedPlace){name_by_dac(runtime, data->address), .il_offset = NO_IL_OFFSET};
    if (module->data.is_dynamic) /* no file or PDB goes with it */
        return (ManagedPlace){method_name(metadata, data->token), .il_offset = NO_IL_OFFSET};
    Token own = token_of(TABLE_MODULE, 1);
    ManagedPlace place = {
        .module = {copy_text(module->path ? module->path : metadata_string(metadata, own, MODULE_NAME)),
                   .has_mvid = true},
        .token = data->token};
    memcpy(place.module.mvid, metadata_guid(metadata, own, MODULE_MVID).bytes, MVID_BYTES);
    place.function = method_name(metadata, data->token);
    return place;
}

static bool may_be_freed(Runtime *runtime, const SosMethod *data)
{
    return target_is_live(runtime->target) && (data->is_dynamic || type_loader_handle(runtime, data->type));
}

/* Those that it overlaps have been freed. */
static Method *insert(ManagedCode *code, Method method)
{
    size_t count = 0, place = 0;
    VECTOR_EACH (old, &code->methods) {
        place += old->code.end <= method.code.start;
        if (old->code.end > method.code.start && old->code.start < method.code.end)
            method_deinit(old);
        else
            code->methods.items[count++] = *old;
    }
    code->methods.count = count;
    VECTOR_ADD(&code->methods);
    Method *at = code->methods.items + place;
    memmove(at + 1, at, (count - place) * sizeof *at);
    *at = method;
    return at;
}

/* The headers of the file that is mapped at the address, or 0. Its first sections map their page again. */
static Address image_at(const Runtime *runtime, Address address)
{
    const Mapping *own = mappings_find(runtime->mappings, address);
    Address start = 0;
    VECTOR_EACH (mapping, runtime->mappings)
        if (own && mapping <= own && mapping->offset == 0 && !mapping->executable && !mapping->writable && *own->path &&
            text_equal(mapping->path, own->path))
            start = mapping->range.start;
    return start;
}

/* In a composite build, the code of many assemblies is in one image that is none of theirs. */
static MethodParts precompiled_parts(Runtime *runtime, Range code, Address module_address)
{
    const LoadedModule *module = loader_module(runtime, module_address);
    MethodParts parts = parts_of_precompiled(runtime, code, module ? module->data.base : 0);
    return parts.count ? parts : parts_of_precompiled(runtime, code, image_at(runtime, code.start));
}

static Method *discover(ManagedCode *code, Address address)
{
    Runtime *runtime = code->runtime;
    if (code->is_aged)
        runtime_refresh(runtime);
    code->is_aged = false;
    MethodCode found = method_code_at(runtime, address);
    Range range = found.range;
    SosMethod data;
    if (range.start >= range.end || !range_holds(range, address) || !method_at(runtime, found.descriptor, &data))
        return NULL;
    MethodParts parts = found.is_jitted ? parts_of_compiled(runtime, range, found.descriptor)
                                        : precompiled_parts(runtime, range, data.module);
    Method method = {range, parts, identify(runtime, &data),
                     .fingerprint = may_be_freed(runtime, &data) ? fingerprint_of(runtime, range) : 0};
    if (!dac_failure(runtime->dac))
        return insert(code, method);
    method_deinit(&method);
    return NULL;
}

/* To find a generic method, the DAC goes through all loaded types, and may crash. The offsets depend on the address
 * alone, so they are asked of the method at `through`. */
static uint32_t il_offset_at(Runtime *runtime, Address address, Address through)
{
    DacObject method = method_instance_at(runtime, through);
    uint32_t offset, count;
    bool is_known =
        DAC_CALL(runtime->dac, method, METHOD_IL_OFFSETS, VALUE(address), VALUE(1), OUT(&count), OUT(&offset)) >= 0;
    dac_release(runtime->dac, method);
    return !is_known || !count               ? NO_IL_OFFSET
           : offset == (uint32_t)IL_PROLOGUE ? 0
           : offset >= (uint32_t)IL_EPILOGUE ? NO_IL_OFFSET
                                             : offset;
}

static CodeFacts ask_about(ManagedCode *code, Address pc, bool exact)
{
    Runtime *runtime = code->runtime;
    Address address = pc - !exact;
    Method *method = known_method(code, address);
    if (!(method && is_current(runtime, method)) && !(method = discover(code, address)))
        return (CodeFacts){.kind = dac_failure(runtime->dac) ? CODE_UNASKED : CODE_STUB};
    ManagedPlace place = method->place;
    bool is_generic = !place.function || memchr(place.function, '<', strcspn(place.function, "("));
    code->plain_method = is_generic || method->fingerprint || !place.token ? code->plain_method : address;
    Address through = is_generic && code->plain_method ? code->plain_method : address;
    place.il_offset = place.token && !method->lacks_offsets ? il_offset_at(runtime, address, through) : NO_IL_OFFSET;
    method->lacks_offsets |= dac_failure(runtime->dac) != NULL;
    CodeFacts facts = {CODE_METHOD, symbolizer_keep_place(runtime->symbolizer, &place), .start = method->code.start,
                       .fingerprint = method->fingerprint};
    VECTOR_EACH (part, &method->parts)
        if (range_holds(part->code, address))
            facts.has_row = part_find_row(runtime, part, method->code, pc, exact, &facts.row);
    return facts;
}

/* Whether the DAC has failed at a question that began at `start`. */
static bool has_failed(ManagedCode *code, uint64_t start)
{
    bool failed = dac_failure(code->runtime->dac);
    code->wasted += failed ? RESTART_MILLISECONDS + (system_nanoseconds(CLOCK_MONOTONIC) - start) / 1000000 : 0;
    return failed;
}

/* The DAC may crash on what a running process is changing. Then it is started again. */
CodeFacts managed_code_at(ManagedCode *code, Address pc, bool exact)
{
    CodeFacts facts = {.kind = CODE_UNASKED};
    const char *failure = NULL;
    for (unsigned i = 0; i < TRIES && can_ask(code); i++) {
        uint64_t start = system_nanoseconds(CLOCK_MONOTONIC);
        facts = ask_about(code, pc, exact);
        if (!has_failed(code, start))
            return facts;
        failure = dac_failure(code->runtime->dac);
    }
    if (failure)
        text_list_add_once(&code->runtime->notes, format_text("some managed frames lack names or lines: %s", failure));
    return facts;
}

const MethodParts *managed_code_parts(ManagedCode *code, Address address)
{
    static const MethodParts none;
    const Method *method =
        managed_code_at(code, address, true).kind == CODE_METHOD ? known_method(code, address) : NULL;
    return method ? &method->parts : &none;
}

bool managed_code_resume(ManagedCode *code, const Registers *first, Address last, Registers *found)
{
    if (!can_ask(code))
        return false;
    uint64_t start = system_nanoseconds(CLOCK_MONOTONIC);
    if (target_is_live(code->runtime->target) || !code->stacks.count) {
        free(code->stacks.items);
        code->stacks = runtime_stacks(code->runtime);
    }
    bool is_found = false;
    VECTOR_EACH (thread, &code->stacks)
        if (!is_found && range_holds(thread->stack, last))
            is_found = find_managed_frame(code->runtime, thread->inner_tid, first, last, found);
    return !has_failed(code, start) && is_found;
}

/* The agent has followed the frame pointer, which passes over the caller of a method that keeps none. */
static Call call_at(ManagedCode *code, Address pc, bool exact)
{
    size_t place = exact ? NOT_INDEXED : index_find(&code->call_places, pc);
    if (place != NOT_INDEXED)
        return code->calls.items[place];
    CodeFacts facts = managed_code_at(code, pc, exact);
    Call call = {facts.place, facts.has_row && facts.row.registers[REGISTER_BP].how == CFI_UNCHANGED};
    if (!exact && facts.kind == CODE_METHOD && !facts.fingerprint) {
        index_intern(&code->call_places, pc, code->calls.count);
        *VECTOR_ADD(&code->calls) = call;
    }
    return call;
}

void managed_code_name_stack(ManagedCode *code, RecordStack *stack)
{
    for (RecordFrame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        if (!frame_is_generated(frame))
            continue;
        Call call = call_at(code, frame->pc, frame->exact);
        frame->managed = call.place;
        if (call.hides_caller && !frame->gap.frames && frame + 1 < stack->frames + stack->count)
            frame->gap.frames = UNCOUNTED_FRAMES;
    }
}
