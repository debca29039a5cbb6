#include "code/steer/breakpoints.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/progress.h"
#include "base/text.h"
#include "code/function.h"
#include "code/steer/prologue.h"
#include "dotnet/method_code.h"
#include "symbols/elf/dwarf/code_search.h"

const char *const break_kind_names[] = {"function", "line", "address", "method", "exception", "signal"};

static uint64_t key_of(const RecordModule *module)
{
    return module ? hash_bytes(hash_word(0, module->bias), module->build_id, module->build_id_size) | 1 : 0;
}

bool breakpoint_is_at(const Breakpoint *breakpoint, Address address)
{
    VECTOR_EACH (place, &breakpoint->places)
        if (place->address == address)
            return true;
    return false;
}

static void add_place(Breakpoint *breakpoint, BreakPlace place)
{
    if (!breakpoint_is_at(breakpoint, place.address))
        *VECTOR_ADD(&breakpoint->places) = place;
}

typedef struct {
    Breakpoint *breakpoint;
    const Scene *scene;
    const RecordModule *module;
} Search;

static void add_found(void *context, Address offset)
{
    const Search *search = context;
    bool is_line = search->breakpoint->kind == BREAK_LINE;
    Address address = search->module->bias + offset;
    const Mapping *mapping = mappings_find(&search->scene->mappings, address);
    if (mapping && mapping->executable && range_holds(search->module->range, address))
        add_place(search->breakpoint, (BreakPlace){is_line ? past_native_prologue(search->scene, address) : address,
                                                   key_of(search->module), !is_line});
}

/* Nobody means the copies that libc has inlined into itself. */
static void search_module(Breakpoint *breakpoint, const Scene *scene, const RecordModule *module)
{
    Search search = {breakpoint, scene, module};
    if (breakpoint->kind == BREAK_ADDRESS) {
        if (text_equal(module->path, breakpoint->file))
            add_place(breakpoint, (BreakPlace){module->bias + breakpoint->value, key_of(module), false});
        return;
    }
    bool is_wanted = breakpoint->kind == BREAK_LINE
                         ? !is_runtime_library(module->path) || !breakpoint->places.count
                         : !is_runtime_library(module->path) && !strchr(breakpoint->text, '!');
    DwarfIndex *dwarf = is_wanted ? image_dwarf(symbolizer_image(scene->symbolizer, module, scene->view)) : NULL;
    if (dwarf && breakpoint->kind == BREAK_FUNCTION)
        dwarf_each_inlined_call(dwarf, breakpoint->text, add_found, &search);
    unsigned next =
        dwarf && breakpoint->kind == BREAK_LINE
            ? dwarf_each_start_of_line(dwarf, breakpoint->file, (unsigned)breakpoint->value, add_found, &search)
            : 0;
    breakpoint->next_line =
        next && (!breakpoint->next_line || next < breakpoint->next_line) ? next : breakpoint->next_line;
}

static void drop_unloaded(Breakpoint *breakpoint, const Scene *scene)
{
    size_t count = 0;
    VECTOR_EACH (place, &breakpoint->places)
        if (place->module == key_of(scene_module_at(scene, place->address)))
            breakpoint->places.items[count++] = *place;
    breakpoint->places.count = count;
    Index loaded = {0};
    VECTOR_EACH (module, &scene->modules.records)
        if (index_find(&breakpoint->searched, key_of(module)) != NOT_INDEXED)
            index_intern(&loaded, key_of(module), 0);
    index_deinit(&breakpoint->searched);
    breakpoint->searched = loaded;
}

/* Returns false if the loader has yet to choose the code for one. */
static bool search_symbols(Breakpoint *breakpoint, Subject *subject)
{
    CLEANUP(functions_deinit) FunctionList functions = functions_named(subject, breakpoint->text);
    bool is_settled = true;
    VECTOR_EACH (function, &functions) {
        const RecordModule *module = scene_module_at(&subject->scene, function->entry);
        is_settled &= !function->is_resolver;
        if (module && !function->is_resolver)
            add_place(breakpoint,
                      (BreakPlace){past_native_prologue(&subject->scene, function->entry), key_of(module), false});
    }
    return is_settled;
}

static void locate_native(Breakpoint *breakpoint, Subject *subject)
{
    const Scene *scene = &subject->scene;
    drop_unloaded(breakpoint, scene);
    bool is_settled = breakpoint->kind != BREAK_FUNCTION || search_symbols(breakpoint, subject);
    VECTOR_EACH (module, &scene->modules.records) {
        if (index_find(&breakpoint->searched, key_of(module)) == NOT_INDEXED)
            search_module(breakpoint, scene, module);
        if (progress_is_cancelled())
            return;
        index_intern(&breakpoint->searched, key_of(module), 0);
    }
    breakpoint->generation = is_settled ? scene->generation : 0;
}

static void add_method(void *context, Address module, Token token)
{
    *VECTOR_ADD(&((Breakpoint *)context)->methods) = (MethodKey){module, token};
}

static void search_assembly(Breakpoint *breakpoint, Runtime *runtime, Address address)
{
    if (index_find(&breakpoint->searched, address) != NOT_INDEXED)
        return;
    LoadedModule *module = loader_module(runtime, address);
    if (module && loader_module_matches(runtime, module, breakpoint->file ? breakpoint->file : "*"))
        loader_each_method_named(runtime, module, breakpoint->text, add_method, breakpoint);
    index_intern(&breakpoint->searched, address, 0);
}

