/* The commands that list a function's instructions, and what they refer to. */
#include "cli/shell/code/operand.h"

#include <stdlib.h>

#include "base/text.h"
#include "code/listing.h"
#include "code/literals.h"

enum { LOOSE_INSTRUCTIONS = 16, MAX_COUNT = 50000, MAX_SHOWN_USES = 4, MAX_TEXT_IN_ROW = 200, BYTES_WIDTH = 20 };

typedef struct {
    bool is_plain;
} Choices;

static const Option listing_options[] = {
    {"plain", NULL, "leave out source lines and IL", OPTION_FLAG, .offset = offsetof(Choices, is_plain)},
    {0},
};

/* A caller's frame is marked at the call that it waits in. 0 if there is no such frame. */
static Address current_instruction(Shell *shell)
{
    SubjectThread *thread;
    Error *error = shell_thread(shell, &thread);
    error_destroy(error);
    if (error)
        return 0;
    const Unwound *raw = subject_stack(&shell->subject, thread);
    if (shell->frame == 0)
        return raw->frames.count ? raw->frames.items->pc - !raw->frames.items->exact : 0;
    CLEANUP(call_stack_deinit) CallStack stack = subject_named_stack(&shell->subject, thread);
    Address pc = shell->frame < stack.frames.count ? stack.frames.items[shell->frame].address : 0;
    raw = subject_stack(&shell->subject, thread);
    VECTOR_EACH (frame, &raw->frames)
        if (pc && frame->pc == pc)
            return pc - !frame->exact;
    return 0;
}

static void write_source(Sheet *sheet, const SourceWalk *walk)
{
    AUTO_FREE char *line = walk->is_new_line ? source_walk_line(walk) : NULL;
    if (line)
        sheet_line(sheet, "%s", line);
    VECTOR_EACH (text, &walk->il)
        sheet_line(sheet, "    %s", *text);
}

static const Column step_columns[] = {{NULL, "", 3},
                                      {"address", NULL, 0},
                                      {NULL, "", 0},
                                      {"label", "", -10},
                                      {"bytes", "", -BYTES_WIDTH},
                                      {NULL, "", 0},
                                      {"text", NULL, 0},
                                      {"comment", NULL, 0},
                                      {"current", NULL, 0},
                                      {"changed", NULL, 0},
                                      {"file", NULL, 0},
                                      {"line", NULL, 0},
                                      {"il_offset", NULL, 0},
                                      {0}};

static void write_step(Sheet *sheet, Namer *namer, const SourceWalk *walk, const Step *step, Address current)
{
    Instruction shown = step->instruction;
    shown.bytes[0] = step->has_breakpoint ? BREAKPOINT_BYTE : shown.bytes[0];
    char bytes[2 * MAX_INSTRUCTION_BYTES + 1];
    Writer writer = WRITER_OVER(bytes);
    writer_hex_bytes(&writer, shown.bytes, shown.length);
    CLEANUP(wording_deinit) Wording wording = wording_of(namer, step);
    bool is_current = current && current - shown.address < shown.length;
    AUTO_FREE char *mark = format_text("%s%s", step->is_changed ? "*" : "", is_current ? "=>" : ""),
                   *address = format_text("%lx", shown.address),
                   *label = namer->function->entry ? function_label(namer->function, shown.address) : NULL,
                   *line = wording.comment ? format_text("%-31s ; %s", wording.text, wording.comment)
                                           : copy_text(wording.text);
    const Frame *frame = walk->place.frames.count ? walk->place.frames.items : &(Frame){0};
    SHEET_ROW(sheet, TEXT(mark), ADDRESS(shown.address), TEXT(address), TEXT(label), TEXT(bytes), TEXT(line),
              TEXT(wording.text), TEXT(wording.comment), is_current ? FLAG(true) : UNKNOWN,
              step->is_changed ? FLAG(true) : UNKNOWN, TEXT(frame->file), frame->line ? NUMBER(frame->line) : UNKNOWN,
              walk->scratch && walk->il_offset != NO_IL_OFFSET ? NUMBER(walk->il_offset) : UNKNOWN);
}

typedef struct {
    Function function;
    Body body;
    size_t first;
    uint64_t count;
} Selection;

static void selection_deinit(Selection *selection)
{
    function_deinit(&selection->function);
    body_deinit(&selection->body);
}

