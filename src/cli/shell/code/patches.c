#include "cli/shell/code/patches.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/shell/code/operand.h"
#include "cli/shell/values.h"
#include "code/patch/apply.h"
#include "code/patch/source.h"
#include "code/patch/strings.h"
#include "code/referent.h"
#include "values/datum.h"
#include "values/parser.h"

typedef struct {
    bool is_forced;
    uint64_t length_choice;

    Shell *shell;
    const char *word; /* that names the function */
    Function function;
    StringOrder strings; /* unless its texts are NULL */
    const char *value;
    Result result;
    char *change;
    TextList notes;  /* that count if the patch is made */
    uint64_t number; /* of the patch to undo; 0 for the last */
    bool undoes_all;
    Address mapped;
} Order;

const Option patch_options[] = {
    {"length", "check|change|keep", "what to do with a number beside the string that equals its length", OPTION_CHOICE,
     .offset = offsetof(Order, length_choice)},
    {"force", NULL, "take the risk that a refusal has named, such as that of a seccomp filter", OPTION_FLAG,
     .offset = offsetof(Order, is_forced)},
    {0},
};

static void order_deinit(Order *order)
{
    function_deinit(&order->function);
    free(order->change);
    text_list_deinit(&order->notes);
}

static char *quoted(char *text)
{
    return referent_value(&(Referent){REFERENT_STRING, .text = text}, strlen(text));
}

/* The last instruction may go on in bytes that are not changed. */
static char *describe_code(const Scene *scene, const Edit *edit, const uint8_t *bytes)
{
    char text[KIB];
    Writer writer = WRITER_OVER(text);
    uint8_t code[MAX_EDIT_BYTES + MAX_INSTRUCTION_BYTES] = {0};
    code_read(scene, edit->address, code, sizeof code);
    memcpy(code, bytes, edit->size);
    for (size_t at = 0; at < edit->size;) {
        Instruction instruction = instruction_decode(edit->address + at, code + at, sizeof code - at);
        writer_text(&writer, at ? "; " : "");
        instruction_write(&writer, &instruction, (const char *[MAX_REFERENCES]){0});
        at += instruction.length;
    }
    return copy_text(text);
}

static void write_side(Shell *shell, const Edit *edit, const uint8_t *bytes, char sign, const char *key)
{
    char digits[2 * MAX_EDIT_BYTES + 1];
    Writer writer = WRITER_OVER(digits);
    writer_hex_bytes(&writer, bytes, edit->size);
    AUTO_FREE char *code = describe_code(&shell->subject.scene, edit, bytes);
    sheet_line(&shell->sheet, "  0x%lx  %c %-22s  %s", edit->address, sign, digits, code);
    sheet_field(&shell->sheet, key, NULL, TEXT(digits));
}

static void write_edit(Shell *shell, const Edit *edit, bool is_undone)
{
    sheet_object(&shell->sheet, NULL, NULL);
    sheet_field(&shell->sheet, "address", NULL, ADDRESS(edit->address));
    write_side(shell, edit, is_undone ? edit->after : edit->before, '-', "before");
    write_side(shell, edit, is_undone ? edit->before : edit->after, '+', "after");
    sheet_end(&shell->sheet);
}

static void write_swap(Sheet *sheet, const Swap *swap)
{
    AUTO_FREE char *place = describe_register_home(&swap->home);
    sheet_object(sheet, NULL, NULL);
    sheet_line(sheet, "  %s: 0x%lx -> 0x%lx, for a call that is under way", place, swap->from, swap->to);
    sheet_field(sheet, "tid", NULL, NUMBER(swap->home.thread->thread.tid));
    sheet_field(sheet, "register", NULL, TEXT(register_name_of(swap->home.number)));
    sheet_field(sheet, "address", NULL, swap->home.address ? ADDRESS(swap->home.address) : UNKNOWN);
    sheet_field(sheet, "before", NULL, ADDRESS(swap->from));
    sheet_field(sheet, "after", NULL, ADDRESS(swap->to));
    sheet_end(sheet);
}

/* `state` is NULL for one that has just been made. */
static void write_patch(Shell *shell, const Patch *patch, const char *state, bool is_undone, const SwapList *swaps)
{
    Sheet *sheet = &shell->sheet;
    sheet_object(sheet, NULL, NULL);
    sheet_line(sheet, "patch %u%s%s%s: %s: %s", patch->number, state ? " (" : "", state ? state : "", state ? ")" : "",
               patch->function, patch->change);
    sheet_field(sheet, "number", NULL, NUMBER(patch->number));
    sheet_field(sheet, "state", NULL, TEXT(state ? state : "active"));
    sheet_field(sheet, "function", NULL, TEXT(patch->function));
    sheet_field(sheet, "change", NULL, TEXT(patch->change));
    sheet_list(sheet, "edits", NULL);
    VECTOR_EACH (edit, &patch->edits)
        write_edit(shell, edit, is_undone);
    if (patch->edits.count == 0)
        sheet_line(sheet, "  its code was no longer there, so only its record is dropped");
    sheet_end(sheet);
    sheet_list(sheet, "registers", NULL);
    VECTOR_EACH (swap, swaps)
        write_swap(sheet, swap);
    sheet_end(sheet);
    sheet_end(sheet);
}

