/* The commands about .NET's threads, monitors and thread pool. */
#include "cli/shell/shell.h"

#include <stdlib.h>

#include "base/text.h"
#include "cli/shell/dotnet/operands.h"
#include "cli/shell/dotnet/thread_pool.h"
#include "dotnet/exceptions.h"
#include "dotnet/sync_blocks.h"
#include "dotnet/thread_facts.h"

static const char *name_of_type(Runtime *runtime, Instance object)
{
    return object.type ? type_name(runtime, object.type) : NULL;
}

static char *remarks_of(const ThreadRoster *roster, const ManagedThread *thread, Instance exception)
{
    const char *role = managed_thread_role(roster, thread);
    AUTO_FREE char *who = role ? format_text("(%s)%s", role, exception.type ? " " : "") : copy_text("");
    return !exception.type ? copy_text(who)
                           : format_text("%s%s %016lx%s", who, name_of_type(roster->runtime, exception),
                                         exception.object, thread->data.nested_exception ? " (nested exceptions)" : "");
}

static const Column thread_columns[] = {{NULL, "DBG", 4},
                                        {NULL, "ID", 4},
                                        {NULL, "OSID", 8},
                                        {"address", "ThreadOBJ", -16},
                                        {NULL, "State", 8},
                                        {"gc_mode", "GC Mode", -11},
                                        {NULL, "GC Alloc Context", -33},
                                        {"domain", "Domain", -16},
                                        {"locks", "Locks", 5},
                                        {"name", "Name", -15},
                                        {NULL, "Exception", 0},
                                        {"index", NULL, 0},
                                        {"managed_id", NULL, 0},
                                        {"tid", NULL, 0},
                                        {"state", NULL, 0},
                                        {"background", NULL, 0},
                                        {"role", NULL, 0},
                                        {"exception", NULL, 0},
                                        {"exception_type", NULL, 0},
                                        {0}};

static void write_thread(Shell *shell, ThreadRoster *roster, const ManagedThread *thread)
{
    const SosThread *data = &thread->data;
    const SubjectThread *own = data->inner_tid ? subject_inner_thread(&shell->subject, (int)data->inner_tid) : NULL;
    Instance exception = thread_exception(roster->runtime, thread);
    ptrdiff_t place = own ? own - shell->subject.threads.items : 0;
    AUTO_FREE char *index = own ? format_text("%td", place) : copy_text("XXXX"),
                   *id = format_text("%u", data->managed_id),
                   *tid = format_text("%x", own ? (unsigned)own->thread.tid : data->inner_tid),
                   *state = format_text("%x", data->state),
                   *context = format_text("%016lx:%016lx", data->allocation.start, data->allocation.end),
                   *name = managed_thread_name(roster, thread), *remarks = remarks_of(roster, thread, exception);
    SHEET_ROW(&shell->sheet, TEXT(index), TEXT(id), TEXT(tid), ADDRESS(thread->address), TEXT(state),
              TEXT(managed_thread_mode(thread)), TEXT(context), ADDRESS(data->domain),
              NUMBER(managed_thread_locks(roster, thread)), TEXT(name), TEXT(remarks), own ? NUMBER(place) : UNKNOWN,
              NUMBER(data->managed_id), own ? NUMBER(own->thread.tid) : UNKNOWN, NUMBER(data->state),
              FLAG(data->state & THREAD_IS_BACKGROUND ? true : false), TEXT(managed_thread_role(roster, thread)),
              exception.type ? ADDRESS(exception.object) : UNKNOWN, TEXT(name_of_type(roster->runtime, exception)));
}

typedef struct {
    bool live;
    bool exception;
    bool special;
} ThreadChoices;

static const Option thread_options[] = {
    {"live", NULL, "leave out those that are dead or not yet started", OPTION_FLAG,
     .offset = offsetof(ThreadChoices, live)},
    {"special", NULL, "also list the threads that the runtime has for its own work", OPTION_FLAG,
     .offset = offsetof(ThreadChoices, special)},
    {"managedexception", NULL, "also choose the first thread that has an exception", OPTION_FLAG,
     .offset = offsetof(ThreadChoices, exception)},
    {0},
};

static Error *choose_thrower(Shell *shell, const ThreadRoster *roster)
{
    VECTOR_EACH (thread, &roster->threads) {
        const SubjectThread *own = subject_inner_thread(&shell->subject, (int)thread->data.inner_tid);
        if (own && thread_exception(roster->runtime, thread).type) {
            shell->tid = own->thread.tid;
            shell->frame = 0;
            return NULL;
        }
    }
    return error_create(0, "no thread has a .NET exception");
}

/* The runtime names its threads, also those that run no managed code. SOS has its own words for some. */
static const char *special_kind(const ThreadRoster *roster, const SubjectThread *thread)
{
    static const struct {
        const char *name;
        const char *kind;
    } kinds[] = {{"Server GC", "GC"}, {"BGC", "GC"},       {"Debugger", "DbgHelper"},
                 {"TP Gate", "Gate"}, {"TP Wait", "Wait"}, {"TP Worker", "ThreadpoolWorker"}};
    const ManagedThread *managed = managed_thread_of(&roster->threads, thread->inner_tid);
    const char *name = text_after(thread->name, ".NET ");
    for (size_t i = 0; name && i < COUNT_OF(kinds); i++)
        if (text_equal(name, kinds[i].name))
            return kinds[i].kind;
    return name || !managed ? name : managed_thread_role(roster, managed);
}