static void write_steps(Shell *shell, const Selection *selection, const Choices *choices, Address current)
{
    const Function *function = &selection->function;
    const Body *body = &selection->body;
    Sheet *sheet = &shell->sheet;
    CLEANUP(namer_deinit) Namer namer = {.subject = &shell->subject, .function = function};
    CLEANUP(source_walk_deinit) SourceWalk walk = {.subject = &shell->subject, .function = function};
    bool has_changes = false;
    sheet_table(sheet, "instructions", step_columns);
    for (size_t i = selection->first;
         i < body->steps.count && i - selection->first < selection->count && !sheet_is_abandoned(sheet); i++) {
        const Step *step = &body->steps.items[i];
        if (i > selection->first && instruction_end(&step[-1].instruction) != step->instruction.address)
            sheet_line(sheet, "cold part:");
        if (!choices->is_plain) {
            source_walk_to(&walk, body, step);
            write_source(sheet, &walk);
        }
        write_step(sheet, &namer, &walk, step, current);
        has_changes |= step->is_changed;
    }
    sheet_end(sheet);
    if (has_changes)
        sheet_line(sheet, "* differs from the module's file");
}

/* Where no function is known, or not from this byte on. */
static Error *select_loose(const Scene *scene, Address address, Selection *selection)
{
    Range range = {address, address};
    selection->count = selection->count == UINT64_MAX ? LOOSE_INSTRUCTIONS : selection->count;
    for (size_t i = 0; i < selection->count && (i == 0 || code_read(scene, range.end, &(char){0}, 1)); i++)
        range.end += code_instruction_at(scene, range.end).length;
    selection_deinit(selection);
    *selection = (Selection){.count = selection->count};
    return body_add(&selection->body, scene, range);
}

static Error *select_steps(Shell *shell, const char *word, Address current, Selection *selection)
{
    const Scene *scene = &shell->subject.scene;
    Address address = word ? 0 : current;
    if (!word && !current)
        return error_create(0, "there is no current instruction; give a function or an address");
    Error *error = word ? shell_function_or_address(shell, word, &selection->function, &address)
                        : function_at(&shell->subject, current, &selection->function);
    if (error && !address)
        return error;
    error_destroy(error);
    if (error || (address && !function_holds(&selection->function, address)))
        return select_loose(scene, address, selection);
    if ((error = body_read(&selection->body, scene, &selection->function.ranges)) || !address ||
        selection->count == UINT64_MAX)
        return error;
    selection->first = body_find(&selection->body, address);
    return selection->first == NOT_INDEXED ? select_loose(scene, address, selection) : NULL;
}

static Error *disassemble(Shell *shell, const Request *request)
{
    Request rest;
    Choices choices = {0};
    CLEANUP(selection_deinit) Selection selection = {.count = UINT64_MAX};
    Error *error = request_parse(request, &choices, 0, 2, &rest);
    if (error || (rest.count == 2 && (error = request_number(request, rest.words[1], &selection.count))))
        return error;
    if (rest.count == 2 && (selection.count == 0 || selection.count > MAX_COUNT))
        return request_misused(request, "the count is from 1 to 50,000");
    Address current = current_instruction(shell);
    if ((error = select_steps(shell, rest.words[0], current, &selection)))
        return error;
    if (selection.function.entry)
        shell_write_function(shell, &selection.function);
    else
        sheet_line(&shell->sheet, "no function is known to have an instruction here, so this may be no code");
    write_steps(shell, &selection, &choices, current);
    return NULL;
}

static char *uses_text(const Function *function, const Mention *mention)
{
    char text[256];
    Writer writer = WRITER_OVER(text);
    for (size_t i = 0; i < min_u64(mention->uses.count, MAX_SHOWN_USES); i++) {
        AUTO_FREE char *label = function_label(function, mention->uses.items[i].instruction.address);
        writer_format(&writer, "%s%s", i ? " " : "", label);
    }
    if (mention->uses.count > MAX_SHOWN_USES)
        writer_format(&writer, " and %zu more", mention->uses.count - MAX_SHOWN_USES);
    return copy_text(text);
}