static void take_notes(Subject *subject, const TextList *notes)
{
    VECTOR_EACH (note, notes)
        text_list_add_once(&subject->notes, copy_text(*note));
}

/* The process has run since the function was found. */
static Error *plan(Order *order, PatchLedger *ledger, Patch *patch, TextList *notes)
{
    CLEANUP(function_deinit) Function function;
    Error *error = shell_function(order->shell, order->word, &function);
    if (error)
        return error;
    *patch = (Patch){.function = copy_text(function.name), .change = copy_text(order->change)};
    return order->strings.old_text ? string_plan(ledger, &function, &order->strings, &patch->edits, notes)
                                   : stub_plan(ledger, &function, order->result, &patch->edits);
}

static Error *make_patch(Subject *subject, void *context)
{
    Order *order = context;
    CLEANUP(patch_ledger_deinit) PatchLedger ledger;
    CLEANUP(patch_deinit) Patch patch = {0};
    CLEANUP(text_list_deinit) TextList notes = {0};
    SwapList swaps = {0};
    Error *error = patch_ledger_read(subject, &ledger);
    ledger.is_forced = order->is_forced;
    if (!error && !(error = plan(order, &ledger, &patch, &notes)) &&
        !(error = patch_apply(&ledger, &patch, &swaps, &notes))) {
        sheet_list(&order->shell->sheet, "patches", NULL);
        write_patch(order->shell, &patch, NULL, false, &swaps);
        sheet_end(&order->shell->sheet);
        take_notes(subject, &order->notes);
        take_notes(subject, &notes);
    }
    order->mapped = ledger.mapped ? ledger.mapped : order->mapped;
    free(swaps.items);
    return error;
}

static Error *carry_out(Order *order)
{
    Subject *subject = &order->shell->subject;
    Error *error = moment_hold(subject, make_patch, order);
    if (order->mapped)
        sheet_line(&order->shell->sheet, "  1M was mapped at 0x%lx for the ledger and new strings, and stays",
                   order->mapped);
    sheet_field(&order->shell->sheet, "mapped", NULL, order->mapped ? ADDRESS(order->mapped) : UNKNOWN);
    if (!error && !order->function.descriptor)
        source_note_copies(subject, &order->function, &subject->notes);
    return error;
}

/* Symbols are read, and the DAC is started, before the stop that counts. */
static Error *find_function(Order *order, const char *word)
{
    Error *error = moment_check(&order->shell->subject);
    if (error || (error = shell_function(order->shell, order->word = word, &order->function)))
        return error;
    return order->function.is_resolver
               ? error_create(0, "it is not known yet which code the loader will choose for %s", word)
               : NULL;
}

static Error *patch_string(Order *order, char **words)
{
    order->strings = (StringOrder){words[1], words[2], (LengthChoice)order->length_choice, order->is_forced};
    AUTO_FREE char *old_text = quoted(words[1]), *new_text = quoted(words[2]);
    order->change = format_text("%s -> %s", old_text, new_text);
    Error *error =
        text_equal(words[1], words[2]) ? error_create(0, "the two texts are the same") : find_function(order, words[0]);
    return error ? error : carry_out(order);
}

static void evaluate_result(Evaluator *evaluator, void *context)
{
    Order *order = context;
    const char *shown;
    order->result = source_result(evaluator, &order->function, order->value, &shown, &order->notes);
    free(order->change);
    order->change = format_text("returns %s%sat once", shown ? shown : "", shown ? " " : "");
}

static Error *patch_return(Order *order, char **words)
{
    order->value = words[1];
    Error *error = find_function(order, words[0]);
    if (!error && order->function.descriptor)
        return error_create(0, "only a native function can be stubbed out: the runtime has a map of a method's code, "
                               "which would no longer fit");
    return error || (error = shell_with_evaluator(order->shell, evaluate_result, order)) ? error : carry_out(order);
}

