#include "agent/threads.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "agent/agent.h"
#include "agent/checker.h"
#include "agent/lock.h"
#include "agent/region.h"
#include "agent/signals/signals.h"
#include "base/system.h"
#include "base/text.h"

extern void *__libc_stack_end;

static uint32_t entry_count = 1;

static pthread_key_t exit_key;
static bool has_exit_key;

static ThreadEntry *entry_of(uint32_t number)
{
    return (ThreadEntry *)region_base(REGION_THREADS) + number;
}

static void add_entry(void)
{
    int tid = (int)SYSTEM_CALL(SYS_gettid);
    HOLD_LOCK(LOCK_THREADS);
    bool fits = checker && entry_count < 1 << THREAD_NUMBER_BITS &&
                region_reach(REGION_THREADS, (entry_count + 1) * sizeof(ThreadEntry));
    self.number = fits ? entry_count++ : 0;
    if (!fits)
        return;
    entry_of(self.number)->tid = tid;
    directory.threads.items = entry_of(0);
    directory.threads.count = entry_count;
}

static void end_entry(void)
{
    if (!self.number)
        return;
    SYSTEM_CALL(SYS_prctl, PR_GET_NAME, entry_of(self.number)->last_name);
    entry_of(self.number)->ended = true;
}

void threads_note_stack(size_t size)
{
    self.stacks.own.end = (Address)__builtin_thread_pointer();
    self.stacks.own.start = self.stacks.own.end + 2UL * PAGE_BYTES - size;
}

/* It asks to be called again, after the program's own destructors. */
static void at_thread_exit(void *value)
{
    if (value == &self && pthread_setspecific(exit_key, &exit_key) == 0)
        return;
    end_entry();
    alternate_stack_uninstall();
    if (checker)
        checker->thread_exit();
}

void threads_register(void)
{
    if (self.registered || agent_in_borrowed_process())
        return;
    self.registered = true;
    add_entry();
    masks_adopt();
    if (!self.stacks.alternate.start)
        alternate_stack_install(alternate_stack_take());
    if (has_exit_key)
        pthread_setspecific(exit_key, &self);
}

void threads_init(void)
{
    /* One of the first keys, whose values need no allocation. */
    has_exit_key = pthread_key_create(&exit_key, at_thread_exit) == 0;
    threads_register();
}

void threads_after_fork(void)
{
    directory.first_own_thread = entry_count;
    if (self.registered && !self.locks_held) {
        end_entry();
        add_entry();
    }
}

void threads_describe_self(int *tid, char name[THREAD_NAME_BYTES])
{
    *tid = (int)SYSTEM_CALL(SYS_gettid);
    SYSTEM_CALL(SYS_prctl, PR_GET_NAME, name);
}

void threads_describe(uint32_t number, int *tid, char name[THREAD_NAME_BYTES])
{
    *tid = number ? entry_of(number)->tid : 0;
    name[0] = '\0';
    if (!number)
        return;
    if (number == self.number) {
        SYSTEM_CALL(SYS_prctl, PR_GET_NAME, name);
        return;
    }
    char path[48], line[THREAD_NAME_BYTES + 1];
    Writer writer = WRITER_OVER(path);
    writer_format(&writer, "/proc/self/task/%d/comm", *tid);
    long length = number >= directory.first_own_thread ? system_read_file(path, line, sizeof line) : 0;
    if (entry_of(number)->ended) { /* checked last: the ID may have passed to another thread */
        memcpy(name, entry_of(number)->last_name, THREAD_NAME_BYTES);
    } else if (length > 0) {
        line[length - 1] = '\0';
        memcpy(name, line, (size_t)length);
    }
}

static bool mapped_throughout(Address start, Address end)
{
    start = align_down(start, PAGE_BYTES);
    return start < end && SYSTEM_CALL(SYS_msync, start, end - start, MS_ASYNC) == 0;
}

/* The kernel keeps a gap below the main stack. Another thread's stack ends at its thread pointer. */
bool threads_on_stack(Address address)
{
    Address here = (Address)__builtin_frame_address(0), top = (Address)__builtin_thread_pointer();
    return mapped_throughout(address, (Address)__libc_stack_end) ||
           (address > here && address < top && top - here < 64UL * MIB && mapped_throughout(here, top) &&
            SYSTEM_CALL(SYS_gettid) != agent.pid);
}

bool threads_each_other(void (*visit)(int tid, void *context), void *context)
{
    CLEANUP(system_close) int folder = system_open("/proc/self/task", O_RDONLY | O_DIRECTORY, 0);
    _Alignas(8) char entries[KIB] = {0};
    long own_tid = SYSTEM_CALL(SYS_gettid), size;
    bool saw_self = false; /* or else this /proc is of another PID namespace */
    while ((size = SYSTEM_CALL(SYS_getdents64, folder, entries, sizeof entries)) > 0) {
        for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            uint64_t tid;
            if (!text_number(entries + at + offsetof(struct dirent64, d_name), 10, &tid))
                continue;
            saw_self |= (long)tid == own_tid;
            if ((long)tid != own_tid)
                visit((int)tid, context);
        }
    }
    return size == 0 && saw_self;
}
