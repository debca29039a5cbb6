/* The commands that show raw memory, and what an address is. */
#include "cli/shell/shell.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/shell/dotnet/objects.h"
#include "heap/managed/managed.h"

enum { MOST_SHOWN_BYTES = 64 * MIB, BYTES_IN_ROW = 16, USUAL_SLOTS = 128 };

/* "ADDRESS [COUNT]"; WinDbg writes the count as L and hex digits. The caller frees the bytes. */
static Error *read_span(Shell *shell, const Request *request, size_t unit, Range *range, uint8_t **bytes)
{
    Request rest;
    uint64_t count = 128 / unit;
    Error *error = request_parse(request, NULL, 1, 2, &rest);
    if (error || (error = shell_address(shell, rest.words[0], &range->start)))
        return error;
    AUTO_FREE char *word = rest.count < 2                         ? NULL
                           : ascii_lower(rest.words[1][0]) == 'l' ? format_text("0x%s", rest.words[1] + 1)
                                                                  : copy_text(rest.words[1]);
    if (word && (error = request_number(request, word, &count)))
        return error;
    *bytes = allocate(min_u64(count, MOST_SHOWN_BYTES / unit), unit);
    if (count > MOST_SHOWN_BYTES / unit)

        return error_create(0, "at most %d MB are shown at once", MOST_SHOWN_BYTES / MIB);
    const Mapping *mapping = mappings_find(&shell->subject.scene.mappings, range->start);

    size_t size = scene_read(&shell->subject.scene, range->start, *bytes, count * unit) / unit * unit;
    range->end = range->start + size;
    if (size > 0 && size < count * unit)
        text_list_add_once(&shell->subject.notes, format_text("0x%lx cannot be read", range->end));
    return size > 0 || count == 0
               ? NULL
               : error_create(0, "0x%lx cannot be read: %s", range->start,
                              !mapping                                ? "nothing is mapped there"
                              : target_is_live(shell->subject.target) ? "it is a guard, or past the end of its file"
                                                                      : "the core does not hold it");
}

static Error *dump_quads(Shell *shell, const Request *request)
{
    static const Column columns[] = {{"address", "", 16}, {"value", "", 17}, {"meaning", "", 0}, {0}};
    AUTO_FREE uint8_t *bytes = NULL;
    Range range;
    Error *error = read_span(shell, request, sizeof(uint64_t), &range, &bytes);
    if (error)
        return error;
    sheet_table(&shell->sheet, "words", columns);
    for (Address at = range.start, value; at < range.end && !sheet_is_abandoned(&shell->sheet); at += sizeof value) {
        memcpy(&value, bytes + (at - range.start), sizeof value);
        AUTO_FREE char *meaning =
            scene_module_at(&shell->subject.scene, value) ? shell_describe(shell, NULL, value) : NULL;
        SHEET_ROW(&shell->sheet, ADDRESS(at), ADDRESS(value), TEXT(meaning));
    }
    sheet_end(&shell->sheet);
    return NULL;
}

static void write_row(Shell *shell, Address at, const uint8_t *bytes, size_t size, size_t unit)
{
    char hex[3 * BYTES_IN_ROW + 2], text[BYTES_IN_ROW + 1] = "";
    Writer writer = WRITER_OVER(hex);
    for (size_t i = 0; i < size; i += unit) {
        Cursor cursor = cursor_over(bytes + i, unit);
        writer_format(&writer, unit == 1 ? "%s%02lx" : "%s%08lx", i ? " " : "",
                      cursor_unsigned(&cursor, (unsigned)unit));
    }
    for (size_t i = 0; i < size && unit == 1; i++)
        text[i] = (char)(bytes[i] >= ' ' && bytes[i] < 0x7f ? bytes[i] : '.');
    AUTO_FREE char *symbol = scene_variable_at(&shell->subject.scene, at, 0);
    SHEET_ROW(&shell->sheet, ADDRESS(at), UNKNOWN, TEXT(hex), TEXT(unit == 1 ? text : NULL), TEXT(symbol));
}

static Error *dump_units(Shell *shell, const Request *request, size_t unit)
{
    const Column columns[] = {{"address", "", 16},
                              {NULL, "", 0},
                              {"hex", "", unit == 1 ? -48 : -35},
                              {"text", "", unit == 1 ? -17 : 0},
                              {"symbol", "", 0},
                              {0}};
    AUTO_FREE uint8_t *bytes = NULL;
    Range range;
    Error *error = read_span(shell, request, unit, &range, &bytes);
    if (error)
        return error;
    sheet_table(&shell->sheet, "rows", columns);
    for (size_t done = 0; done < range.end - range.start && !sheet_is_abandoned(&shell->sheet); done += BYTES_IN_ROW)
        write_row(shell, range.start + done, bytes + done, min_u64(BYTES_IN_ROW, range.end - range.start - done), unit);
    sheet_end(&shell->sheet);
    return NULL;
}