static char *mention_text(const Scene *scene, const Mention *mention)
{
    const Referent *referent = &mention->referent;
    char text[8 * KIB];
    Writer writer = WRITER_OVER(text);
    AUTO_FREE char *value = referent_value(referent, MAX_TEXT_IN_ROW);
    if (referent->kind == REFERENT_NONE)
        writer_format(&writer, "0x%lx (%ld)", mention->uses.items->reference.address,
                      (int64_t)mention->uses.items->reference.address);
    writer_format(&writer, "%s%s%s", referent->name ? referent->name : "", referent->name && value ? " = " : "",
                  value ? value : "");
    const RecordModule *module = writer.length || !referent->address ? NULL : scene_module_at(scene, referent->address);
    if (module)
        writer_format(&writer, "%s+0x%lx", path_basename(module->path), referent->address - module->bias);
    if (referent->remark)
        writer_format(&writer, "%s(%s)", writer.length ? " " : "", referent->remark);
    return copy_text(text);
}

static void write_mention_members(Shell *shell, const Mention *mention)
{
    const Referent *referent = &mention->referent;
    const RecordModule *module = referent->address ? scene_module_at(&shell->subject.scene, referent->address) : NULL;
    Sheet *sheet = &shell->sheet;

    sheet_field(sheet, "kind", NULL, TEXT(referent_kind_names[referent->kind]));
    sheet_field(sheet, "name", NULL, TEXT(referent->name));
    sheet_field(sheet, "text", NULL, TEXT(referent->text));
    sheet_field(sheet, "operand", NULL,
                mention->uses.count ? ADDRESS(mention->uses.items->reference.address) : UNKNOWN);
    sheet_field(sheet, "through", NULL, TEXT(referent->route));
    sheet_field(sheet, "address", NULL, referent->address ? ADDRESS(referent->address) : UNKNOWN);
    sheet_field(sheet, "module", NULL, TEXT(module ? module->path : NULL));
    sheet_field(sheet, "remark", NULL, TEXT(referent->remark));
    sheet_field(sheet, "interposed", NULL, referent->is_interposed ? FLAG(true) : UNKNOWN);
    sheet_list(sheet, "uses", NULL);
    VECTOR_EACH (use, &mention->uses) {
        sheet_object(sheet, NULL, NULL);
        sheet_field(sheet, "address", NULL, ADDRESS(use->instruction.address));
        sheet_end(sheet);
    }
    sheet_end(sheet);
}

static Error *list_mentions(Shell *shell, const Request *request, const char *key,
                            Error *(*gather)(Subject *, const Function *, MentionList *))
{
    Request rest;
    CLEANUP(function_deinit) Function function = {0};
    CLEANUP(mentions_deinit) MentionList mentions = {0};
    Error *error = request_parse(request, NULL, 1, 1, &rest);
    if (error || (error = shell_function(shell, rest.words[0], &function)) ||
        (error = gather(&shell->subject, &function, &mentions)))
        return error;
    Sheet *sheet = &shell->sheet;
    shell_write_function(shell, &function);
    if (mentions.count)
        sheet_line(sheet, "%-8s %-4s %12s  %-48s %s", "kind", "via", "address", "what", "used at");
    else
        sheet_line(sheet, "it has no %s", key);
    sheet_list(sheet, key, NULL);
    VECTOR_EACH (mention, &mentions) {
        const Referent *referent = &mention->referent;
        AUTO_FREE char *what = mention_text(&shell->subject.scene, mention), *uses = uses_text(&function, mention),
                       *address = referent->address ? format_text("%lx", referent->address) : copy_text("");
        sheet_line(sheet, "%-8s %-4s %12s  %-48s %s", referent_kind_names[referent->kind],
                   referent->route ? referent->route : "", address, what, uses);
        sheet_object(sheet, NULL, NULL);
        write_mention_members(shell, mention);
        sheet_end(sheet);
    }
    sheet_end(sheet);
    return NULL;
}

static Error *list_references(Shell *shell, const Request *request)
{
    return list_mentions(shell, request, "references", function_references);
}

static Error *gather_literals(Subject *subject, const Function *function, MentionList *literals)
{
    Error *error = function_literals(subject, function, literals);
    literals_add_unloaded(subject, function, literals);
    return error;
}

static Error *list_literals(Shell *shell, const Request *request)
{
    return list_mentions(shell, request, "literals", gather_literals);
}

const ShellCommand listing_commands[] = {
    {"disassemble u", "[FUNCTION|ADDRESS [COUNT]]", "list a function's machine code, with its source", "u main",
     NEEDS_THREADS, disassemble, listing_options},
    {"relocs", "FUNCTION", "list what a function refers to, and what that is bound to now", "relocs main",
     NEEDS_THREADS, list_references, NULL},
    {"literals", "FUNCTION", "list the strings and constants that a function uses", "literals main", NEEDS_THREADS,
     list_literals, NULL},
    {0},
};
