#include "symbols/ecma/managed.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/index.h"
#include "base/text.h"
#include "symbols/ecma/method_name.h"
#include "symbols/ecma/search.h"

/* An assembly that was found, and its PDB, which is looked for when a line is first wanted. */
typedef struct {
    char *path;
    Cursor file;
    Assembly assembly;

    bool sought_pdb;
    bool has_pdb;
    Cursor pdb_file;
    uint8_t *inflated_pdb;
    Pdb pdb;
    TextList pdb_notes;
} Build;

/* The answer for one way of naming a module. */
typedef struct {
    char *name;
    bool has_mvid;
    uint8_t mvid[MVID_BYTES];
    Build *build;
    TextList notes;
} Lookup;

struct ManagedSymbolizer {
    Catalog catalog;
    VECTOR(Build *) builds;
    VECTOR(Lookup) lookups;
    Index lookup_index;
};

static void build_destroy(Build *build)
{
    free(build->path);
    unmap_file(&build->file);
    unmap_file(&build->pdb_file);
    free(build->inflated_pdb);
    text_list_deinit(&build->pdb_notes);
    free(build);
}

ManagedSymbolizer *managed_symbolizer_create(const OptionList *folders)
{
    ManagedSymbolizer *symbolizer = NEW(ManagedSymbolizer);
    symbolizer->catalog.folders = folders;
    return symbolizer;
}

void managed_symbolizer_destroy(ManagedSymbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    VECTOR_EACH (build, &symbolizer->builds)
        build_destroy(*build);
    VECTOR_EACH (lookup, &symbolizer->lookups) {
        free(lookup->name);
        text_list_deinit(&lookup->notes);
    }
    free(symbolizer->builds.items);
    free(symbolizer->lookups.items);
    index_deinit(&symbolizer->lookup_index);
    catalog_deinit(&symbolizer->catalog);
    free(symbolizer);
}

static void repeat_notes(const TextList *kept, TextList *notes)
{
    VECTOR_EACH (note, kept)
        text_list_add_once(notes, copy_text(*note));
}

static Error *open_build(ManagedSymbolizer *symbolizer, const char *path, Build **opened)
{
    VECTOR_EACH (known, &symbolizer->builds) {
        if (text_equal((*known)->path, path)) {
            *opened = *known;
            return NULL;
        }
    }
    Build *build = NEW(Build);
    build->path = copy_text(path);
    Error *error = map_file(path, &build->file);
    if (error || (error = assembly_read(build->file, &build->assembly))) {
        build_destroy(build);
        return error;
    }
    *opened = *VECTOR_ADD(&symbolizer->builds) = build;
    return NULL;
}

/* The MVID is checked again, since a file may be replaced while a log is being followed. */
static Build *find_build(ManagedSymbolizer *symbolizer, const ManagedModule *module, TextList *notes)
{
    AUTO_FREE char *path = search_assembly(&symbolizer->catalog, module, notes);
    Build *build = NULL;
    Error *error = path ? open_build(symbolizer, path, &build) : NULL;
    if (build && module->has_mvid && memcmp(build->assembly.mvid.bytes, module->mvid, MVID_BYTES) != 0)
        error = error_create(0, "it was replaced, and now has MVID %s", mvid_text(build->assembly.mvid).text);
    if (!error)
        return build;
    text_list_add_once(notes, format_text("cannot use %s: %s", path, error->message));
    error_destroy(error);
    return NULL;
}

static bool answers(const Lookup *lookup, const char *name, const ManagedModule *module)
{
    return text_equal(lookup->name, name) && lookup->has_mvid == module->has_mvid &&
           (!module->has_mvid || memcmp(lookup->mvid, module->mvid, MVID_BYTES) == 0);
}

static const Lookup *look_up(ManagedSymbolizer *symbolizer, const ManagedModule *module)
{
    const char *name = module->name ? module->name : "";
    uint64_t key = hash_bytes(hash_bytes(0, name, strlen(name)), module->mvid, module->has_mvid ? MVID_BYTES : 0);
    size_t count = symbolizer->lookups.count;
    for (size_t place; (place = index_intern(&symbolizer->lookup_index, key, count)) < count; key++)
        if (answers(&symbolizer->lookups.items[place], name, module))
            return &symbolizer->lookups.items[place];

    Lookup *lookup = VECTOR_ADD(&symbolizer->lookups);
    *lookup = (Lookup){.name = copy_text(name), .has_mvid = module->has_mvid};
    memcpy(lookup->mvid, module->mvid, MVID_BYTES);
    lookup->build = find_build(symbolizer, module, &lookup->notes);
    return lookup;
}