static Error *dump_doubles(Shell *shell, const Request *request)
{
    return dump_units(shell, request, sizeof(uint32_t));
}

static Error *dump_bytes(Shell *shell, const Request *request)
{
    return dump_units(shell, request, 1);
}

/* NULL, with a note, if it cannot be read. */
static Heap *heap_if_any(Shell *shell, HeapChoice choice)
{
    Heap *heap;
    Error *error = shell_heap_of(shell, choice, &heap);
    if (error)
        text_list_add_once(&shell->subject.notes, format_text("heap blocks are not told: %s", error->message));
    error_destroy(error);
    return heap;
}

/* Only the unwinder can tell a return address from a leftover one. */
static char *describe_slot(Shell *shell, Heap *heap, const CallStack *stack, const FrameStates *states, Address slot,
                           Address value)
{
    for (size_t i = 0; i + 1 < states->count; i++) {
        const Frame *caller = &stack->frames.items[i + 1];
        if (!stack->frames.items[i].inlined && states->items[i].top == slot + sizeof slot && caller->address == value) {
            AUTO_FREE char *place =
                caller->file ? format_text(" at %s:%u", path_basename(caller->file), caller->line) : copy_text("");
            return format_text("returns to #%zu %s%s", i + 1, caller->function ? caller->function : "??", place);
        }
    }
    return shell_describe(shell, heap, value);
}

static Error *dump_stack(Shell *shell, const Request *request)
{
    static const Column columns[] = {{"address", "Slot", -16}, {"value", "Value", -16}, {"meaning", "Meaning", 0}, {0}};
    Request rest;
    SubjectThread *thread;
    FrameState frame;
    uint64_t count = USUAL_SLOTS;
    Error *error = request_parse(request, NULL, 0, 1, &rest);
    if (error || (rest.count && (error = request_number(request, rest.words[0], &count))) ||
        (error = shell_thread(shell, &thread)) || (error = shell_frame(shell, &frame)))
        return error;
    CLEANUP(call_stack_deinit) CallStack stack = subject_named_stack(&shell->subject, thread);
    FrameStates states = subject_frame_states(&shell->subject, thread);
    Heap *heap = heap_if_any(shell, shell_means_managed(shell) ? HEAP_MANAGED : HEAP_NATIVE);
    Address at = frame.registers.values[REGISTER_SP], value;
    Range live = subject_live_stack(&shell->subject, thread);
    Address end = range_holds(live, at) ? live.end : UINT64_MAX;
    sheet_table(&shell->sheet, "slots", columns);
    for (; count > 0 && at < end && !sheet_is_abandoned(&shell->sheet) &&
           target_read(shell->subject.target, at, &value, sizeof value) == sizeof value;
         count--, at += sizeof value) {
        AUTO_FREE char *meaning = describe_slot(shell, heap, &stack, &states, at, value);
        SHEET_ROW(&shell->sheet, ADDRESS(at), ADDRESS(value), TEXT(meaning));
    }
    sheet_end(&shell->sheet);
    if (count == 0 && at < end && end != UINT64_MAX)
        sheet_field(&shell->sheet, "omitted", "more slots", NUMBER((end - at) / sizeof value));
    free(states.items);
    return NULL;
}

static void write_frame_of(Shell *shell, SubjectThread *thread, Address address)
{
    CLEANUP(call_stack_deinit) CallStack stack = subject_named_stack(&shell->subject, thread);
    FrameStates states = subject_frame_states(&shell->subject, thread);
    sheet_field(&shell->sheet, "tid", NULL, NUMBER(thread->thread.tid));
    for (size_t i = 0; i < states.count; i++) {
        if (stack.frames.items[i].inlined || address >= states.items[i].top ||
            address < states.items[i].registers.values[REGISTER_SP] - (i ? 0 : RED_ZONE_BYTES))
            continue;
        const char *function = stack.frames.items[i].function;
        sheet_line(&shell->sheet, "in frame #%zu, of %s", i, function ? function : "??");
        sheet_field(&shell->sheet, "frame", NULL, NUMBER(i));
        sheet_field(&shell->sheet, "function", NULL, TEXT(function));
        break;
    }
    free(states.items);
}

static void write_code(Shell *shell, const RecordModule *module, Address address)
{
    CLEANUP(call_stack_deinit) CallStack stack = {.present = true};
    if (symbolize_address(shell->subject.symbolizer, module, address - module->bias, true, &stack.frames,
                          &shell->subject.notes))
        sheet_stack(&shell->sheet, "code", "code of", &stack);
}

