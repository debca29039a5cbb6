#include "dotnet/loader.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/writer.h"
#include "dotnet/emitted_metadata.h"
#include "symbols/ecma/manifest.h"
#include "symbols/ecma/members.h"

enum { MAX_METADATA_BYTES = 256 * MIB, MAX_NESTING = 64 };

struct Loader {
    Index places;
    VECTOR(LoadedModule *) known; /* NULL: no module is there */
    AddressList all;
};

static struct Loader *loader_of(Runtime *runtime)
{
    return runtime->loader ? runtime->loader : (runtime->loader = NEW(struct Loader));
}

void loader_destroy(struct Loader *loader)
{
    if (!loader)
        return;
    VECTOR_EACH (module, &loader->known) {
        if (!*module)
            continue;
        free((*module)->path);
        free((*module)->bytes);
        free((*module)->metadata);
        free(*module);
    }
    free(loader->known.items);
    free(loader->all.items);
    index_deinit(&loader->places);
    free(loader);
}

LoadedModule *loader_module(Runtime *runtime, Address address)
{
    struct Loader *loader = loader_of(runtime);
    size_t place = index_find(&loader->places, address);
    if (place != NOT_INDEXED)
        return loader->known.items[place];
    SosModule data;
    bool exists = SOS_CALL(runtime, SOS_MODULE_DATA, VALUE(address), OUT(&data));
    AUTO_FREE char *path =
        exists && data.file && !data.is_dynamic ? runtime_name(runtime, SOS_FILE_NAME, data.file) : NULL;
    if (runtime_has_failed(runtime))
        return NULL;
    index_intern(&loader->places, address, loader->known.count);
    LoadedModule *module = exists ? NEW(LoadedModule) : NULL;
    if (module)
        *module = (LoadedModule){data, .path = path && *path ? copy_text(path) : NULL};
    return *VECTOR_ADD(&loader->known) = module;
}

const AddressList *loader_modules(Runtime *runtime)
{
    struct Loader *loader = loader_of(runtime);
    if (loader->all.count > 0)
        return &loader->all;
    AddressList domains = runtime_list(runtime, SOS_DOMAIN_LIST, 0);
    VECTOR_EACH (domain, &domains) {
        AddressList assemblies = runtime_list(runtime, SOS_ASSEMBLY_LIST, *domain);
        VECTOR_EACH (assembly, &assemblies) {
            Address module;
            uint32_t count;
            if (SOS_CALL(runtime, SOS_MODULE_LIST, VALUE(*assembly), VALUE(1), OUT(&module), OUT(&count)) && module)
                *VECTOR_ADD(&loader->all) = module;
        }
        free(assemblies.items);
    }
    free(domains.items);
    if (runtime_has_failed(runtime))
        loader->all.count = 0;
    return &loader->all;
}

static bool read_metadata(Runtime *runtime, LoadedModule *module)
{
    if (module->data.is_dynamic)
        return emitted_metadata_read(runtime, &module->data, module->metadata, &module->bytes);
    size_t size = module->data.metadata_size;
    if (size == 0 || size > MAX_METADATA_BYTES ||
        runtime_read(runtime, module->data.metadata, module->bytes = allocate(size, 1), size) != size)
        return false;
    Error *error = metadata_read(cursor_over(module->bytes, size), module->metadata);
    bool is_sound = !error;
    error_destroy(error);
    return is_sound;
}

Metadata *loader_metadata(Runtime *runtime, LoadedModule *module)
{
    if (module && !module->is_read) {
        module->is_read = true;
        module->metadata = NEW(Metadata);
        if (!read_metadata(runtime, module)) {
            free(module->metadata);
            module->metadata = NULL;
        }
    }
    if (module && module->metadata)
        metadata_begin(module->metadata);
    return module ? module->metadata : NULL;
}

/* From the end of the name, outwards. */
static bool type_has_name(Metadata *metadata, Token type, const char *name)
{
    size_t length = strlen(name);
    for (size_t depth = 0; type && depth < MAX_NESTING; depth++, type = type_outer(metadata, type)) {
        const char *own = metadata_string(metadata, type, TYPE_NAME);
        if (strlen(own) > length || strncmp(name + length - strlen(own), own, strlen(own)) != 0)
            return false;
        length -= strlen(own);
        if (length > 0 && name[--length] == '+')
            continue;
        const char *space = metadata_string(metadata, type, TYPE_NAMESPACE);
        return !type_outer(metadata, type) && strlen(space) == length && strncmp(name, space, length) == 0 &&
               (!length || name[length] == '.');
    }
    return false;
}

Token loader_type_token(Metadata *metadata, const char *name)
{
    for (uint32_t row = 1; metadata && row <= metadata->tables[TABLE_TYPE_DEF].count; row++)
        if (type_has_name(metadata, token_of(TABLE_TYPE_DEF, row), name))
            return token_of(TABLE_TYPE_DEF, row);
    return 0;
}