static Error *list_while_still(Subject *subject, void *context)
{
    static const char *const states[] = {"active", "partial", "covered", "bypassed", "gone"};
    Shell *shell = context;
    Sheet *sheet = &shell->sheet;
    CLEANUP(patch_ledger_deinit) PatchLedger ledger;
    Error *error = patch_ledger_read(subject, &ledger);
    if (error)
        return error;
    sheet_list(sheet, "patches", NULL);
    VECTOR_EACH (patch, &ledger.patches) {
        PatchState state = patch_state(&ledger, patch);
        write_patch(shell, patch, states[state], false, &(SwapList){0});
        if (state == PATCH_BYPASSED)
            sheet_line(sheet, "  the runtime has compiled the method anew; undo this, and patch it again");
    }
    sheet_end(sheet);
    if (ledger.may_lack_some)
        text_list_add_once(&subject->notes,
                           copy_text("the core leaves out memory in which patches may be recorded; use a full dump"));
    else if (ledger.patches.count == 0)
        sheet_line(sheet, "there are no patches");
    return NULL;
}

static Error *patch_list(Order *order, char **words)
{
    (void)words;
    return subject_hold(&order->shell->subject, list_while_still, order->shell);
}

static Error *undo_one(Order *order, PatchLedger *ledger, Patch *patch)
{
    CLEANUP(text_list_deinit) TextList notes = {0};
    SwapList swaps = {0};
    Error *error = patch_undo(ledger, patch, &swaps, &notes);
    if (!error) {
        write_patch(order->shell, patch, "undone", true, &swaps);
        take_notes(ledger->subject, &notes);
    }
    free(swaps.items);
    return error;
}

static Error *undo_while_still(Subject *subject, void *context)
{
    Order *order = context;
    CLEANUP(patch_ledger_deinit) PatchLedger ledger;
    Error *error = patch_ledger_read(subject, &ledger);
    ledger.is_forced = order->is_forced;
    for (size_t i = ledger.patches.count; !error && i-- > 0;) {
        if (order->number && ledger.patches.items[i].number != order->number)
            continue;
        if ((error = undo_one(order, &ledger, &ledger.patches.items[i])) || !order->undoes_all)
            return error;
    }
    if (!error && order->undoes_all && ledger.patches.count == 0)
        sheet_line(&order->shell->sheet, "there are no patches");
    if (error || order->undoes_all)
        return error;
    return order->number ? error_create(0, "there is no patch %lu; 'patch list' lists them", order->number)
                         : error_create(0, "there are no patches");
}

static Error *patch_take_back(Order *order, char **words)
{
    const char *end = words[0] ? text_number(words[0], 10, &order->number) : NULL;
    order->undoes_all = words[0] && text_equal(words[0], "all");
    if (words[0] && !order->undoes_all && (!end || *end || !order->number))
        return error_create(0, "give the number of a patch, or 'all'");
    sheet_list(&order->shell->sheet, "patches", NULL);
    return moment_hold(&order->shell->subject, undo_while_still, order);
}

static const struct {
    const char *name;
    size_t least;
    size_t most;
    Error *(*run)(Order *order, char **words);
} kinds[] = {{"string", 3, 3, patch_string},
             {"return", 1, 2, patch_return},
             {"list", 0, 0, patch_list},
             {"undo", 0, 1, patch_take_back}};

/* The words once more, as those in double quotes have C's escapes. One that was quoted keeps its first mark, so that
 * it is not taken for an option. */
static Error *split_again(const Request *request, TextList *words)
{
    AUTO_FREE char *line = copy_text(request->text);
    bool unclosed = false;
    for (char *rest = line, *word; (word = option_next_word(&rest, &unclosed));) {
        const char *raw = request->text + (word - line);
        bool is_quoted = *raw == '"' || *raw == '\'';
        AUTO_FREE char *plain = *raw == '"' ? parse_quoted(&raw) : copy_text(word);
        if (!plain)
            return request_misused(request, "a string cannot hold a NUL, or an escape that C does not have");
        *VECTOR_ADD(words) = format_text("%s%s", is_quoted ? "\"" : "", plain);
    }
    return NULL;
}

Error *run_patch(Shell *shell, const Request *request)
{
    CLEANUP(order_deinit) Order order = {.shell = shell};
    CLEANUP(text_list_deinit) TextList words = {0};
    Error *error = split_again(request, &words);
    AUTO_FREE char **slots = allocate(2 * (words.count + 1), sizeof *slots);
    for (size_t i = 0; i < words.count; i++)
        slots[i] = words.items[i];
    Request rest;
    if (error || (error = request_parse(&(Request){request->command, request->text, slots, words.count}, &order, 1,
                                        SIZE_MAX, &rest)))
        return error;
    for (size_t i = 0; i < rest.count; i++)
        rest.words[i] += *rest.words[i] == '"';
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcasecmp(rest.words[0], kinds[i].name) == 0)
            return rest.count - 1 < kinds[i].least  ? request_misused(request, "something is missing")
                   : rest.count - 1 > kinds[i].most ? request_misused(request, "there are too many words")
                                                    : kinds[i].run(&order, rest.words + 1);
    return request_misused(request, "there is no such kind of patch");
}
