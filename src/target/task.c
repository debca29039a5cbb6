#include "target/task.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"

/* Descriptors that are left for everything else. */
enum { SPARE_DESCRIPTORS = 64 };

Task task_open(int folder, int tid, bool keeps_files)
{
    return (Task){folder, tid, keeps_files, {-1, -1, -1}};
}

void task_close(Task *task)
{
    for (size_t i = 0; i < TASK_FILE_COUNT; i++) {
        system_close(&task->files[i]);
        task->files[i] = -1;
    }
}

static bool read_file(Task *task, TaskFile file, char *text, size_t capacity)
{
    static const char *const names[] = {"stat", "schedstat", "syscall"};
    int fd = task->files[file];
    if (fd < 0) {
        char path[32];
        Writer writer = WRITER_OVER(path);
        writer_format(&writer, "%d/%s", task->tid, names[file]);
        fd = openat(task->folder, path, O_RDONLY | O_CLOEXEC);
        if (fd >= 0 && (!task->keeps_files || (uint64_t)fd + SPARE_DESCRIPTORS < system_limit(RLIMIT_NOFILE)))
            task->files[file] = fd;
    }
    ssize_t size = fd < 0 ? -1 : pread(fd, text, capacity - 1, 0);
    text[size > 0 ? size : 0] = '\0';
    if (fd != task->files[file])
        system_close(&fd);
    return size > 0;
}

/* "TID (NAME) STATE ..." */
bool task_identity(Task *task, char name[THREAD_NAME_BYTES], char *state)
{
    char text[128];
    read_file(task, TASK_STAT, text, sizeof text);
    const char *start = strchr(text, '('), *end = strrchr(text, ')');
    if (!start || !end || end < start || !end[1])
        return false;
    Writer writer = writer_over(name, THREAD_NAME_BYTES);
    writer_bytes(&writer, start + 1, (size_t)(end - start - 1));
    *state = end[2];
    return *state != 'Z' && *state != 'X';
}

bool task_schedule(Task *task, Schedule *schedule)
{
    char text[96], *rest = text;
    bool read = read_file(task, TASK_SCHEDULE, text, sizeof text);
    schedule->on_processor = strtoull(rest, &rest, 10);
    schedule->in_run_queue = strtoull(rest, &rest, 10);
    schedule->turns = strtoull(rest, &rest, 10);
    return read;
}

/* "running", "-1 SP PC", or "NUMBER", its arguments, "SP PC". */
bool task_call(Task *task, Call *call, Registers *registers)
{
    char text[256], *rest;
    read_file(task, TASK_CALL, text, sizeof text);
    *call = (Call){.number = strtol(text, &rest, 10)};
    *registers = (Registers){0};
    if (rest == text) {
        call->number = NO_CALL;
        return false;
    }
    for (size_t i = 0; call->number != NO_CALL && i < CALL_ARGUMENTS; i++)
        call->arguments[i] = strtoull(rest, &rest, 16);
    register_set(registers, REGISTER_SP, strtoull(rest, &rest, 16));
    register_set(registers, REGISTER_PC, strtoull(rest, &rest, 16));
    return true;
}
