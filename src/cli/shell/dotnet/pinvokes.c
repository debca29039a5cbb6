/* `pinvokes`. */
#include "interop/pinvokes.h"
#include "cli/shell/dotnet/operands.h"

static const char *const agreement_names[] = {"unknown", "match", "mismatch"};

static const Option pinvoke_options[] = {
    {"all", NULL, "also those of the framework's assemblies", OPTION_FLAG, .offset = 0},
    {0},
};

static void write_pinvoke(Sheet *sheet, const char *assembly, const Pinvoke *pinvoke)
{
    const char *verdict = agreement_names[pinvoke->agreement];
    sheet_object(sheet, NULL, pinvoke->declaration);
    sheet_field(sheet, "declaration", NULL, TEXT(pinvoke->declaration));
    sheet_field(sheet, "assembly", NULL, TEXT(assembly));
    sheet_field(sheet, "library", NULL, TEXT(pinvoke->library));
    sheet_field(sheet, "entry_point", NULL, TEXT(pinvoke->entry));
    sheet_line(sheet, "%s imports %s from \"%s\"", assembly, pinvoke->entry, pinvoke->library);
    sheet_field(sheet, "path", "file", TEXT(pinvoke->native ? pinvoke->native->path : NULL));
    sheet_field(sheet, "prototype", "native", TEXT(pinvoke->prototype));
    sheet_field(sheet, "verdict", NULL, TEXT(verdict));
    sheet_field(sheet, "reason", NULL, TEXT(pinvoke->reason));
    sheet_line(sheet, "%s%s%s", verdict, pinvoke->reason ? ": " : "", pinvoke->reason ? pinvoke->reason : "");
    sheet_end(sheet);
}

static void write_module(Shell *shell, Runtime *runtime, LoadedModule *module, size_t *counts)
{
    Metadata *metadata = loader_metadata(runtime, module);
    const char *name = loader_module_name(runtime, module);
    if (!metadata)
        text_list_add_once(&shell->subject.notes, format_text("the metadata of %s cannot be read", name));
    for (uint32_t row = 1; metadata && row <= metadata->tables[TABLE_IMPL_MAP].count; row++) {
        if (sheet_is_abandoned(&shell->sheet))
            return;
        CLEANUP(pinvoke_deinit)
        Pinvoke pinvoke = pinvoke_examine(&shell->subject.scene, module, token_of(TABLE_IMPL_MAP, row), 0);
        write_pinvoke(&shell->sheet, name, &pinvoke);
        counts[pinvoke.agreement]++;
    }
}

static Error *list_pinvokes(Shell *shell, const Request *request)
{
    Runtime *runtime;
    bool wants_all = false;
    Error *error = managed_operands(shell, request, &wants_all, 0, NULL, &runtime);
    if (error)
        return error;
    const AddressList *modules = loader_modules(runtime);
    if (modules->count == 0)
        return runtime_error(runtime, "the runtime's assemblies cannot be read");
    size_t counts[COUNT_OF(agreement_names)] = {0};
    sheet_list(&shell->sheet, "pinvokes", NULL);
    VECTOR_EACH (address, modules) {
        LoadedModule *module = loader_module(runtime, *address);
        if (module && (wants_all || !module_is_framework(module)))
            write_module(shell, runtime, module, counts);
    }
    sheet_end(&shell->sheet);
    sheet_line(&shell->sheet, "match: %zu, mismatch: %zu, unknown: %zu", counts[AGREEMENT_MATCH],
               counts[AGREEMENT_MISMATCH], counts[AGREEMENT_UNKNOWN]);
    return NULL;
}

const ShellCommand interop_commands[] = {
    {"pinvokes", "[-all]", "compare each P/Invoke with the prototype of its native function", "pinvokes",
     NEEDS_STILLNESS, list_pinvokes, pinvoke_options},
    {0},
};
