#include "symbols/ecma/search.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "base/writer.h"
#include "symbols/folders.h"
#include "symbols/symbol_server.h"

enum { MAX_NEAR_MISSES = 3 };

typedef struct {
    FileKind kind;
    const char *name; /* without a folder; "" if unknown */
    bool has_id;
    PdbId id;

    const CatalogFile *found;
    bool ambiguous;
    const CatalogFile *misses[MAX_NEAR_MISSES]; /* they have the name, but are unusable or of other builds */
    size_t miss_count;
    bool more_misses;
} Search;

typedef enum { BY_CONTENT, BY_FILE_NAME, EVERY_FILE_IS_MEANT } Matching;

IdText mvid_text(Guid mvid)
{
    IdText result;
    Writer out = WRITER_OVER(result.text);
    for (size_t i = 0; i < sizeof mvid.bytes; i++)
        writer_format(&out, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", mvid.bytes[i]);
    return result;
}

IdText pdb_id_text(PdbId id)
{
    IdText result;
    Writer out = WRITER_OVER(result.text);
    writer_format(&out, "%s/%08x", mvid_text(id.guid).text, id.stamp);
    return result;
}

/* The path may be from Windows. */
static const char *file_name(const char *path)
{
    const char *name = path_basename(path), *backslash = strrchr(name, '\\');
    return backslash ? backslash + 1 : name;
}

/* As for the runtime, case does not count, and an assembly may be named without its extension. */
static bool has_name(const Search *search, const char *name)
{
    const char *rest = name && *search->name ? text_after_any_case(name, search->name) : NULL;
    return rest && (!*rest || strcasecmp(rest, ".dll") == 0 || strcasecmp(rest, ".exe") == 0);
}

static void add_miss(Search *search, const CatalogFile *file)
{
    for (size_t i = 0; i < search->miss_count; i++) {
        const CatalogFile *known = search->misses[i];
        if (text_equal(known->path, file->path) ||
            (!known->problem && !file->problem && pdb_id_equal(known->id, file->id)))
            return;
    }
    if (search->miss_count < MAX_NEAR_MISSES)
        search->misses[search->miss_count++] = file;
    else
        search->more_misses = true;
}

static void consider(Search *search, const CatalogFile *file, bool named)
{
    bool fits = search->has_id ? pdb_id_equal(file->id, search->id) : named && !file->is_reference;
    if (file->kind != search->kind || !fits) {
        if (named && (file->kind == search->kind || file->problem))
            add_miss(search, file);
    } else if (!search->found) {
        search->found = file;
    } else if (!pdb_id_equal(search->found->id, file->id)) {
        search->ambiguous = true;
        add_miss(search, search->found);
        add_miss(search, file);
    }
}

/* Returns whether the search is over. One by name goes through all the files, to see if they agree. */
static bool look_through(Search *search, CatalogFiles *files, Matching matching)
{
    VECTOR_EACH (file, files) {
        bool named = matching == EVERY_FILE_IS_MEANT || has_name(search, path_basename(file->path));
        if (!named && matching == BY_FILE_NAME)
            continue;
        catalog_examine(file);
        consider(search, file, named || has_name(search, file->module_name));
        if (search->found && search->has_id)
            break;
    }
    return search->found;
}

static void write_miss(Writer *out, const CatalogFile *file)
{
    if (file->problem)
        writer_format(out, "; cannot use %s: %s", file->path, file->problem);
    else if (file->kind == FILE_PDB)
        writer_format(out, "; %s has PDB ID %s", file->path, pdb_id_text(file->id).text);
    else
        writer_format(out, "; %s%s has MVID %s", file->path, file->is_reference ? ", a reference assembly," : "",
                      mvid_text(file->id.guid).text);
}

/* Takes over `verdict`. */
static void note_failure(const Search *search, const Catalog *catalog, char *verdict, TextList *notes)
{
    AUTO_FREE char *owned = verdict;
    char text[16 * KIB];
    Writer out = WRITER_OVER(text);
    writer_text(&out, owned);
    for (size_t i = 0; i < search->miss_count; i++)
        write_miss(&out, search->misses[i]);
    writer_text(&out, search->more_misses ? "; more files have that name" : "");
    if (catalog->given.cut)
        writer_format(&out, "; only the first %d files under --symbols were searched", MAX_SEARCHED_FILES);
    writer_text(&out, search->ambiguous ? "; give --symbols only the one that ran" : "; add its folder with --symbols");
    text_list_add_once(notes, copy_text(text));
}

static char *assembly_verdict(const Search *search)
{
    const char *name = *search->name ? search->name : "a module with no name";
    if (search->has_id)
        return format_text("%s: found no assembly with MVID %s", name, mvid_text(search->id.guid).text);
    return format_text("%s: its MVID is unknown, and %s that name", name,
                       search->ambiguous ? "several builds have" : "no usable assembly has");
}

char *search_assembly(Catalog *catalog, const ManagedModule *module, TextList *notes)
{
    Search search = {
        .kind = FILE_ASSEMBLY, .name = module->name ? file_name(module->name) : "", .has_id = module->has_mvid};
    memcpy(search.id.guid.bytes, module->mvid, MVID_BYTES);
    CLEANUP(catalog_files_deinit) CatalogFiles own = {0};
    if (module->name && module->name[0] == '/')
        VECTOR_ADD(&own)->path = copy_text(module->name);

    if (!look_through(&search, catalog_given(catalog), BY_CONTENT) && !look_through(&search, &own, EVERY_FILE_IS_MEANT))
        look_through(&search, catalog_system(catalog), BY_FILE_NAME);
    if (search.found && !search.ambiguous)
        return copy_text(search.found->path);
    note_failure(&search, catalog, assembly_verdict(&search), notes);
    return NULL;
}

/* The key of a Portable PDB has all ones in place of an age. */
static bool look_on_server(Search *search, CatalogFiles *fetched, char **failure)
{
    char key[2 * sizeof(Guid) + sizeof "FFFFFFFF"];
    Writer writer = WRITER_OVER(key);
    writer_hex_bytes(&writer, search->id.guid.bytes, sizeof(Guid));
    writer_text(&writer, "FFFFFFFF");
    char *path = symbol_server_fetch(search->name, key, failure);
    if (path)
        VECTOR_ADD(fetched)->path = path;
    return look_through(search, fetched, EVERY_FILE_IS_MEANT);
}

char *search_pdb(Catalog *catalog, const Assembly *assembly, const char *path, TextList *notes)
{
    Search search = {.kind = FILE_PDB, .name = file_name(assembly->pdb_path), .has_id = true, .id = assembly->pdb_id};
    const char *name = path_basename(path), *extension = strrchr(name, '.');
    CLEANUP(catalog_files_deinit) CatalogFiles beside = {0}, fetched = {0};
    AUTO_FREE char *failure = NULL;
    VECTOR_ADD(&beside)->path = format_text("%.*s%s", (int)(name - path), path, search.name);
    if (extension)
        VECTOR_ADD(&beside)->path = format_text("%.*s.pdb", (int)(extension - path), path);

    if (look_through(&search, &beside, EVERY_FILE_IS_MEANT) ||
        look_through(&search, catalog_given(catalog), BY_CONTENT) || look_on_server(&search, &fetched, &failure))
        return copy_text(search.found->path);
    note_failure(&search, catalog,
                 format_text("%s: no lines, as there is no %s with PDB ID %s%s%s%s", assembly->name, search.name,
                             pdb_id_text(search.id).text, failure ? " (" : "", failure ? failure : "",
                             failure ? ")" : ""),
                 notes);
    return NULL;
}
