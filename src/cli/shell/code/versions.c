/* The commands about several bodies of one function. */
#include "cli/shell/code/operand.h"

#include <stdlib.h>
#include <string.h>

#include "cli/shell/values.h"
#include "code/comparison.h"

enum { SIDE_WIDTH = 44, CONTEXT_ROWS = 3 };

static Error *find_versions(Shell *shell, const char *word, FunctionList *versions)
{
    Runtime *runtime;
    Error *error = subject_runtime(&shell->subject, &runtime);
    *versions = error ? (FunctionList){0} : functions_named(&shell->subject, word);
    if (error || (versions->count > 0 && (versions->items->descriptor || !versions->items->entry)))
        return error;
    functions_deinit(versions);
    *versions = (FunctionList){0};
    CLEANUP(function_deinit) Function function = {0};
    Address address;
    error = shell_function_or_address(shell, word, &function, &address);
    *versions = function_versions(runtime, error ? address : function.descriptor);
    if (versions->count == 0)
        return error ? error : error_create(0, "%s is native code, which has only one version", function.name);
    error_destroy(error);
    return NULL;
}

static Error *list_versions(Shell *shell, const Request *request)
{
    static const Column columns[] = {{"code", "Code", -16},
                                     {"size", "Size", 7},
                                     {"tier", "Tier", -29},
                                     {"current", "Current", -7},
                                     {"method", NULL, 0},
                                     {"name", "Method", 0},
                                     {0}};
    Request rest;
    CLEANUP(functions_deinit) FunctionList versions = {0};
    Error *error = request_parse(request, NULL, 1, 1, &rest);
    if (error || (error = find_versions(shell, rest.words[0], &versions)))
        return error;
    sheet_table(&shell->sheet, "versions", columns);
    VECTOR_EACH (version, &versions)
        SHEET_ROW(&shell->sheet, version->entry ? ADDRESS(version->entry) : UNKNOWN,
                  version->entry ? NUMBER(function_size(version)) : UNKNOWN,
                  TEXT(version->entry ? version->tier : "no code of its own yet"), FLAG(version->is_current),
                  version->descriptor ? ADDRESS(version->descriptor) : UNKNOWN, TEXT(version->name));
    sheet_end(&shell->sheet);
    return NULL;
}

/* "FILE!NAME", or "FILE" for the name of the other side. A file has a slash in its path. */
static Error *read_from_file(Shell *shell, const char *word, const char *other, Side *side)
{
    const char *mark = strchr(strrchr(word, '/'), '!'), *name = mark ? mark + 1 : other;
    AUTO_FREE char *path = copy_text_prefix(word, mark ? (size_t)(mark - word) : strlen(word));
    AUTO_FREE Shell *inner = NEW(Shell);
    Target *target;
    Error *error = target_open_core_or_file(path, &target);
    if (error)
        return error;
    Error *reason = subject_init(&inner->subject, target, shell->subject.symbolizer);
    if (!reason && !(reason = shell_function(inner, name, &side->function)))
        reason = side_read(side, &inner->subject);
    error = reason ? error_create(0, "in %s: %s", path, reason->message) : NULL;
    error_destroy(reason);
    shell_forget_values(inner);
    subject_deinit(&inner->subject);
    return error;
}

static bool names_file(const char *word)
{
    return strchr(word, '/') && !strstr(word, "operator/");
}

static Error *read_side(Shell *shell, const char *word, const char *other, Side *side)
{
    if (names_file(word))
        return read_from_file(
            shell, word, strchr(other, '!') && !strstr(other, "operator!") ? strrchr(other, '!') + 1 : other, side);
    Error *error = shell_function(shell, word, &side->function);
    return error ? error : side_read(side, &shell->subject);
}

static Error *read_tiers(Shell *shell, const char *word, Side sides[2])
{
    Error *error = shell_function(shell, word, &sides[1].function);
    if (error)
        return error;
    CLEANUP(functions_deinit) FunctionList versions = {0};
    if (sides[1].function.descriptor)
        versions = function_versions(shell->subject.scene.runtime, sides[1].function.descriptor);
    VECTOR_EACH (version, &versions) {
        if (!sides[0].function.entry && version->entry && version->entry != sides[1].function.entry) {
            sides[0].function = *version;
            *version = (Function){0};
        }
    }
    if (!sides[0].function.entry)
        return error_create(0, "%s has only one body; give a second function, or another build's ./FILE",
                            sides[1].function.name);
    return (error = side_read(&sides[0], &shell->subject)) ? error : side_read(&sides[1], &shell->subject);
}

