#include "code/function.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "code/body.h"
#include "code/linkage.h"
#include "code/regions.h"
#include "dotnet/loader.h"
#include "dotnet/method_code.h"
#include "symbols/demangle.h"
#include "symbols/ecma/members.h"

enum { MAX_PARTS = 64, MAX_LISTED = 12 };

void function_deinit(Function *function)
{
    free(function->name);
    free(function->ranges.items);
    *function = (Function){0};
}

void functions_deinit(FunctionList *functions)
{
    VECTOR_EACH (function, functions)
        function_deinit(function);
    free(functions->items);
}

bool function_holds(const Function *function, Address address)
{
    VECTOR_EACH (range, &function->ranges)
        if (range_holds(*range, address))
            return true;
    return false;
}

uint64_t function_size(const Function *function)
{
    uint64_t size = 0;
    VECTOR_EACH (range, &function->ranges)
        size += range->end - range->start;
    return size;
}

static Image *image_of(const Scene *scene, const RecordModule *module)
{
    return symbolizer_image(scene->symbolizer, module, scene->view);
}

Range function_part_at(const Scene *scene, Address address, const char **symbol)
{
    const RecordModule *module = scene_module_at(scene, address);
    Range range;
    *symbol = module ? image_function_range(image_of(scene, module), address - module->bias, &range) : NULL;
    return *symbol ? (Range){module->bias + range.start, module->bias + range.end}
                   : cfi_find_function(unwinder_table_at(scene->unwinder, address), address);
}

static bool has_frame_at(const Scene *scene, Address address)
{
    CfiRow row;
    return cfi_find_row(unwinder_table_at(scene->unwinder, address), address, &row) &&
           (row.cfa.how != CFI_IN_REGISTER || row.cfa.number != REGISTER_SP || row.cfa.value != sizeof(Address));
}

static bool jumps_back(const Scene *scene, Range part, const Function *function)
{
    CLEANUP(body_deinit) Body body = {0};
    error_destroy(body_add(&body, scene, part));
    VECTOR_EACH (step, &body.steps) {
        Address target = instruction_target(&step->instruction);
        if (target != function->entry && function_holds(function, target))
            return true;
    }
    return false;
}

/* Without symbols, a jump is known to be no tail call if it takes a frame along, or if the code comes back. */
static void follow_jump(const Scene *scene, const Instruction *jump, Function *function)
{
    const char *symbol;
    Range part = function_part_at(scene, instruction_target(jump), &symbol);
    if (part.start == part.end || function->ranges.count == MAX_PARTS)
        return;
    if (symbol ? strstr(symbol, ".cold") != NULL
               : !has_frame_at(scene, function->entry) &&
                     (has_frame_at(scene, jump->address) || jumps_back(scene, part, function)))
        *VECTOR_ADD(&function->ranges) = part;
}

static void collect_range(void *ranges, const FunctionSymbol *symbol)
{
    *VECTOR_ADD((RangeList *)ranges) = symbol->range;
}

/* A cold part that only a jump table or an exception leads to. Static functions may share its name. */
static void add_named_part(const Scene *scene, const char *symbol, Function *function)
{
    const RecordModule *module = scene_module_at(scene, function->entry);
    AUTO_FREE char *name = format_text("%s.cold", symbol);
    RangeList found = {0};
    image_each_function(image_of(scene, module), name, collect_range, &found);
    if (found.count == 1)
        image_each_function(image_of(scene, module), symbol, collect_range, &found);
    if (found.count == 2)
        *VECTOR_ADD(&function->ranges) = (Range){module->bias + found.items->start, module->bias + found.items->end};
    free(found.items);
}

static Function native_function(const Scene *scene, Range range, const char *symbol)
{
    const RecordModule *module = scene_module_at(scene, range.start);
    Function function = {symbol ? demangle(symbol)
                                : format_text("%s+0x%lx", path_basename(module->path), range.start - module->bias),
                         range.start, .is_nameless = !symbol};
    *VECTOR_ADD(&function.ranges) = range;
    CLEANUP(body_deinit) Body body = {0};
    error_destroy(body_add(&body, scene, range));
    VECTOR_EACH (step, &body.steps) {
        Address target = step->instruction.flow == FLOW_CALL ? 0 : instruction_target(&step->instruction);
        if (target && !function_holds(&function, target) && range_holds(module->range, target))
            follow_jump(scene, &step->instruction, &function);
    }
    if (symbol && function.ranges.count == 1)
        add_named_part(scene, symbol, &function);
    return function;
}

