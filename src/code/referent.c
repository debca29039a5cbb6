#include "code/referent_parts.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "code/stubs.h"
#include "dotnet/method_code.h"
#include "symbols/demangle.h"

/* A program that is not position-independent lies low, where numbers look like addresses. */
#define HIGHEST_FIXED_ADDRESS ((Address)UINT32_MAX)

const char *const referent_kind_names[] = {"number",   "label", "function", "variable", "string", "string",
                                           "constant", "type",  "method",   "object",   "unknown"};

void referent_deinit(Referent *referent)
{
    free(referent->name);
    free(referent->text);
    free(referent->symbol);
    free(referent->remark);
}

void namer_deinit(Namer *namer)
{
    linkage_deinit(&namer->linkage);
    if (namer->heap)
        gc_layout_deinit(namer->heap);
    free(namer->heap);
}

char *function_label(const Function *function, Address address)
{
    size_t part = 0;
    while (part + 1 < function->ranges.count && !range_holds(function->ranges.items[part], address))
        part++;
    Address offset = address - function->ranges.items[part].start;
    return part > 1 ? format_text("cold%zu+0x%lx", part, offset) : format_text("%s+0x%lx", part ? "cold" : "", offset);
}

char *code_name_at(Subject *subject, Address address)
{
    const Scene *scene = &subject->scene;
    const char *symbol;
    Range part = function_part_at(scene, address, &symbol);
    if (symbol || scene_module_at(scene, address) || !scene->runtime || !scene->runtime->dac)
        return symbol ? name_with_offset(demangle(symbol), address - part.start) : NULL;
    SosMethod method;
    MethodCode code = method_code_at(scene->runtime, address);
    return range_holds(code.range, address) && method_at(scene->runtime, code.descriptor, &method)
               ? name_with_offset(method_descriptor_name(scene->runtime, &method), address - code.range.start)
               : NULL;
}

static const Link *link_at(Namer *namer, Address slot)
{
    const Scene *scene = &namer->subject->scene;
    int module = modules_at(&scene->modules, slot);
    if (module == NO_MODULE)
        return NULL;
    if (!namer->linkage.scene || namer->module != module) {
        linkage_deinit(&namer->linkage);
        namer->linkage = linkage_read(scene, namer->module = module);
    }
    return linkage_at(&namer->linkage, slot);
}

static bool is_code(const Scene *scene, Address address)
{
    const char *symbol;
    return function_part_at(scene, address, &symbol).end != 0;
}

/* The loader's own stand-ins for malloc and the like are no rivals. */
static const RecordModule *find_rival(const Scene *scene, const char *symbol, const RecordModule *winner)
{
    VECTOR_EACH (module, &scene->modules.records)
        if (module != winner && !text_after(path_basename(module->path), "ld-linux") &&
            !text_equal(module->path, VDSO_NAME) &&
            image_exports_function(symbolizer_image(scene->symbolizer, module, scene->view), symbol))
            return module;
    return NULL;
}

static char *explain_binding(Namer *namer, const Link *link, Address own, Referent *referent)
{
    const Scene *scene = &namer->subject->scene;
    if (!referent->address)
        return copy_text(target_is_file(scene->target) ? NULL
                         : link->kind == LINK_CALL     ? "not bound yet"
                                                       : "bound to nothing");
    const RecordModule *winner = scene_module_at(scene, referent->address),
                       *home = scene_module_at(scene, link->slot.start);
    const RecordModule *loser = !referent->symbol || referent->kind != REFERENT_FUNCTION ? NULL
                                : own && winner != home                                  ? home
                                : namer->seeks_rivals ? find_rival(scene, referent->symbol, winner)
                                                      : NULL;
    AUTO_FREE char *there =
        referent->kind == REFERENT_FUNCTION ? code_name_at(namer->subject, referent->address) : NULL;
    char text[8 * KIB];
    Writer writer = WRITER_OVER(text);
    if (there && !(referent->name && text_equal(there, referent->name)))
        writer_format(&writer, "%s ", there);
    if (winner)
        writer_format(&writer, "in %s", path_basename(winner->path));
    else
        writer_format(&writer, "at 0x%lx, in no module", referent->address);
    if (loser)
        writer_format(&writer, ", interposed over %s", path_basename(loser->path));
    referent->is_interposed = loser != NULL;
    return copy_text(text);
}