static void write_special_threads(Shell *shell, const ThreadRoster *roster)
{
    static const Column columns[] = {
        {"index", "DBG", 4}, {NULL, "OSID", 8}, {"tid", NULL, 0}, {"kind", "Special thread type", 0}, {0}};
    sheet_line(&shell->sheet, "%s", "");
    sheet_table(&shell->sheet, "special", columns);
    VECTOR_EACH (thread, &shell->subject.threads) {
        const char *kind = special_kind(roster, thread);
        if (kind)
            SHEET_ROW(&shell->sheet, NUMBER(thread - shell->subject.threads.items),
                      HEX((unsigned)thread->thread.tid, 1), NUMBER(thread->thread.tid), TEXT(kind));
    }
    sheet_end(&shell->sheet);
}

static Error *list_threads(Shell *shell, const Request *request)
{
    ThreadChoices choices = {0};
    Runtime *runtime;
    Error *error = request_parse(request, &choices, 0, 0, NULL);
    if (error || (error = subject_runtime(&shell->subject, &runtime)))
        return error;
    CLEANUP(thread_roster_deinit) ThreadRoster roster = thread_roster_take(runtime);
    if (roster.threads.count == 0)
        return runtime_error(runtime, "the runtime's list of threads cannot be read");
    Sheet *sheet = &shell->sheet;
    sheet_field(sheet, "count", "ThreadCount", NUMBER(roster.store.count));
    sheet_field(sheet, "unstarted", "UnstartedThread", NUMBER(roster.store.unstarted));
    sheet_field(sheet, "background", "BackgroundThread", NUMBER(roster.store.background));
    sheet_field(sheet, "pending", "PendingThread", NUMBER(roster.store.pending));
    sheet_field(sheet, "dead", "DeadThread", NUMBER(roster.store.dead));
    sheet_table(sheet, "threads", thread_columns);
    VECTOR_EACH (thread, &roster.threads)
        if (!choices.live || thread->data.inner_tid)
            write_thread(shell, &roster, thread);
    sheet_end(sheet);
    if (choices.special)
        write_special_threads(shell, &roster);
    return choices.exception ? choose_thrower(shell, &roster) : NULL;
}

static const Column sync_block_columns[] = {{"index", "Index", 5},
                                            {"address", "SyncBlock", 16},
                                            {"monitor_held", "MonitorHeld", 11},
                                            {"recursion", "Recursion", 9},
                                            {NULL, "Owning Thread Info", -29},
                                            {"object", "SyncBlock Owner", -16},
                                            {"type", "", 0},
                                            {"thread", NULL, 0},
                                            {"tid", NULL, 0},
                                            {"waiters", NULL, 0},
                                            {0}};

static void write_sync_block(Shell *shell, const ThreadRoster *roster, uint32_t index, const SyncBlock *block)
{
    const SubjectThread *own = NULL;
    VECTOR_EACH (thread, &roster->threads)
        if (thread->address == block->holder)
            own = subject_inner_thread(&shell->subject, (int)thread->data.inner_tid);
    AUTO_FREE char *holder =
        own ? format_text("%016lx %x %td", block->holder, own->thread.tid, own - shell->subject.threads.items)
            : copy_text(block->held & 1 ? "orphaned" : "none");
    SHEET_ROW(&shell->sheet, NUMBER(index), ADDRESS(block->address), NUMBER(block->held), NUMBER(block->recursion),
              TEXT(holder), block->is_free ? UNKNOWN : ADDRESS(block->object),
              TEXT(block->is_free ? "Free" : name_of_type(roster->runtime, object_at(roster->runtime, block->object))),
              own ? ADDRESS(block->holder) : UNKNOWN, own ? NUMBER(own->thread.tid) : UNKNOWN, NUMBER(block->held / 2));
}

static const Option sync_block_options[] = {{"all", NULL, "also those that nobody holds", OPTION_FLAG, .offset = 0},
                                            {0}};

static Error *list_sync_blocks(Shell *shell, const Request *request)
{
    bool all = false;
    uint64_t only = 0;
    Request rest;
    Runtime *runtime;
    Error *error = request_parse(request, &all, 0, 1, &rest);
    if (error || (rest.count && (error = request_number(request, rest.words[0], &only))) ||
        (error = subject_runtime(&shell->subject, &runtime)))
        return error;
    uint32_t count = sync_block_count(runtime), free_count = 0, index = 1;
    if (rest.count && (only == 0 || only > count))
        return runtime_error(runtime, "there is no sync block %lu; there are %u", only, count);
    CLEANUP(thread_roster_deinit) ThreadRoster roster = thread_roster_take(runtime);
    sheet_table(&shell->sheet, "sync_blocks", sync_block_columns);
    for (SyncBlock block;
         index <= count && !sheet_is_abandoned(&shell->sheet) && sync_block_read(runtime, index, &block); index++) {
        free_count += block.is_free != 0;
        if (only ? index == only : all || (!block.is_free && block.held))
            write_sync_block(shell, &roster, index, &block);
    }
    sheet_end(&shell->sheet);
    if ((index <= count && !sheet_is_abandoned(&shell->sheet)) || dac_failure(runtime->dac))
        return runtime_error(runtime, "sync block %u cannot be read", index);
    sheet_field(&shell->sheet, "total", "Total", NUMBER(count));
    sheet_field(&shell->sheet, "free", "Free", NUMBER(free_count));
    return NULL;
}

const ShellCommand managed_thread_commands[] = {
    {"clrthreads", "", "list the runtime's threads, with their locks and exceptions", "clrthreads -live",
     NEEDS_STILLNESS, list_threads, thread_options},
    {"syncblk", "[INDEX]", "list the inflated monitors that are held", "syncblk -all", NEEDS_STILLNESS,
     list_sync_blocks, sync_block_options},
    {"threadpool", "", "show the thread pool's workers and queues", "threadpool -wi", NEEDS_STILLNESS,
     shell_show_thread_pool, thread_pool_options},
    {0},
};