typedef struct {
    const Scene *scene;
    const RecordModule *module;
    FunctionList *found;
} Search;

static void add_native(void *context, const FunctionSymbol *symbol)
{
    const Search *search = context;
    Range range = {search->module->bias + symbol->range.start, search->module->bias + symbol->range.end};
    bool is_outdated = strchr(symbol->symbol, '@') && !strstr(symbol->symbol, "@@");
    VECTOR_EACH (known, search->found) {
        if (known->entry == range.start || known->resolver == range.start) {
            known->is_outdated &= is_outdated;
            return;
        }
    }
    Address choice = symbol->is_resolver ? linkage_choice(search->scene, range.start, symbol->symbol) : 0;
    const char *chosen;
    Range part = function_part_at(search->scene, choice, &chosen);
    bool is_bound = choice && part.start == choice;
    if (scene_module_at(search->scene, range.start) != search->module)
        return;
    Function function =
        is_bound ? native_function(search->scene, part, chosen) : native_function(search->scene, range, symbol->symbol);
    function.is_outdated = is_outdated;
    function.resolver = is_bound ? range.start : 0;
    function.is_resolver = symbol->is_resolver && !is_bound;
    *VECTOR_ADD(search->found) = function;
}

static void take(FunctionList *functions, Function *chosen, Function *function)
{
    *function = *chosen;
    *chosen = (Function){0};
    functions_deinit(functions);
}

static bool find_owner(const Scene *scene, const char *cold_symbol, Address address, Function *function)
{
    AUTO_FREE char *name = copy_text_prefix(cold_symbol, (size_t)(strstr(cold_symbol, ".cold") - cold_symbol));
    FunctionList owners = {0};
    Search search = {scene, scene_module_at(scene, address), &owners};
    image_each_function(image_of(scene, search.module), name, add_native, &search);
    VECTOR_EACH (owner, &owners) {
        if (function_holds(owner, address)) {
            take(&owners, owner, function);
            return true;
        }
    }
    functions_deinit(&owners);
    return false;
}

static Function managed_function(Runtime *runtime, const SosMethod *method, Address code, const char *tier)
{
    Range range = method_code_at(runtime, code).range;
    Function function = {method_descriptor_name(runtime, method), .descriptor = method->address, .tier = tier};
    if (range.start < range.end) {
        *VECTOR_ADD(&function.ranges) = range;
        function.entry = range.start;
        function.is_current = method->has_code && range_holds(range, method->code);
    }
    return function;
}

static size_t tier_rank(const Function *function)
{
    static const char *const order[] = {"ReadyToRun", "QuickJitted", "QuickJitted + Instrumented", "OptimizedTier1OSR",
                                        "OptimizedTier1 + Instrumented"};
    size_t rank = 0;
    while (rank < COUNT_OF(order) && !(function->tier && text_equal(function->tier, order[rank])))
        rank++;
    return rank;
}

static int compare_tiers(const void *left, const void *right)
{
    const Function *a = left, *b = right;
    return tier_rank(a) != tier_rank(b) ? (int)tier_rank(a) - (int)tier_rank(b)
                                        : (a->entry > b->entry) - (a->entry < b->entry);
}

FunctionList function_versions(Runtime *runtime, Address descriptor)
{
    FunctionList functions = {0};
    SosMethod method;
    if (!method_at(runtime, descriptor, &method))
        return functions;
    CodeVersions versions = method_versions(runtime, descriptor);
    VECTOR_EACH (version, &versions)
        *VECTOR_ADD(&functions) = managed_function(runtime, &method, version->code, version->tier);
    if (functions.count == 0)
        *VECTOR_ADD(&functions) = managed_function(runtime, &method, method.has_code ? method.code : 0, NULL);
    free(versions.items);
    qsort(functions.items, functions.count, sizeof(Function), compare_tiers);
    return functions;
}

