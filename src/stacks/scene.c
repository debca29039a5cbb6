#include "stacks/scene.h"

#include "base/hash.h"
#include "symbols/demangle.h"
#include "target/core.h"

static void forget_modules(Scene *scene)
{
    if (scene->unwinder)
        unwinder_destroy(scene->unwinder);
    modules_deinit(&scene->modules);
}

static uint64_t hash_code(const MappingList *mappings)
{
    uint64_t hash = 0;
    VECTOR_EACH (mapping, mappings)
        if (mapping->executable && mapping->inode && !mapping->shared)
            hash = hash_word(hash_word(hash, mapping->range.start), mapping->inode);
    return hash;
}

Error *scene_refresh(Scene *scene)
{
    static uint64_t generations;
    MappingList mappings;
    Error *error = target_mappings(scene->target, &mappings);
    mappings_deinit(error ? &mappings : &scene->mappings);
    if (error)
        return error;
    scene->mappings = mappings;
    uint64_t hash = hash_code(&mappings);
    if (scene->unwinder && hash == scene->code_hash)
        return NULL;
    forget_modules(scene);
    modules_list(scene->target, &mappings, &scene->modules);
    scene->view = target_view(scene->target);
    scene->code_hash = hash;
    scene->generation = ++generations;
    if (!scene->runtime && runtime_module(&scene->modules)) {
        scene->runtime = runtime_create(scene->target, &scene->mappings, &scene->modules, scene->symbolizer);
        scene->managed = managed_code_create(scene->runtime);
    }
    scene->unwinder =
        unwinder_create(scene->target, &scene->mappings, &scene->modules, scene->symbolizer, scene->managed);
    return NULL;
}

Error *scene_init(Scene *scene, const Target *target, Symbolizer *symbolizer)
{
    *scene = (Scene){.target = target, .symbolizer = symbolizer, .modules.program = NO_MODULE};
    return scene_refresh(scene);
}

void scene_deinit(Scene *scene)
{
    managed_code_destroy(scene->managed);
    runtime_destroy(scene->runtime);
    forget_modules(scene);
    mappings_deinit(&scene->mappings);
    *scene = (Scene){0};
}

void scene_gather_notes(const Scene *scene, TextList *notes)
{
    TextList *own = scene->runtime ? &scene->runtime->notes : &(TextList){0};
    VECTOR_EACH (note, own)
        text_list_add_once(notes, *note);
    own->count = 0;
}

const char *scene_program(const Scene *scene)
{
    const Core *core = target_core(scene->target);
    return scene->modules.program != NO_MODULE ? scene->modules.records.items[scene->modules.program].path
           : core                              ? core->name
                                               : NULL;
}

const RecordModule *scene_module_at(const Scene *scene, Address address)
{
    int module = modules_at(&scene->modules, address);
    return module == NO_MODULE ? NULL : &scene->modules.records.items[module];
}

const char *scene_function_at(const Scene *scene, Address address)
{
    const RecordModule *module = scene_module_at(scene, address);
    return module ? image_function_at(symbolizer_image(scene->symbolizer, module, scene->view), address - module->bias)
                  : NULL;
}

char *scene_variable_at(const Scene *scene, Address address, size_t size)
{
    const RecordModule *module = scene_module_at(scene, address);
    Range place;
    const char *symbol = module ? image_variable_at(symbolizer_image(scene->symbolizer, module, scene->view),
                                                    address - module->bias, &place)
                                : NULL;
    if (!symbol)
        return NULL;
    AUTO_FREE char *name = demangle(symbol);
    Address offset = address - module->bias - place.start;
    return offset && place.end - place.start > size ? format_text("%s+0x%lx", name, offset) : copy_text(name);
}

static bool find_in(const Scene *scene, const RecordModule *module, const char *name, Address *address)
{
    Address own;
    if (!image_find_symbol(symbolizer_image(scene->symbolizer, module, scene->view), name, &own))
        return false;
    *address = module->bias + own;
    return true;
}

bool scene_find_symbol(const Scene *scene, const char *name, Address *address)
{
    if (scene->modules.program != NO_MODULE &&
        find_in(scene, &scene->modules.records.items[scene->modules.program], name, address))
        return true;
    VECTOR_EACH (module, &scene->modules.records)
        if (find_in(scene, module, name, address))
            return true;
    return false;
}

static size_t read_from_file(const Scene *scene, Address address, void *out, size_t size)
{
    const RecordModule *module = target_is_live(scene->target) ? NULL : scene_module_at(scene, address);
    return module
               ? image_read_constant(symbolizer_image(scene->symbolizer, module, 0), address - module->bias, out, size)
               : 0;
}

size_t scene_read(const Scene *scene, Address address, void *out, size_t size)
{
    size_t done = 0;
    for (size_t more = 1; done < size && more > 0; done += more)
        if (!(more = target_read(scene->target, address + done, (char *)out + done, size - done)))
            more = read_from_file(scene, address + done, (char *)out + done, size - done);
    return done;
}