static void add_body(Breakpoint *breakpoint, Runtime *runtime, Address entry)
{
    add_place(breakpoint,
              (BreakPlace){.address = breakpoint->is_at_entry ? entry : method_prologue_end(runtime, entry)});
}

/* The code that takes over in the middle of a loop is entered by no call. */
static void add_bodies(Breakpoint *breakpoint, Runtime *runtime, Address descriptor)
{
    CLEANUP(functions_deinit) FunctionList bodies = function_versions(runtime, descriptor);
    VECTOR_EACH (body, &bodies)
        if (body->entry && !(body->tier && strstr(body->tier, "OSR")))
            add_body(breakpoint, runtime, body->entry);
}

static void drop_freed(Breakpoint *breakpoint, Runtime *runtime)
{
    size_t count = 0;
    VECTOR_EACH (place, &breakpoint->places) {
        SosMethod method;
        bool is_there = method_at(runtime, method_code_at(runtime, place->address).descriptor, &method),
             is_same = false;
        VECTOR_EACH (key, &breakpoint->methods)
            is_same |= is_there && key->module == method.module && key->token == method.token;
        if (is_same)
            breakpoint->places.items[count++] = *place;
    }
    breakpoint->places.count = count;
}

static void locate_method(Breakpoint *breakpoint, Subject *subject)
{
    Runtime *runtime;
    Error *unready = subject_runtime(subject, &runtime);
    const AddressList *modules = unready ? NULL : loader_modules(runtime);
    error_destroy(unready);
    if (!modules)
        return;
    VECTOR_EACH (module, modules)
        search_assembly(breakpoint, runtime, *module);
    drop_freed(breakpoint, runtime);
    VECTOR_EACH (method, &breakpoint->methods)
        add_bodies(breakpoint, runtime, loader_resolve(runtime, method->module, method->token));
}

void breakpoint_take_notice(Breakpoint *breakpoint, Runtime *runtime, const Notice *notice)
{
    SosMethod method;
    if (breakpoint->kind == BREAK_METHOD && notice->kind == NOTICE_MODULE)
        search_assembly(breakpoint, runtime, notice->about);
    if (notice->kind != NOTICE_CODE || !method_at(runtime, notice->about, &method))
        return;
    CodeVersions versions = method_versions(runtime, notice->about);
    bool is_entered = true;
    VECTOR_EACH (version, &versions)
        is_entered &= version->code != notice->code || !strstr(version->tier, "OSR");
    free(versions.items);
    VECTOR_EACH (key, &breakpoint->methods)
        if (is_entered && key->module == method.module && key->token == method.token)
            add_body(breakpoint, runtime, notice->code);
}

static void forget_places(Breakpoint *breakpoint)
{
    breakpoint->places.count = breakpoint->methods.count = breakpoint->generation = 0;
    index_deinit(&breakpoint->searched);
    breakpoint->searched = (Index){0};
}

void breakpoint_locate(Breakpoint *breakpoint, Subject *subject)
{
    if (breakpoint->incarnation != subject->incarnation)
        forget_places(breakpoint);
    breakpoint->incarnation = subject->incarnation;
    bool is_native = breakpoint->kind == BREAK_FUNCTION || (breakpoint->kind < BREAK_METHOD && breakpoint->file);
    if (is_native && breakpoint->generation != subject->scene.generation)
        locate_native(breakpoint, subject);
    if (breakpoint->kind == BREAK_METHOD && subject->scene.runtime)
        locate_method(breakpoint, subject);
}

void breakpoint_deinit(Breakpoint *breakpoint)
{
    free(breakpoint->text);
    free(breakpoint->file);
    free(breakpoint->places.items);
    free(breakpoint->methods.items);
    index_deinit(&breakpoint->searched);
    *breakpoint = (Breakpoint){0};
}

Breakpoint *breakpoints_add(Breakpoints *breakpoints, Breakpoint *breakpoint)
{
    Breakpoint *added = VECTOR_ADD(&breakpoints->all);
    *added = *breakpoint;
    *breakpoint = (Breakpoint){0};
    added->number = ++breakpoints->latest_number;
    return added;
}

bool breakpoints_remove(Breakpoints *breakpoints, uint64_t number)
{
    size_t count = 0, before = breakpoints->all.count;
    VECTOR_EACH (breakpoint, &breakpoints->all) {
        if (breakpoint->number == number)
            breakpoint_deinit(breakpoint);
        else
            breakpoints->all.items[count++] = *breakpoint;
    }
    return (breakpoints->all.count = count) < before;
}

bool breakpoints_have(const Breakpoints *breakpoints, BreakKind kind)
{
    VECTOR_EACH (breakpoint, &breakpoints->all)
        if (breakpoint->kind == kind)
            return true;
    return false;
}

void breakpoints_clear(Breakpoints *breakpoints)
{
    VECTOR_EACH (breakpoint, &breakpoints->all)
        breakpoint_deinit(breakpoint);
    breakpoints->all.count = 0;
}

void breakpoints_deinit(Breakpoints *breakpoints)
{
    breakpoints_clear(breakpoints);
    free(breakpoints->all.items);
}