static Error *managed_at(Subject *subject, Address address, Function *function)
{
    Runtime *runtime;
    SosMethod method;
    Error *error = subject_runtime(subject, &runtime);
    if (error)
        return error;
    MethodCode code = method_code_at(runtime, address);
    if (!method_at(runtime, code.descriptor, &method))
        return runtime_error(runtime, "no function or method is known to be at 0x%lx", address);
    bool is_stub = code.range.start == code.range.end;
    FunctionList versions = function_versions(runtime, code.descriptor);
    VECTOR_EACH (version, &versions) {
        if (is_stub ? version->is_current : function_holds(version, address)) {
            take(&versions, version, function);
            return NULL;
        }
    }
    functions_deinit(&versions);
    if (is_stub)
        return error_create(0, "0x%lx is the stub of a method that has no code yet", address);
    *function = managed_function(runtime, &method, address, NULL);
    return NULL;
}

Error *function_at(Subject *subject, Address address, Function *function)
{
    const Scene *scene = &subject->scene;
    const char *symbol;
    Range part = function_part_at(scene, address, &symbol);
    *function = (Function){0};
    if (part.start == part.end || scene_module_at(scene, part.start) != scene_module_at(scene, address))
        return scene->runtime && !scene_module_at(scene, address)
                   ? managed_at(subject, address, function)
                   : error_create(0, "no function is known to be at 0x%lx", address);
    if (!symbol || !strstr(symbol, ".cold") || !find_owner(scene, symbol, address, function))
        *function = native_function(scene, part, symbol);
    return NULL;
}

typedef struct {
    Subject *subject;
    const char *bare;
    const char *parameters; /* "", or the start of a list such as "(int kind" */
    FunctionList *found;
} MethodSearch;

static void add_versions(const MethodSearch *search, Address descriptor)
{
    CLEANUP(functions_deinit) FunctionList versions = function_versions(search->subject->scene.runtime, descriptor);
    VECTOR_EACH (version, &versions) {
        if (!strstr(version->name, search->parameters))
            continue;
        *VECTOR_ADD(search->found) = *version;
        *version = (Function){0};
    }
}

/* Each has a descriptor of its own, to which only its code leads. Returns whether there are any. */
static bool add_instantiations(const MethodSearch *search, Address module, Token token)
{
    Runtime *runtime = search->subject->scene.runtime;
    CLEANUP(code_regions_deinit) CodeRegions regions = code_regions_read(search->subject);
    CLEANUP(index_deinit) Index seen = {0};
    size_t count = 0;
    VECTOR_EACH (region, &regions) {
        Occupants bodies =
            region->kind == REGION_COMPILED ? code_region_occupants(search->subject, region) : (Occupants){0};
        VECTOR_EACH (body, &bodies) {
            SosMethod method;
            if (!method_at(runtime, body->descriptor, &method) || method.module != module || method.token != token ||
                index_intern(&seen, method.address, count) != count)
                continue;
            add_versions(search, method.address);
            count++;
        }
        free(bodies.items);
    }
    return count > 0;
}

static void add_method(void *context, Address module, Token token)
{
    const MethodSearch *search = context;
    Runtime *runtime = search->subject->scene.runtime;
    bool is_generic = strchr(search->bare, '`') ||
                      generic_parameter_count(loader_metadata(runtime, loader_module(runtime, module)), token) > 0;
    if (is_generic && add_instantiations(search, module, token))
        return;
    Address descriptor = loader_resolve(runtime, module, token);
    if (descriptor)
        add_versions(search, descriptor);
    else
        VECTOR_ADD(search->found)->name = copy_text(search->bare);
}

static void search_assemblies(Subject *subject, const char *wanted, const char *name, FunctionList *found)
{
    Runtime *runtime;
    Error *error = subject_runtime(subject, &runtime);
    if (error)
        text_list_add_once(&subject->notes, format_text("managed methods were not searched: %s", error->message));
    const AddressList *modules = error ? &(AddressList){0} : loader_modules(runtime);
    error_destroy(error);
    AUTO_FREE char *bare = copy_text_prefix(name, strcspn(name, "("));
    VECTOR_EACH (address, modules) {
        LoadedModule *module = loader_module(runtime, *address);
        if (module && loader_module_matches(runtime, module, wanted))
            loader_each_method_named(runtime, module, bare, add_method,
                                     &(MethodSearch){subject, bare, name + strlen(bare), found});
    }
}