static Referent linked_referent(Namer *namer, const Link *link, const char *route)
{
    const Scene *scene = &namer->subject->scene;
    Address own;
    Referent referent = {REFERENT_VARIABLE, .route = route, .symbol = link_symbol(&namer->linkage, link, &own)};
    referent.name = referent.symbol ? demangle(referent.symbol) : NULL;
    if (link->kind == LINK_THREAD) {
        referent.remark = copy_text("thread-local");
        return referent;
    }
    referent.address = link_binding(&namer->linkage, link);
    bool is_called = link->kind == LINK_CALL || link->kind == LINK_CHOICE ||
                     link_is_to_function(&namer->linkage, link) || is_code(scene, referent.address);
    referent.kind = is_called ? REFERENT_FUNCTION : REFERENT_VARIABLE;
    if (!referent.symbol)
        referent.name =
            is_called ? code_name_at(namer->subject, link->value) : scene_variable_at(scene, link->value, 0);
    referent.remark = explain_binding(namer, link, own, &referent);
    return referent;
}

static Referent code_referent(Namer *namer, Address address)
{
    char *name = code_name_at(namer->subject, address);
    const Link *link = name ? NULL : link_at(namer, stub_at(&namer->subject->scene, address).slot);
    return link ? linked_referent(namer, link, "PLT") : (Referent){REFERENT_FUNCTION, name, .address = address};
}

static bool is_constant(const Scene *scene, Address address)
{
    const RecordModule *module = scene_module_at(scene, address);
    const Mapping *mapping = mappings_find(&scene->mappings, address);
    return !module ? mapping && !mapping->writable
                   : image_read_constant(symbolizer_image(scene->symbolizer, module, scene->view),
                                         address - module->bias, &(char){0}, 1) > 0;
}

static Referent data_referent(Namer *namer, const Reference *reference)
{
    enum { LEAST_NAMED_TEXT = 3 };
    const Scene *scene = &namer->subject->scene;
    Address address = reference->address;
    char *name = scene_variable_at(scene, address, 0);
    const Link *link = link_at(namer, address);
    if (!name && link && !link->is_variable && link->kind != LINK_COPY &&
        (link->kind == LINK_THREAD || reference->kind == REFERS_TO_MEMORY))
        return linked_referent(namer, link, "GOT");
    Referent referent = {name ? REFERENT_VARIABLE : REFERENT_UNKNOWN, .address = address,
                         .route = link && link->kind == LINK_COPY ? "copy" : NULL};
    if (reference->kind == REFERS_TO_MEMORY && is_constant(scene, address)) {
        referent = constant_referent(scene, reference);
    } else if (reference->kind != REFERS_TO_ARRAY && is_constant(scene, address)) {
        AUTO_FREE char *text = c_string_at(scene, address);
        if (text && (!name || strlen(text) >= LEAST_NAMED_TEXT))
            referent = (Referent){REFERENT_STRING, .text = copy_text(text), .address = address};
    }
    AUTO_FREE char *callee = link && link->is_variable && reference->kind == REFERS_TO_MEMORY
                                 ? code_name_at(namer->subject, link_binding(&namer->linkage, link))
                                 : NULL;
    referent.name = name;
    referent.remark = callee ? format_text("now points to %s", callee) : NULL;
    return referent;
}

static bool is_address(const Scene *scene, const Reference *reference)
{
    const RecordModule *module = scene_module_at(scene, reference->address);
    if (reference->kind != REFERS_TO_NUMBER && reference->kind != REFERS_TO_ARRAY)
        return reference->kind != REFERS_TO_NOTHING;
    return module && (reference->address > HIGHEST_FIXED_ADDRESS || (!module->bias && module->range.start));
}

/* Only a start counts for a number that merely falls into code. */
static Referent native_referent(Namer *namer, const Reference *reference)
{
    const Scene *scene = &namer->subject->scene;
    const char *symbol;
    Range part = function_part_at(scene, reference->address, &symbol);
    if (reference->kind != REFERS_TO_TARGET && (!part.end || reference->kind == REFERS_TO_MEMORY))
        return data_referent(namer, reference);
    bool is_sure = reference->kind == REFERS_TO_TARGET || reference->kind == REFERS_TO_ADDRESS ||
                   part.start == reference->address || (!symbol && stub_at(scene, reference->address).slot);
    return is_sure ? code_referent(namer, reference->address) : (Referent){0};
}

Referent referent_of(Namer *namer, const Reference *reference)
{
    const Scene *scene = &namer->subject->scene;
    const Function *function = namer->function;
    Address address = reference->address;
    if ((reference->kind == REFERS_TO_TARGET || reference->kind == REFERS_TO_ADDRESS) &&
        function_holds(function, address) && address != function->entry)
        return (Referent){REFERENT_LABEL, function_label(function, address), .address = address};
    if (reference->kind && function->descriptor && !scene_module_at(scene, address))
        return managed_referent(namer, reference);
    return is_address(scene, reference) ? native_referent(namer, reference) : (Referent){0};
}
