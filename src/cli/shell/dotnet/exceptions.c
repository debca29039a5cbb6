/* The command `printexception`. */
#include "cli/shell/shell.h"

#include <stdlib.h>

#include "dotnet/thread_facts.h"
#include "stacks/thrown.h"

enum { MAX_DEPTH = 32 };

typedef struct {
    bool nested;
    bool lines;
} Choices;

static const Option options[] = {
    {"nested", NULL, "also those whose handlers the thread was in when it threw", OPTION_FLAG,
     .offset = offsetof(Choices, nested)},
    {"lines", NULL, "as in SOS; lines are always shown", OPTION_FLAG, .offset = offsetof(Choices, lines)},
    {0},
};

static void write_own(Shell *shell, Runtime *runtime, Instance exception)
{
    Sheet *sheet = &shell->sheet;
    AUTO_FREE char *message = exception_text(runtime, exception, "_message"),
                   *trace = exception_text(runtime, exception, "_stackTraceString"),
                   *remote = exception_text(runtime, exception, "_remoteStackTraceString"),
                   *result = format_text("%08x", (uint32_t)field_number(runtime, exception, "_HResult"));
    CLEANUP(call_stack_deinit) CallStack stack = thrown_stack(&shell->subject, exception);
    sheet_field(sheet, "address", "Exception object", ADDRESS(exception.object));
    sheet_field(sheet, "type", "Exception type", TEXT(type_name(runtime, exception.type)));
    sheet_field(sheet, "message", "Message", TEXT(message));
    sheet_field(sheet, "hresult", "HResult", TEXT(result));
    if (stack.frames.count > 0)
        sheet_stack(sheet, "frames", "StackTrace", &stack);
    else
        sheet_line(sheet, "StackTrace: <none>");
    sheet_field(sheet, "trace_text", "StackTraceString", TEXT(trace));
    sheet_field(sheet, "remote_trace_text", "RemoteStackTraceString", TEXT(remote));
}

/* `seen` has those that stand above it or have been shown beside those. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static void write_exception(Shell *shell, Runtime *runtime, Instance exception, Index *seen, size_t depth)
{
    Sheet *sheet = &shell->sheet;
    if (depth == MAX_DEPTH || index_find(seen, exception.object) != NOT_INDEXED) {
        sheet_field(sheet, "address", depth == MAX_DEPTH ? "too deep; give printexception this address" : "shown above",
                    ADDRESS(exception.object));
        return;
    }
    index_intern(seen, exception.object, 0);
    write_own(shell, runtime, exception);
    InstanceList causes = exception_causes(runtime, exception);
    sheet_list(sheet, "inner", NULL);
    for (size_t i = 0; i < causes.count && !sheet_is_abandoned(sheet); i++) {
        AUTO_FREE char *label = causes.count > 1 ? format_text("InnerException %zu of %zu", i + 1, causes.count)
                                                 : copy_text("InnerException");
        sheet_object(sheet, NULL, label);
        write_exception(shell, runtime, causes.items[i], seen, depth + 1);
        sheet_end(sheet);
    }
    sheet_end(sheet);
    free(causes.items);
}

static void write_tree(Shell *shell, Runtime *runtime, Instance exception)
{
    CLEANUP(index_deinit) Index seen = {0};
    write_exception(shell, runtime, exception, &seen, 0);
}

static void write_nested(Shell *shell, Runtime *runtime, const ManagedThread *thread)
{
    InstanceList nested = thread_nested_exceptions(runtime, thread);
    sheet_list(&shell->sheet, "nested", NULL);
    VECTOR_EACH (exception, &nested) {
        sheet_line(&shell->sheet, "%s", "");
        sheet_object(&shell->sheet, NULL, "Nested exception");
        write_tree(shell, runtime, *exception);
        sheet_end(&shell->sheet);
    }
    sheet_end(&shell->sheet);
    free(nested.items);
}

static Error *print_last(Shell *shell, Runtime *runtime, const Choices *choices)
{
    SubjectThread *own;
    Error *error = shell_thread(shell, &own);
    if (error)
        return error;
    CLEANUP(thread_roster_deinit) ThreadRoster roster = thread_roster_take(runtime);
    const ManagedThread *thread = managed_thread_of(&roster.threads, own->inner_tid);
    Instance exception = thread ? thread_exception(runtime, thread) : (Instance){0};
    if (!exception.type)
        return runtime_error(runtime, "thread %d has no .NET exception; 'clrthreads' shows which have",
                             own->thread.tid);
    write_tree(shell, runtime, exception);
    if (choices->nested)
        write_nested(shell, runtime, thread);
    else if (thread->data.nested_exception)
        sheet_line(&shell->sheet, "it was thrown within the handlers of others; -nested shows them");
    return NULL;
}

static Error *print_exception(Shell *shell, const Request *request)
{
    Choices choices = {0};
    Request rest;
    Runtime *runtime;
    Address address;
    Error *error = request_parse(request, &choices, 0, 1, &rest);
    if (error || (error = subject_runtime(&shell->subject, &runtime)))
        return error;
    if (rest.count == 0)
        return print_last(shell, runtime, &choices);
    if ((error = shell_address(shell, rest.words[0], &address)))
        return error;
    Instance exception = object_at(runtime, address);
    if (!type_is_a(runtime, exception.type, "System.Exception"))
        return runtime_error(runtime, "no exception is at 0x%lx", address);
    write_tree(shell, runtime, exception);
    return NULL;
}

const ShellCommand exception_commands[] = {
    {"printexception pe", "[OBJECT]", "show an exception, or the current thread's last, with its inner ones",
     "pe -nested", NEEDS_STILLNESS, print_exception, options},
    {0},
};