/* "libc" stands for "libc.so.6". */
static bool module_matches(const RecordModule *module, const char *wanted)
{
    const char *rest = text_after(path_basename(module->path), wanted);
    return text_equal(wanted, "*") || text_equal(module->path, wanted) || (rest && (!*rest || *rest == '.'));
}

static const char *without_module(const char *name)
{
    const char *mark = strchr(name, '!'), *keyword = strstr(name, "operator!");
    return mark && (!keyword || mark < keyword) ? mark + 1 : name;
}

FunctionList functions_named(Subject *subject, const char *name)
{
    const Scene *scene = &subject->scene;
    const char *own = without_module(name);
    AUTO_FREE char *wanted = own == name ? copy_text("*") : copy_text_prefix(name, (size_t)(own - name - 1));
    FunctionList found = {0};
    if (scene->runtime && strchr(own, '.'))
        search_assemblies(subject, wanted, own, &found);
    if (found.count > 0)
        return found;
    VECTOR_EACH (module, &scene->modules.records)
        if (module_matches(module, wanted))
            image_each_function(image_of(scene, module), own, add_native, &(Search){scene, module, &found});
    return found;
}

/* The loader has private copies of many of libc's functions, and the kernel of some. */
static unsigned rank_of(const Scene *scene, const Function *function)
{
    const RecordModule *module = function->entry ? scene_module_at(scene, function->entry) : NULL;
    if (!module)
        return !function->entry || function->is_current;
    bool is_private = text_after(path_basename(module->path), "ld-linux") ||
                      (text_equal(module->path, VDSO_NAME) && !function->resolver);
    unsigned place = modules_at(&scene->modules, function->entry) == scene->modules.program ? 2 : !is_private;
    return 2 * place + (!function->is_outdated && (function->resolver || !strchr(function->name, '.')));
}

static Error *complain_of_rivals(const Scene *scene, const char *name, const FunctionList *found, unsigned rank)
{
    char list[8 * KIB];
    Writer writer = WRITER_OVER(list);
    size_t count = 0;
    VECTOR_EACH (function, found) {
        const RecordModule *module = function->entry ? scene_module_at(scene, function->entry) : NULL;
        if (rank_of(scene, function) != rank || count++ >= MAX_LISTED)
            continue;
        writer_format(&writer, "%s%s", count > 1 ? "; " : "", function->name);
        if (function->entry)
            writer_format(&writer, " at 0x%lx", function->entry);
        else
            writer_text(&writer, " without code");
        if (module)
            writer_format(&writer, " in %s", path_basename(module->path));
    }
    return error_create(0, "%zu functions are called '%.200s'; give an address, the parameters or MODULE!NAME: %s%s",
                        count, name, list, count > MAX_LISTED ? "; and more" : "");
}

static Error *complain_of_none(const Scene *scene, const char *name)
{
    Error *error = error_create(0, "no function is called '%.200s'; it may be inlined or stripped%s", name,
                                scene->runtime ? ". Write a method as Shop.Cart`1+Line.Add" : "");
    error->code = ENOENT;
    return error;
}

Error *function_named(Subject *subject, const char *name, Function *function)
{
    const Scene *scene = &subject->scene;
    FunctionList found = functions_named(subject, name);
    Function *best = found.items;
    size_t rivals = 0;
    *function = (Function){0};
    VECTOR_EACH (candidate, &found)
        best = rank_of(scene, candidate) > rank_of(scene, best) ? candidate : best;
    VECTOR_EACH (candidate, &found)
        rivals += rank_of(scene, candidate) == rank_of(scene, best);
    if (rivals == 1 && best->entry) {
        take(&found, best, function);
        return NULL;
    }
    Error *error = rivals == 0  ? complain_of_none(scene, name)
                   : rivals > 1 ? complain_of_rivals(scene, name, &found, rank_of(scene, best))
                                : error_create(0,
                                               "%s has no code of its own: it has not been called yet, was "
                                               "inlined, or is generic and precompiled; then give an address from 'bt'",
                                               best->name);
    functions_deinit(&found);
    return error;
}
