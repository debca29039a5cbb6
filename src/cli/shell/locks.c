/* The command `locks`. */
#include "cli/shell/shell.h"

#include "waits/graph.h"

typedef struct {
    bool all;
    bool stacks;
} Choices;

static const Option options[] = {
    {"all", NULL, "also condition variables, semaphores and bare futexes, which have no holder", OPTION_FLAG,
     .offset = offsetof(Choices, all)},
    {"stacks", NULL, "show each thread's whole stack", OPTION_FLAG, .offset = offsetof(Choices, stacks)},
    {0},
};

static void write_thread(Shell *shell, const char *key, const char *role, int tid, bool with_stack)
{
    Sheet *sheet = &shell->sheet;
    SubjectThread *thread = subject_thread(&shell->subject, tid);
    CLEANUP(call_stack_deinit) CallStack stack = subject_named_stack(&shell->subject, thread);
    AUTO_FREE char *title = stack_thread_title(&stack), *site = stack_site(&stack);
    sheet_line(sheet, "%s %s, %s", role, title, site);
    sheet_object(sheet, key, NULL);
    sheet_field(sheet, "tid", NULL, NUMBER(tid));
    sheet_field(sheet, "name", NULL, TEXT(stack.thread_name));
    sheet_field(sheet, "place", NULL, TEXT(site));
    if (with_stack)
        sheet_stack(sheet, "frames", NULL, &stack);
    sheet_end(sheet);
}

static void write_holder(Shell *shell, const Lock *lock, bool with_stack)
{
    Sheet *sheet = &shell->sheet;
    sheet_field(sheet, "held_by", NULL, TEXT(holder_names[lock->holder_kind]));
    sheet_field(sheet, "holder_id", NULL, lock->holder ? NUMBER(lock->holder) : UNKNOWN);
    if (lock->holder_kind == HOLDER_THREAD)
        write_thread(shell, "holder", lock->kind == WAIT_JOIN ? "that is" : "held by", lock->holder, with_stack);
    else if (lock->holder_kind == HOLDER_GONE && !lock->holder)
        sheet_line(sheet, "held by a thread that is gone");
    else if (lock->holder_kind == HOLDER_GONE)
        sheet_line(sheet, "held by thread %d, which is gone", lock->holder);
    else if (lock->holder_kind == HOLDER_PROCESS)
        sheet_line(sheet, "held by %s %d", lock->kind == WAIT_FILE_LOCK ? "process" : "another process's thread",
                   lock->holder);
    else if (wait_is_lock(lock->kind))
        sheet_line(sheet, "%s",
                   lock->holder_kind == HOLDER_READERS ? "held by readers, of whom it keeps no record"
                                                       : "its holder is unknown");
}

static void write_lock(Shell *shell, const WaitGraph *graph, const Lock *lock, const Choices *choices)
{
    Sheet *sheet = &shell->sheet;
    bool is_deadlocked = false;
    VECTOR_EACH (cycle, &graph->cycles)
        is_deadlocked |= wait_cycle_has(cycle, (size_t)(lock - graph->locks.items));
    AUTO_FREE char *title = lock_title(lock),
                   *address = lock->name && lock->address && !lock->is_managed ? format_text(" at 0x%lx", lock->address)
                                                                               : copy_text(""),
                   *label = format_text("%s%s%s", title, address, is_deadlocked ? ": DEADLOCK" : "");
    sheet_object(sheet, NULL, label);
    sheet_field(sheet, "kind", NULL, TEXT(wait_kind_names[lock->kind]));
    sheet_field(sheet, "name", NULL, TEXT(lock->name));
    sheet_field(sheet, "address", NULL, lock->address ? ADDRESS(lock->address) : UNKNOWN);
    sheet_field(sheet, "deadlock", NULL, is_deadlocked ? FLAG(true) : UNKNOWN);
    write_holder(shell, lock, choices->stacks);
    sheet_list(sheet, "waiters", NULL);
    VECTOR_EACH (tid, &lock->waiters)
        write_thread(shell, NULL, "awaited by", *tid, choices->stacks);
    sheet_end(sheet);
    sheet_end(sheet);
}

static Error *list_locks(Shell *shell, const Request *request)
{
    Choices choices = {0};
    Error *error = request_parse(request, &choices, 0, 0, NULL);
    if (error)
        return error;
    CLEANUP(wait_graph_deinit) WaitGraph graph = wait_graph_take(&shell->subject);
    subject_release(&shell->subject);
    size_t shown = 0, others = 0;
    sheet_list(&shell->sheet, "locks", NULL);
    VECTOR_EACH (lock, &graph.locks) {
        bool is_shown = choices.all || !wait_is_signal(lock->kind);
        if (is_shown)
            write_lock(shell, &graph, lock, &choices);
        shown += is_shown;
        others += is_shown ? 0 : lock->waiters.count;
    }
    sheet_end(&shell->sheet);
    if (shown == 0)
        sheet_line(&shell->sheet, "no thread waits for a lock or a join");
    if (others)
        sheet_line(&shell->sheet, "%zu more wait on condition variables, semaphores or bare futexes; -all shows them",
                   others);
    sheet_field(&shell->sheet, "deadlocks", NULL, NUMBER(graph.cycles.count));
    return NULL;
}

const ShellCommand lock_commands[] = {
    {"locks", "", "show who waits for what, and who holds it", "locks -stacks", NEEDS_STILLNESS, list_locks, options},
    {0},
};