/* Writes the name as loader_type_token takes it, and returns the outermost type. */
static Token write_nested_name(Writer *out, Metadata *metadata, Token type, unsigned depth)
{
    Token outer = depth < MAX_NESTING ? type_outer(metadata, type) : 0;
    Token outermost = outer ? write_nested_name(out, metadata, outer, depth + 1) : type;
    const char *space = metadata_string(metadata, type, TYPE_NAMESPACE);
    writer_format(out, "%s%s%s", space, outer ? "+" : *space ? "." : "", metadata_string(metadata, type, TYPE_NAME));
    return outermost;
}

/* The framework's assemblies, which need not be loaded, forward many of their types to the first module. */
Token loader_definition(Runtime *runtime, LoadedModule **module, Token type)
{
    if (token_table(type) != TABLE_TYPE_REF)
        return token_table(type) == TABLE_TYPE_DEF ? type : 0;
    char name[MAX_METADATA_STRING];
    Writer writer = WRITER_OVER(name);
    Metadata *metadata = (*module)->metadata;
    Token scope = metadata_token(metadata, write_nested_name(&writer, metadata, type, 0), TYPE_REF_SCOPE), found = 0;
    if (token_table(scope) != TABLE_ASSEMBLY_REF)
        return 0;
    const char *assembly = manifest_identity(metadata, scope).name;
    bool is_framework = text_after(assembly, "System.") || text_equal(assembly, "netstandard");
    const AddressList *all = loader_modules(runtime);
    size_t count = 0;
    for (size_t i = 0; i < all->count; i++) {
        LoadedModule *other = loader_module(runtime, all->items[i]);
        Token token = other && (i == 0 ? is_framework : loader_module_matches(runtime, other, assembly))
                          ? loader_type_token(loader_metadata(runtime, other), name)
                          : 0;
        if (token && count++ == 0) {
            found = token;
            *module = other;
        }
    }
    return count == 1 ? found : 0;
}

Address loader_resolve(Runtime *runtime, Address module, Token token)
{
    Address found;
    return token && SOS_CALL(runtime, SOS_FROM_TOKEN, VALUE(module), VALUE(token), OUT(&found)) ? found : 0;
}

static Address find_in(Runtime *runtime, Address module, const char *name)
{
    Metadata *metadata = loader_metadata(runtime, loader_module(runtime, module));
    return loader_resolve(runtime, module, loader_type_token(metadata, name));
}

Address loader_find_type(Runtime *runtime, Address module, const char *name)
{
    if (module)
        return find_in(runtime, module, name);
    const AddressList *all = loader_modules(runtime);
    Address type = 0;
    for (size_t i = 0; i < all->count && !type; i++)
        type = find_in(runtime, all->items[i], name);
    return type;
}

bool loader_has_module(Runtime *runtime, Address address)
{
    const AddressList *all = loader_modules(runtime);
    VECTOR_EACH (module, all)
        if (*module == address)
            return true;
    return false;
}

const char *loader_module_name(Runtime *runtime, LoadedModule *module)
{
    if (module->path)
        return path_basename(module->path);
    Metadata *metadata = loader_metadata(runtime, module);
    if (metadata && module->data.is_dynamic) /* all such modules have one name */
        return manifest_identity(metadata, token_of(TABLE_ASSEMBLY, 1)).name;
    return metadata                  ? metadata_string(metadata, token_of(TABLE_MODULE, 1), MODULE_NAME)
           : module->data.is_dynamic ? "(dynamic)"
                                     : "(in memory)";
}

bool loader_module_matches(Runtime *runtime, LoadedModule *module, const char *word)
{
    Address address;
    const char *end = text_number(text_after(word, "0x") ? word + 2 : word, 16, &address);
    if (text_equal(word, "*") ||
        (end && !*end && (address == module->data.address || address == module->data.assembly)))
        return true;
    const char *rest = text_after_any_case(loader_module_name(runtime, module), word);
    return rest && (!*rest || strcasecmp(rest, ".dll") == 0);
}

Address loader_system_domain(Runtime *runtime)
{
    struct {
        Address shared;
        Address system;
        int32_t count;
    } store = {0};
    return SOS_CALL(runtime, SOS_DOMAIN_STORE, OUT(&store)) ? store.system : 0;
}

/* A method's own name may have dots, as ".ctor" has. */
void loader_each_method_named(Runtime *runtime, LoadedModule *module, const char *name, MethodVisitor *visit,
                              void *context)
{
    for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
        AUTO_FREE char *owner = copy_text_prefix(name, (size_t)(dot - name));
        Metadata *metadata = loader_metadata(runtime, module);
        Token type = loader_type_token(metadata, owner);
        RowList methods = type ? metadata_list(metadata, type, TYPE_DEF_METHODS) : (RowList){0};
        for (Token method; type && (method = metadata_next(metadata, &methods));)
            if (text_equal(metadata_string(metadata, method, METHOD_NAME), dot + 1))
                visit(context, module->data.address, method);
    }
}
