#include "report/threads.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/index.h"
#include "report/json_parts.h"
#include "report/text_parts.h"

enum { NAMED_THREADS = 8 };

typedef VECTOR(const Thread *) Group;

/* What one thread does alone is likelier to matter than what a whole pool does. */
static int compare_groups(const void *left, const void *right)
{
    const Group *a = left, *b = right;
    return a->count != b->count ? (a->count > b->count) - (a->count < b->count)
                                : (a->items[0] > b->items[0]) - (a->items[0] < b->items[0]);
}

static void write_members(TextOutput out, const Group *group)
{
    for (size_t i = 0; i < group->count && i < NAMED_THREADS; i++) {
        const Thread *thread = group->items[i];
        char text[128];
        Writer writer = WRITER_OVER(text);
        record_write_thread(&writer, thread->tid, thread->name);
        put(out, BOLD, text);
        AUTO_FREE char *activity =
            format_text("%s%s%s%s", thread->state ? ", " : "", thread->state ? thread->state : "",
                        thread->call ? " in " : "", thread->call ? thread->call : "");
        put(out, PLAIN, activity);
        AUTO_FREE char *object = thread->descriptor < 0 ? copy_text("")
                                 : thread->waits_on
                                     ? format_text(" on %s (fd %d)", thread->waits_on, thread->descriptor)
                                     : format_text(" on fd %d", thread->descriptor);
        put_line(out, CYAN, object, "");
    }
    if (group->count > NAMED_THREADS)
        fprintf(out.stream, "and %zu more threads\n", group->count - NAMED_THREADS);
}

void text_write_threads(TextOutput out, const ThreadReport *report)
{
    VECTOR(Group) groups = {0};
    CLEANUP(index_deinit) Index places = {0};
    VECTOR_EACH (thread, &report->threads) {
        size_t place =
            index_intern(&places, hash_text(hash_text(thread->stack, thread->state), thread->call), groups.count);
        Group *group = place < groups.count ? &groups.items[place] : VECTOR_ADD(&groups);
        *VECTOR_ADD(group) = thread;
    }
    char text[128];
    Writer writer = WRITER_OVER(text);
    writer_text(&writer, "inquest: ");
    writer_count(&writer, report->threads.count, "thread", "s");
    writer_text(&writer, ", in ");
    writer_count(&writer, groups.count, "group", "s");
    put(out, BOLD, text);
    put_process(out, report->program, report->pid);
    if (groups.count > 0)
        qsort(groups.items, groups.count, sizeof(Group), compare_groups);
    VECTOR_EACH (group, &groups) {
        const CallStack *stack = &report->stacks.items[group->items[0]->stack];
        Columns columns = {0};
        fputc('\n', out.stream);
        write_members(out, group);
        columns_fit(&columns, stack);
        put_frames(out, stack, columns);
        free(group->items);
    }
    free(groups.items);
    fputs(report->notes.count ? "\n" : "", out.stream);
    VECTOR_EACH (note, &report->notes)
        put_line(out, BOLD, "note: ", *note);
}

/* Without its braces. */
static char *members_of(json_t *object)
{
    char *text = json_dumps(object, JSON_EMBED | JSON_ENSURE_ASCII);
    json_decref(object);
    return text ? text : copy_text("");
}

static char *stack_members(const CallStack *stack)
{
    json_t *object = json_object();
    add_frames(object, "frames", stack);
    set_text(object, "end", stack_end_names[stack->end]);
    return members_of(object);
}

static char *thread_members(const Thread *thread)
{
    json_t *object = json_object();
    set_number(object, "tid", (uint64_t)thread->tid);
    set_text(object, "name", thread->name);
    set_text(object, "state", thread->state);
    set_text(object, "call", thread->call);
    if (thread->descriptor >= 0)
        set_number(object, "descriptor", (uint64_t)thread->descriptor);
    set_text(object, "waits_on", thread->waits_on);
    return members_of(object);
}

/* Thousands of threads may share a stack, so each is turned into text only once. */
void json_write_threads(FILE *stream, const ThreadReport *report)
{
    json_t *root = json_object();
    set_number(root, "pid", (uint64_t)report->pid);
    set_text(root, "program", report->program);
    set_number(root, "stopped_threads", report->stopped);
    set_flag(root, "truncated", report->truncated);
    add_notes(root, &report->notes);
    begin_document(stream, &(FindingList){0}, root);
    CLEANUP(text_list_deinit) TextList stacks = {0};
    VECTOR_EACH (stack, &report->stacks)
        *VECTOR_ADD(&stacks) = stack_members(stack);
    fputs(", \"threads\": [", stream);
    VECTOR_EACH (thread, &report->threads) {
        AUTO_FREE char *members = thread_members(thread);
        fprintf(stream, "%s\n    {%s, %s}", thread == report->threads.items ? "" : ",", members,
                thread->stack < stacks.count ? stacks.items[thread->stack] : "");
    }
    fputs("]\n}\n", stream);
}
