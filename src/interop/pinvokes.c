#include "interop/pinvokes.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "interop/marshalling.h"
#include "interop/prototype.h"
#include "layout/environment.h"
#include "symbols/ecma/method_name.h"

enum { DESCRIPTOR_WORDS = 7, FIRST_WITH_INLINE_TARGET = 9 };

/* A function with the name of the entry point. */
typedef struct {
    const RecordModule *module;
    Address start; /* in its file; 0: none */
    bool is_indirect;
    bool is_ambiguous;
} Callee;

static Image *image_of(const Scene *scene, const RecordModule *module)
{
    return symbolizer_image(scene->symbolizer, module, scene->view);
}

typedef struct {
    const char *name;
    Address wanted; /* or 0, for any */
    Callee callee;
} CalleeSearch;

static void note_callee(void *context, const FunctionSymbol *function)
{
    CalleeSearch *search = context;
    const char *version = text_after(function->symbol, search->name);
    if (!version || (*version && !text_after(version, "@@")) ||
        (search->wanted && search->wanted != function->range.start))
        return;
    search->callee.is_ambiguous |= search->callee.start && search->callee.start != function->range.start;
    search->callee.is_indirect |= function->is_resolver;
    search->callee.start = function->range.start;
}

static Callee callee_in(const Scene *scene, const RecordModule *module, const char *name, Address wanted)
{
    CalleeSearch search = {name, wanted, {.module = module}};
    if (image_exports_function(image_of(scene, module), name))
        image_each_function(image_of(scene, module), name, note_callee, &search);
    return search.callee;
}

/* It stands in for functions of libc, whose own prototypes are the ones that count. */
static bool is_agent(const RecordModule *module)
{
    return module && text_equal(path_basename(module->path), AGENT_FILE_NAME);
}

static Callee callee_at(const Scene *scene, Address address, const char *name)
{
    const RecordModule *module = scene_module_at(scene, address);
    return module && !is_agent(module) && address != module->bias
               ? callee_in(scene, module, name, address - module->bias)
               : (Callee){0};
}

/* Once it is bound, its descriptor holds the function's address, or in .NET 8 points to that. The place varies. */
static Callee bound_callee(const Scene *scene, Address descriptor, const char *name)
{
    Runtime *runtime = scene->runtime;
    for (size_t i = 0; descriptor && i < DESCRIPTOR_WORDS; i++) {
        Address word = runtime_number(runtime, descriptor + i * sizeof word, sizeof word);
        if (runtime->major < FIRST_WITH_INLINE_TARGET && !scene_module_at(scene, word))
            word = runtime_number(runtime, word, sizeof word);
        Callee callee = callee_at(scene, word, name);
        if (callee.start)
            return callee;
    }
    return (Callee){0};
}

/* The runtime may add "lib" and ".so", and a link may lead on to a version. */
static bool may_be_file_of(const char *path, const char *library)
{
    const char *file = path_basename(path), *name = path_basename(library), *rest = text_after(file, name);
    if (!rest && text_after(file, "lib"))
        rest = text_after(file + strlen("lib"), name);
    if (rest && text_after(rest, ".so"))
        rest += strlen(".so");
    return rest && (!*rest || (*rest == '.' && rest[strspn(rest, ".0123456789")] == '\0'));
}

static Callee named_callee(const Scene *scene, const char *library, const char *name)
{
    Callee found = {0};
    VECTOR_EACH (module, &scene->modules.records) {
        if (!may_be_file_of(module->path, library))
            continue;
        bool is_second = found.module;
        found = callee_in(scene, module, name, 0);
        found.is_ambiguous |= is_second;
    }
    return found;
}

static const char *why_unknown(Callee callee, const char *library)
{
    return text_equal(library, "QCall") ? "it is a call into the runtime itself"
           : !callee.module             ? "no library of that name is loaded"
           : callee.is_ambiguous        ? "several functions could be meant"
           : !callee.start              ? "the library is not known to have such a function itself"
           : callee.is_indirect         ? "its code is chosen when the library is loaded"
                                        : NULL;
}

static void judge(const Passing *declared, const Prototype *prototype, Pinvoke *pinvoke)
{
    pinvoke->prototype = copy_text(prototype->text);
    if (!prototype->text || declared->operands.count == 0) {
        pinvoke->reason = copy_text(prototype->text ? "it is not known what such a method passes" : prototype->doubt);
        return;
    }
    pinvoke->agreement = passing_compare(declared, &prototype->passing, &pinvoke->reason);
    if (pinvoke->agreement == AGREEMENT_MISMATCH && prototype->doubt) {
        AUTO_FREE char *difference = pinvoke->reason;
        pinvoke->agreement = AGREEMENT_UNKNOWN;
        pinvoke->reason = format_text("%s; however, %s", difference, prototype->doubt);
    }
}

Pinvoke pinvoke_examine(const Scene *scene, LoadedModule *module, Token import, Address function)
{
    Runtime *runtime = scene->runtime;
    Metadata *metadata = loader_metadata(runtime, module);
    Token method = metadata_token(metadata, import, IMPORT_METHOD);
    Pinvoke pinvoke = {metadata_string(metadata, metadata_token(metadata, import, IMPORT_LIBRARY), MODULE_REF_NAME),
                       .entry = metadata_string(metadata, import, IMPORT_NAME)};
    CLEANUP(declared_list_deinit) DeclaredList declared = method_declared(metadata, method);
    AUTO_FREE char *name = method_name(metadata, method);
    pinvoke.declaration = format_text("%s%s%s", declared.count ? declared.items[0].text : "", declared.count ? " " : "",
                                      name ? name : "(damaged)");

    Callee callee = function
                        ? callee_at(scene, function, pinvoke.entry)
                        : bound_callee(scene, loader_resolve(runtime, module->data.address, method), pinvoke.entry);
    if (!callee.start) {
        Callee named = named_callee(scene, pinvoke.library, pinvoke.entry);
        callee = !callee.module || named.is_indirect ? named : callee;
    }
    pinvoke.native = callee.is_ambiguous ? NULL : callee.module;
    pinvoke.reason = copy_text(why_unknown(callee, pinvoke.library));
    if (pinvoke.reason)
        return pinvoke;
    CLEANUP(prototype_deinit)
    Prototype prototype = prototype_read(image_of(scene, callee.module), callee.start, pinvoke.entry);
    CLEANUP(passing_deinit) Passing passing = marshalled_passing(runtime, module, import, &declared);
    judge(&passing, &prototype, &pinvoke);
    return pinvoke;
}

void pinvoke_deinit(Pinvoke *pinvoke)
{
    free(pinvoke->declaration);
    free(pinvoke->prototype);
    free(pinvoke->reason);
}

bool module_is_framework(const LoadedModule *module)
{
    return module->path && is_part_of_dotnet(module->path);
}