static void write_heading(Sheet *sheet, const char *key, const Side *side, const char *word)
{
    const Function *function = &side->function;
    const char *origin = word && names_file(word) ? word : function->tier;
    sheet_line(sheet, "%-5s %s at 0x%lx: %lu bytes%s%s", key, function->name, function->entry, function_size(function),
               origin ? ", " : "", origin ? origin : "");
    sheet_object(sheet, key, NULL);
    sheet_field(sheet, "function", NULL, TEXT(function->is_nameless ? NULL : function->name));
    sheet_field(sheet, "entry", NULL, ADDRESS(function->entry));
    sheet_field(sheet, "size", NULL, NUMBER(function_size(function)));
    sheet_field(sheet, "tier", NULL, TEXT(function->tier));
    sheet_end(sheet);
}

static char *text_of(const Side *side, size_t step)
{
    if (step == NOT_INDEXED)
        return NULL;
    const Wording *wording = &side->wordings[step];
    return wording->value ? format_text("%s ; %s", wording->text, wording->value) : copy_text(wording->text);
}

static char *label_of(const Side *side, size_t step)
{
    return step == NOT_INDEXED ? NULL
                               : function_label(&side->function, side->body.steps.items[step].instruction.address);
}

static void write_pairing(Sheet *sheet, const Side sides[2], const Pairing *pairing)
{
    AUTO_FREE char *left = text_of(&sides[0], pairing->steps[0]), *right = text_of(&sides[1], pairing->steps[1]),
                   *left_label = label_of(&sides[0], pairing->steps[0]),
                   *right_label = label_of(&sides[1], pairing->steps[1]),
                   *cut = pairing->is_same && strlen(left) > SIDE_WIDTH ? format_text("%.*s...", SIDE_WIDTH - 3, left)
                                                                        : copy_text(left);
    SHEET_ROW(sheet, TEXT(left_label), TEXT(left), TEXT(cut),
              TEXT(pairing->is_same ? ""
                   : !right         ? "<"
                   : !left          ? ">"
                                    : "|"),
              FLAG(pairing->is_same), TEXT(right_label), TEXT(right));
}

static bool is_near_change(const Pairings *pairings, size_t row)
{
    for (size_t i = row - min_u64(row, CONTEXT_ROWS); i <= row + CONTEXT_ROWS && i < pairings->count; i++)
        if (!pairings->items[i].is_same)
            return true;
    return false;
}

static void write_pairings(Sheet *sheet, const Side sides[2], const Pairings *pairings, bool only_changes)
{
    static const Column columns[] = {
        {"left_label", "", -10}, {"left", NULL, 0},        {NULL, "", -SIDE_WIDTH}, {NULL, "", -1},
        {"same", NULL, 0},       {"right_label", "", -10}, {"right", "", 0},        {0}};
    size_t different = 0;
    sheet_table(sheet, "rows", columns);
    for (size_t i = 0; i < pairings->count; i++) {
        different += !pairings->items[i].is_same;
        if (!only_changes || is_near_change(pairings, i))
            write_pairing(sheet, sides, &pairings->items[i]);
        else if (i > 0 && is_near_change(pairings, i - 1))
            sheet_line(sheet, "...");
    }
    sheet_end(sheet);
    sheet_field(sheet, "different", NULL, NUMBER(different));
    if (different)
        sheet_line(sheet, "%zu of %zu rows differ", different, pairings->count);
    else
        sheet_line(sheet, "the instructions are the same, apart from addresses and padding");
}

static Error *compare(Shell *shell, const Request *request)
{
    Request rest;
    bool only_changes = false;
    Side sides[2] = {0};
    Pairings pairings = {0};
    Error *error = request_parse(request, &only_changes, 1, 2, &rest);
    if (error)
        return error;
    if (rest.count == 1)
        error = read_tiers(shell, rest.words[0], sides);
    else if (!(error = read_side(shell, rest.words[0], rest.words[1], &sides[0])))
        error = read_side(shell, rest.words[1], rest.words[0], &sides[1]);
    if (!error && !(error = sides_compare(sides, &pairings))) {
        write_heading(&shell->sheet, "left", &sides[0], rest.words[0]);
        write_heading(&shell->sheet, "right", &sides[1], rest.words[1]);
        write_pairings(&shell->sheet, sides, &pairings, only_changes);
    }
    free(pairings.items);
    side_deinit(&sides[0]);
    side_deinit(&sides[1]);
    return error;
}

static const Option compare_options[] = {
    {"changes", NULL, "only the rows that differ, and three around each", OPTION_FLAG, .offset = 0},
    {0},
};

const ShellCommand version_commands[] = {
    {"codeversions", "METHOD", "list the precompiled, unoptimized and optimized bodies of a .NET method",
     "codeversions Shop.Order.Total", NEEDS_THREADS, list_versions, NULL},
    {"compare", "FUNCTION [FUNCTION|FILE[!FUNCTION]]", "set two functions, builds or tiers side by side",
     "compare main ./old/server", NEEDS_THREADS, compare, compare_options},
    {0},
};