void shell_write_block(Sheet *sheet, const BlockReport *block, Address address)
{
    sheet_object(sheet, "block", NULL);
    sheet_field(sheet, "address", NULL, ADDRESS(block->range.start));
    sheet_field(sheet, "size", NULL, NUMBER(block->range.end - block->range.start));
    sheet_field(sheet, "offset", NULL, NUMBER(address - block->range.start));
    sheet_field(sheet, "state", NULL, TEXT(block->state == BLOCK_FREE ? "free" : "in-use"));
    sheet_field(sheet, "type", NULL, TEXT(block->type));
    const CallStack *stacks[] = {&block->freed, &block->allocated};
    for (size_t i = 0; i < COUNT_OF(stacks); i++) {
        char label[128];
        Writer writer = WRITER_OVER(label);
        record_write_heading(&writer, &(Incident){0}, i ? ROLE_ALLOCATED : ROLE_FREED, stacks[i]->tid,
                             stacks[i]->thread_name ? stacks[i]->thread_name : "");
        if (stacks[i]->present)
            sheet_stack(sheet, i ? "allocated" : "freed", label, stacks[i]);
    }
    sheet_end(sheet);
}

static void write_mapping(Sheet *sheet, const Mapping *mapping)
{
    char permissions[] = {mapping->readable ? 'r' : '-', mapping->writable ? 'w' : '-', mapping->executable ? 'x' : '-',
                          0};
    sheet_line(sheet, "mapping: %s%s%s", permissions, mapping->path[0] == '/' ? " " : "",
               mapping->path[0] == '/' ? mapping->path : "");
    sheet_field(sheet, "permissions", NULL, TEXT(permissions));
    sheet_field(sheet, "path", NULL, TEXT(mapping->path[0] == '/' ? mapping->path : NULL));
}

/* Of the two that a .NET process has, the one that may hold the address. */
static Heap *heap_around(Shell *shell, Address address)
{
    Heap *managed = shell->subject.scene.runtime ? heap_if_any(shell, HEAP_MANAGED) : NULL;
    return managed && gc_region_at(managed_layout(heap_provider(managed)), address) ? managed
                                                                                    : heap_if_any(shell, HEAP_NATIVE);
}

static Error *what_is(Shell *shell, const Request *request)
{
    Request rest;
    Address address;
    Error *error = request_parse(request, NULL, 1, 1, &rest);
    if (error || (error = shell_address(shell, rest.words[0], &address)))
        return error;
    Sheet *sheet = &shell->sheet;
    const Mapping *mapping = mappings_find(&shell->subject.scene.mappings, address);
    const RecordModule *module = scene_module_at(&shell->subject.scene, address);
    Heap *heap = (module && mapping && mapping->inode) || address < NULL_REACH ? NULL : heap_around(shell, address);
    CLEANUP(block_report_deinit) BlockReport block = {0};
    bool is_heap = heap && heap_explain(heap, address, &block), is_code = mapping && mapping->executable;
    const SubjectThread *owner = is_heap ? NULL : shell_stack_owner(shell, address);
    AUTO_FREE char *meaning = shell_describe(shell, heap, address);
    sheet_line(sheet, "0x%lx: %s", address, meaning ? meaning : "nothing is mapped there");
    sheet_field(sheet, "address", NULL, ADDRESS(address));
    sheet_field(sheet, "kind", NULL,
                TEXT(is_heap   ? "heap"
                     : owner   ? "stack"
                     : is_code ? "code"
                     : module  ? "static"
                     : mapping ? "mapping"
                               : "unmapped"));
    sheet_field(sheet, "meaning", NULL, TEXT(meaning));
    sheet_field(sheet, "guard", "guard page", block.is_guard ? FLAG(true) : UNKNOWN);
    sheet_field(sheet, "remark", "", TEXT(block.remark));
    if (is_heap && block.state != BLOCK_NONE)
        shell_write_block(sheet, &block, address);
    if (owner)
        write_frame_of(shell, (SubjectThread *)owner, address);
    if (module && is_code)
        write_code(shell, module, address);
    if (mapping && !is_heap)
        write_mapping(sheet, mapping);
    return NULL;
}

const ShellCommand memory_commands[] = {
    {"whatis", "ADDRESS", "explain an address: its block, variable, function, stack frame or mapping", "whatis $rsp",
     NEEDS_STILLNESS, what_is, NULL},
    {"dq dp dqs dps", "ADDRESS [COUNT]", "show 8-byte words, with the symbols that they point to", "dq $rsp 8",
     NEEDS_MAPPINGS, dump_quads, NULL},
    {"dd", "ADDRESS [COUNT]", "show 4-byte words", "dd $rsp 16", NEEDS_MAPPINGS, dump_doubles, NULL},
    {"db", "ADDRESS [COUNT]", "show bytes, in hex and as text", "db $rsp 64", NEEDS_MAPPINGS, dump_bytes, NULL},
    {"stack", "[COUNT]", "show the stack's slots from the current frame on, each explained", "stack 32",
     NEEDS_STILLNESS, dump_stack, NULL},
    {0},
};
