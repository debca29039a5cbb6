#include "cli/shell/dotnet/manifest.h"

#include <string.h>

#include "base/text.h"
#include "cli/shell/code/operand.h"
#include "cli/shell/dotnet/operands.h"
#include "dotnet/loader.h"
#include "symbols/ecma/assembly.h"
#include "symbols/ecma/manifest.h"

Error *shell_check_target(const Shell *shell, const ShellCommand *command)
{
    const char *name = command->names;
    if (!shell->assembly || text_equal(name, "manifest") || text_after(name, "help ") || text_after(name, "quit "))
        return shell_check_file(shell, command);
    return error_create(0, "%.*s needs a process or a core; an assembly's file has only its 'manifest'",
                        (int)strcspn(name, " "), name);
}

static void write_hex_field(Sheet *sheet, const char *key, const char *label, const uint8_t *bytes, size_t size)
{
    AUTO_FREE char *text = allocate(2 * size + 1, 1);
    Writer writer = writer_over(text, 2 * size + 1);
    writer_hex_bytes(&writer, bytes, size);
    sos_field(sheet, key, label, TEXT(size ? text : NULL));
}

static void write_attributes(Sheet *sheet, Metadata *metadata)
{
    static const struct {
        const char *key, *label, *namespace, *name;
    } known[] = {
        {"framework", "Framework", "System.Runtime.Versioning", "TargetFrameworkAttribute"},
        {"file_version", "File version", "System.Reflection", "AssemblyFileVersionAttribute"},
        {"product_version", "Product version", "System.Reflection", "AssemblyInformationalVersionAttribute"},
        {"configuration", "Configuration", "System.Reflection", "AssemblyConfigurationAttribute"},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        AUTO_FREE char *text = manifest_attribute(metadata, known[i].namespace, known[i].name);
        sos_field(sheet, known[i].key, known[i].label, TEXT(text));
    }
}

static void write_identity(Sheet *sheet, Metadata *metadata)
{
    AssemblyIdentity own = manifest_identity(metadata, token_of(TABLE_ASSEMBLY, 1));
    Guid mvid = metadata_guid(metadata, token_of(TABLE_MODULE, 1), MODULE_MVID);
    if (metadata->failed)
        return;
    sos_field(sheet, "name", "Name", TEXT(own.name));
    sos_field(sheet, "version", "Version", TEXT(own.version));
    sos_field(sheet, "culture", "Culture", TEXT(own.culture));
    sos_field(sheet, "public_key_token", "PublicKeyToken", TEXT(own.key_token));
    write_hex_field(sheet, "public_key", "PublicKey", own.public_key.at, cursor_left(&own.public_key));
    write_hex_field(sheet, "mvid", "MVID", mvid.bytes, sizeof mvid.bytes);
    write_attributes(sheet, metadata);
}

static void write_references(Sheet *sheet, Metadata *metadata)
{
    static const Column columns[] = {{"version", "Version", -14},
                                     {"culture", "Culture", -8},
                                     {"public_key_token", "PublicKeyToken", -16},
                                     {"name", "Reference", 0},
                                     {0}};
    sheet_table(sheet, "references", columns);
    for (uint32_t row = 1; row <= metadata->tables[TABLE_ASSEMBLY_REF].count && !metadata->failed; row++) {
        AssemblyIdentity other = manifest_identity(metadata, token_of(TABLE_ASSEMBLY_REF, row));
        if (!metadata->failed)
            SHEET_ROW(sheet, TEXT(other.version), TEXT(other.culture), TEXT(other.key_token), TEXT(other.name));
    }
    sheet_end(sheet);
}

static void write_resources(Sheet *sheet, Metadata *metadata, Cursor resources)
{
    static const Column columns[] = {
        {"size", "Size", 14}, {"public", "Public", -8}, {"holder", "Kept in", -16}, {"name", "Resource", 0}, {0}};
    if (metadata->tables[TABLE_RESOURCE].count == 0)
        return;
    sheet_table(sheet, "resources", columns);
    for (uint32_t row = 1; row <= metadata->tables[TABLE_RESOURCE].count && !metadata->failed; row++) {
        ManifestResource resource = manifest_resource(metadata, token_of(TABLE_RESOURCE, row), resources);
        if (!metadata->failed)
            SHEET_ROW(sheet, resource.has_size ? NUMBER(resource.size) : UNKNOWN, FLAG(resource.is_public),
                      TEXT(resource.holder), TEXT(resource.name));
    }
    sheet_end(sheet);
}

static Error *write_manifest(Sheet *sheet, Metadata *metadata, Cursor resources)
{
    metadata_begin(metadata);
    if (metadata->tables[TABLE_ASSEMBLY].count == 0)
        return error_create(0, "it is a module without a manifest");
    write_identity(sheet, metadata);
    write_references(sheet, metadata);
    write_resources(sheet, metadata, resources);
    return metadata->failed ? error_create(0, "its manifest is damaged") : NULL;
}

typedef struct {
    Sheet *sheet;
    const char *name;
} Question;

static Error *write_loaded(Subject *subject, void *context)
{
    const Question *question = context;
    Runtime *runtime;
    Error *error = subject_runtime(subject, &runtime);
    if (error)
        return error;
    const AddressList *modules = loader_modules(runtime);
    size_t count = 0;
    sheet_list(question->sheet, "assemblies", NULL);
    for (size_t i = 0; i < modules->count && !error; i++) {
        LoadedModule *module = loader_module(runtime, modules->items[i]);
        if (!module || !loader_module_matches(runtime, module, question->name))
            continue;
        Metadata *metadata = loader_metadata(runtime, module);
        if (count++ > 0)
            sheet_line(question->sheet, "%s", "");
        sheet_object(question->sheet, NULL, NULL);
        sos_field(question->sheet, "module", "Module", ADDRESS(module->data.address));
        sos_field(question->sheet, "path", "File", TEXT(module->path));
        if (metadata)
            error = write_manifest(question->sheet, metadata, cursor_over("", 0));
        else
            sos_field(question->sheet, "problem", "Manifest", TEXT("its metadata cannot be read"));
        sheet_end(question->sheet);
    }
    sheet_end(question->sheet);
    return count ? error : runtime_error(runtime, "no assembly %s is loaded; 'dumpdomain' lists them", question->name);
}

static Error *show_manifest(Shell *shell, const Request *request)
{
    Request rest;
    Error *error = request_parse(request, NULL, 0, !shell->assembly, &rest);
    if (!error && !shell->assembly && rest.count == 0)
        return error_create(0, "name an assembly, or * for all; 'dumpdomain' lists them");

    if (error || !shell->assembly)
        return error ? error : subject_hold(&shell->subject, write_loaded, &(Question){&shell->sheet, rest.words[0]});
    sheet_list(&shell->sheet, "assemblies", NULL);
    sheet_object(&shell->sheet, NULL, NULL);
    error = write_manifest(&shell->sheet, &shell->assembly->metadata, shell->assembly->image.resources);
    sheet_end(&shell->sheet);
    sheet_end(&shell->sheet);
    return error;
}

const ShellCommand manifest_commands[] = {
    {"manifest", "[NAME|MODULE|*]", "show an assembly's identity, references and resources; a file needs no name",
     "manifest System.Console", NEEDS_NOTHING, show_manifest, NULL},
    {0},
};