static Error *adopt_pdb(Build *build, Cursor bytes)
{
    Error *error = pdb_read(bytes, &build->pdb);
    if (error)
        return error;
    build->has_pdb = pdb_id_equal(build->pdb.id, build->assembly.pdb_id);
    return build->has_pdb ? NULL : error_create(0, "it has PDB ID %s", pdb_id_text(build->pdb.id).text);
}

/* Takes over `error`, which may be NULL. */
static void note_unusable_pdb(Build *build, const char *what, Error *error)
{
    if (error)
        text_list_add_once(&build->pdb_notes,
                           format_text("%s: cannot use %s for PDB ID %s: %s", build->assembly.name, what,
                                       pdb_id_text(build->assembly.pdb_id).text, error->message));
    error_destroy(error);
}

static void open_embedded_pdb(Build *build)
{
    size_t size;
    Error *error = assembly_inflate_pdb(&build->assembly, &build->inflated_pdb, &size);
    note_unusable_pdb(build, "its embedded PDB",
                      error ? error : adopt_pdb(build, cursor_over(build->inflated_pdb, size)));
}

static void open_pdb_file(Catalog *catalog, Build *build)
{
    AUTO_FREE char *path = search_pdb(catalog, &build->assembly, build->path, &build->pdb_notes);
    if (!path)
        return;
    Error *error = map_file(path, &build->pdb_file);
    note_unusable_pdb(build, path, error ? error : adopt_pdb(build, build->pdb_file));
}

static void seek_pdb(Catalog *catalog, Build *build)
{
    static const char *const reasons[] = {
        [PDB_NONE] = "names no PDB",
        [PDB_WINDOWS] = "has a Windows PDB, which is not supported",
    };
    const Assembly *assembly = &build->assembly;
    build->sought_pdb = true;
    if (assembly->pdb_format != PDB_PORTABLE) {
        *VECTOR_ADD(&build->pdb_notes) =
            format_text("%s: no lines, as the build with MVID %s %s; build with -p:DebugType=portable", assembly->name,
                        mvid_text(assembly->mvid).text, reasons[assembly->pdb_format]);
        return;
    }
    if (assembly->embeds_pdb)
        open_embedded_pdb(build);
    if (!build->has_pdb)
        open_pdb_file(catalog, build);
}

static void note_method(const Build *build, Token token, const char *problem, TextList *notes)
{
    text_list_add_once(notes, format_text("%s: token 0x%08x %s in %s, which has MVID %s", build->assembly.name, token,
                                          problem, build->path, mvid_text(build->assembly.mvid).text));
}

static SourceLine find_line(Catalog *catalog, Build *build, Token method, uint32_t il_offset, TextList *notes)
{
    SourceLine found = {0};
    if (!build->sought_pdb)
        seek_pdb(catalog, build);
    repeat_notes(&build->pdb_notes, notes);
    if (!build->has_pdb)
        return found;
    if (!pdb_find_line(&build->pdb, method, il_offset, &found))
        text_list_add_once(notes, format_text("%s: some lines are damaged in the PDB with PDB ID %s",
                                              build->assembly.name, pdb_id_text(build->pdb.id).text));
    if (!found.file || assembly_has_il_offset(&build->assembly, method, il_offset))
        return found;
    free(found.file);
    AUTO_FREE char *problem = format_text("has no IL offset 0x%x", il_offset);
    note_method(build, method, problem, notes);
    return (SourceLine){0};
}

bool symbolize_managed(ManagedSymbolizer *symbolizer, const ManagedModule *module, uint32_t token, uint32_t il_offset,
                       Frame *frame, TextList *notes)
{
    const Lookup *lookup = look_up(symbolizer, module);
    Build *build = lookup->build;
    repeat_notes(&lookup->notes, notes);
    if (!build)
        return false;
    bool exists = token_table(token) == TABLE_METHOD && metadata_has(&build->assembly.metadata, token);
    char *function = exists ? method_name(&build->assembly.metadata, token) : NULL;
    if (!function) {
        note_method(build, token, exists ? "has damaged metadata" : "is no method", notes);
        return false;
    }
    SourceLine place = {0};
    if (il_offset != NO_IL_OFFSET)
        place = find_line(&symbolizer->catalog, build, token, il_offset, notes);
    frame->function = function;
    frame->module = copy_text(*lookup->name ? lookup->name : build->assembly.name);
    frame->file = place.file;
    frame->line = place.line;
    frame->managed = true;
    frame->unverified = !module->has_mvid;
    return true;
}

char *managed_local_name(ManagedSymbolizer *symbolizer, const ManagedPlace *place, uint32_t slot)
{
    Build *build = look_up(symbolizer, &place->module)->build;
    if (build && !build->sought_pdb)
        seek_pdb(&symbolizer->catalog, build);
    return build && build->has_pdb ? pdb_local_name(&build->pdb, place->token, place->il_offset, slot) : NULL;
}
