/* Says what is at an address. */
#include "cli/shell/shell.h"

#include <string.h>

#include "base/text.h"
#include "symbols/demangle.h"

enum { LEAST_TEXT = 4, MOST_TEXT = 48 };

static char *with_offset(const char *name, Address offset)
{
    return offset ? format_text("%s+0x%lx", name, offset) : copy_text(name);
}

static char *describe_in_module(const Scene *scene, const RecordModule *module, Address address)
{
    char *variable = scene_variable_at(scene, address, 0);
    if (variable)
        return variable;
    Range function;
    const char *symbol = image_function_range(symbolizer_image(scene->symbolizer, module, scene->view),
                                              address - module->bias, &function);
    AUTO_FREE char *name = symbol ? demangle(symbol) : NULL;
    return name ? with_offset(name, address - module->bias - function.start)
                : with_offset(path_basename(module->path), address - module->bias);
}

static char *describe_block(Heap *heap, Address address)
{
    CLEANUP(block_report_deinit) BlockReport block = {0};
    if (!heap || !heap_explain(heap, address, &block))
        return NULL;
    if (block.state == BLOCK_NONE)
        return copy_text("in the heap, but in no block");
    int64_t offset = (int64_t)(address - block.range.start);
    AUTO_FREE char *what =
        format_text("%s%lu-byte block%s%s", block.state == BLOCK_FREE ? "free " : "",
                    block.range.end - block.range.start, block.type ? " of " : "", block.type ? block.type : "");
    return offset == 0  ? copy_text(what)
           : offset < 0 ? format_text("%ld bytes before the %s at 0x%lx", -offset, what, block.range.start)
           : address < block.range.end
               ? format_text("%ld bytes into the %s at 0x%lx", offset, what, block.range.start)
               : format_text("%lu bytes after the %s at 0x%lx", address - block.range.end, what, block.range.start);
}

const SubjectThread *shell_stack_owner(const Shell *shell, Address address)
{
    VECTOR_EACH (thread, &shell->subject.threads)
        if (range_holds(subject_live_stack(&shell->subject, thread), address))
            return thread;
    return NULL;
}

static char *text_at(const Scene *scene, Address address)
{
    char text[MOST_TEXT + 1] = "";
    size_t size = scene_read(scene, address, text, MOST_TEXT), length = 0;
    while (length < size &&
           ((text[length] >= ' ' && text[length] < 0x7f) || text[length] == '\n' || text[length] == '\t'))
        length++;
    bool is_text = length >= LEAST_TEXT && (length == MOST_TEXT || (length < size && !text[length]));
    return is_text ? format_text(" \"%s\"%s", text, length == MOST_TEXT ? "..." : "") : copy_text("");
}

char *shell_describe(const Shell *shell, Heap *heap, Address address)
{
    const Scene *scene = &shell->subject.scene;
    const Mapping *mapping = mappings_find(&scene->mappings, address);
    const RecordModule *module = scene_module_at(scene, address);
    char *block = describe_block(heap, address);
    if (!mapping)
        return block;
    const SubjectThread *owner = block || module ? NULL : shell_stack_owner(shell, address);
    AUTO_FREE char *place = block    ? block
                            : module ? describe_in_module(scene, module, address)
                            : owner  ? format_text("stack of thread %d", owner->thread.tid)
                            : mapping->path[0] == '/'
                                ? with_offset(mapping->path, address - mapping->range.start + mapping->offset)
                                : copy_text("anonymous memory"),
                   *text = mapping->executable || !mapping->readable || text_after(mapping->path, "/dev/")
                               ? copy_text("")
                               : text_at(scene, address);
    return format_text("%s%s", place, text);
}
