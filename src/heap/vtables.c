#include "heap/vtables.h"

#include "base/text.h"
#include "symbols/demangle.h"

enum { MAX_TYPE_NAME = 4096 };

/* What comes just before the place that an object points to. */
typedef struct {
    int64_t offset_to_top;
    Address type_info;
} VtablePrefix;

typedef struct {
    Address vtable;
    Address name;
} TypeInfo;

static bool read_constant(const Scene *scene, Address address, void *out, size_t size)
{
    return scene_module_at(scene, address) && scene_read(scene, address, out, size) == size;
}

static bool read_prefix(const Scene *scene, uint64_t word, VtablePrefix *prefix)
{
    return word % sizeof word == 0 && read_constant(scene, word - sizeof *prefix, prefix, sizeof *prefix) &&
           prefix->offset_to_top == 0;
}

static bool read_name(const Scene *scene, Address address, char name[MAX_TYPE_NAME])
{
    for (size_t i = 0; i < MAX_TYPE_NAME && read_constant(scene, address + i, &name[i], 1); i++)
        if (!name[i])
            return true;
    return false;
}

/* The description of a class is itself an object, of one of three classes. */
static bool describes_class(const Scene *scene, const TypeInfo *info)
{
    VtablePrefix prefix;
    TypeInfo own;
    char name[MAX_TYPE_NAME];
    return read_prefix(scene, info->vtable, &prefix) && read_constant(scene, prefix.type_info, &own, sizeof own) &&
           read_name(scene, own.name, name) &&
           (text_equal(name, "N10__cxxabiv117__class_type_infoE") ||
            text_equal(name, "N10__cxxabiv120__si_class_type_infoE") ||
            text_equal(name, "N10__cxxabiv121__vmi_class_type_infoE"));
}

/* A star marks a name that is local to its file. */
static char *symbol_by_rtti(const Scene *scene, Address type_info)
{
    TypeInfo info;
    char name[MAX_TYPE_NAME];
    return read_constant(scene, type_info, &info, sizeof info) && describes_class(scene, &info) &&
                   read_name(scene, info.name, name)
               ? format_text("_ZTV%s", name + (name[0] == '*'))
               : NULL;
}

static const char *symbol_at(const Scene *scene, Address address)
{
    const RecordModule *module = scene_module_at(scene, address);
    Range place;
    return module ? image_variable_at(symbolizer_image(scene->symbolizer, module, scene->view), address - module->bias,
                                      &place)
                  : NULL;
}

/* A class without virtual functions points to the very end of its table, so the symbol is that of the prefix. Without
 * RTTI both words of the prefix are 0. */
static char *symbol_of(const Scene *scene, uint64_t word, const VtablePrefix *prefix)
{
    const char *symbol = symbol_at(scene, word - sizeof *prefix), *info = symbol_at(scene, prefix->type_info);
    if (symbol && (!text_after(symbol, "_ZTV") || !prefix->type_info || (info && text_after(info, "_ZTI"))))
        return copy_text(symbol);
    return symbol_by_rtti(scene, prefix->type_info);
}

char *vtable_type(const Scene *scene, uint64_t word)
{
    VtablePrefix prefix;
    AUTO_FREE char *symbol = read_prefix(scene, word, &prefix) ? symbol_of(scene, word, &prefix) : NULL;
    AUTO_FREE char *readable = symbol && text_after(symbol, "_ZTV") ? demangle(symbol) : NULL;
    return readable ? copy_text(text_after(readable, "vtable for ")) : NULL;
}
