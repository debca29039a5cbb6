#include "target/target.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cgroup.h"
#include "base/lines.h"
#include "base/progress.h"
#include "base/system.h"
#include "base/text.h"
#include "target/core.h"
#include "target/proc.h"

typedef struct {
    Range range;
    const char *bytes;
} CopiedPart;

struct Target {
    int pid;
    Core *core;
    int memory; /* /proc/PID/mem, since process_vm_readv would unshare the pages of a forked child */
    VECTOR(CopiedPart) parts;
    char *copy;
    size_t copy_size;
};

static int open_file(int pid, const char *name, int flags)
{
    AUTO_FREE char *path = format_text("/proc/%d/%s", proc_live_thread(pid), name);
    return system_open(path, flags, 0);
}

Error *target_open_process(int pid, Target **target)
{
    *target = NULL;
    long process = proc_status_number(pid, "Tgid");
    pid = process > 0 ? (int)process : pid;
    int memory = open_file(pid, "mem", O_RDONLY);
    if (memory < 0)
        return proc_explain_refusal(pid, "read process", -memory);
    *(*target = NEW(Target)) = (Target){pid, .memory = memory};
    return NULL;
}

Error *target_reopen(Target *target, int pid)
{
    int memory = open_file(pid, "mem", O_RDONLY);
    if (memory < 0)
        return proc_explain_refusal(pid, "read process", -memory);
    system_close(&target->memory);
    target->memory = memory;
    target->pid = pid;
    return NULL;
}

static Error *open_with(Error *(*open_core)(const char *, Core **), const char *path, Target **target)
{
    *(*target = NEW(Target)) = (Target){.memory = -1};
    Error *error = open_core(path, &(*target)->core);
    (*target)->pid = (*target)->core->pid;
    if (error)
        target_close(target);
    return error;
}

Error *target_open_core(const char *path, Target **target)
{
    return open_with(core_open, path, target);
}

Error *target_open_core_or_file(const char *path, Target **target)
{
    return open_with(core_open_file, path, target);
}

bool target_is_file(const Target *target)
{
    return target->core && target->core->is_file;
}

const Core *target_core(const Target *target)
{
    return target->core;
}

uint64_t target_auxiliary(const Target *target, uint64_t type)
{
    uint64_t own[128];
    const uint64_t *words = target->core ? target->core->auxv.items : own;
    size_t count =
        target->core ? target->core->auxv.count : target_read_file(target, "auxv", own, sizeof own) / sizeof *own;
    for (size_t i = 0; i + 1 < count; i += 2)
        if (words[i] == type)
            return words[i + 1];
    return 0;
}

void target_close(Target **target)
{
    if (!*target)
        return;
    target_drop_copy(*target);
    free((*target)->parts.items);
    system_close(&(*target)->memory);
    core_destroy((*target)->core);
    free(*target);
    *target = NULL;
}

int target_pid(const Target *target)
{
    return target->pid;
}

int target_view(const Target *target)
{
    return target->core ? 0 : proc_live_thread(target->pid);
}

/* Reading gives an error while there is an address space, and the end of the file once there is none. */
bool target_has_ended(const Target *target)
{
    char byte;
    return pread(target->memory, &byte, 1, 0) == 0;
}

int target_open_file(const Target *target, const char *name, int flags)
{
    return open_file(target->pid, name, flags);
}

size_t target_read_file(const Target *target, const char *name, void *out, size_t capacity)
{
    CLEANUP(system_close) int fd = target_open_file(target, name, O_RDONLY);
    ssize_t size = fd < 0 ? 0 : read(fd, out, capacity);
    return size > 0 ? (size_t)size : 0;
}

uint64_t target_soft_limit(const Target *target, const char *name)
{
    char text[4 * KIB] = "";
    target_read_file(target, "limits", text, sizeof text - 1);
    const char *line = strstr(text, name);
    return line ? strtoull(line + strlen(name), NULL, 10) : 0;
}

static size_t read_process(const Target *target, Address address, void *out, size_t size)
{
    size_t done = 0;
    for (ssize_t got;
         done < size && (got = pread(target->memory, (char *)out + done, size - done, (off_t)(address + done))) > 0;)
        done += (size_t)got;
    return done;
}

const void *target_copied(const Target *target, Address address)
{
    const CopiedPart *part = ranges_find(target->parts.items, target->parts.count, sizeof *part, address);
    return part ? part->bytes + (address - part->range.start) : NULL;
}

size_t target_read(const Target *target, Address address, void *out, size_t size)
{
    if (target->core)
        return core_read(target->core, address, out, size);
    if (target->parts.count == 0)
        return read_process(target, address, out, size);
    for (size_t done = 0, part; done < size; done += part) {
        const void *copied = target_copied(target, address + done);
        part = min_u64(size - done, PAGE_BYTES - (address + done) % PAGE_BYTES);
        if (copied)
            memcpy((char *)out + done, copied, part);
        else if (read_process(target, address + done, (char *)out + done, part) != part)
            return done;
    }
    return size;
}

/* We may share a cgroup with the target, and must not be the one who fills it. */
bool target_copy(Target *target, const RangeList *ranges)
{
    target_drop_copy(target);
    VECTOR_EACH (range, ranges)
        target->copy_size += range->end - range->start;
    if (target->copy_size > memory_headroom() / 2 || !(target->copy = scratch_map(target->copy_size)))
        return false;
    prefer_huge_pages(target->copy, target->copy_size);
    char *at = target->copy;
    VECTOR_EACH (range, ranges) {
        if (!progress_step("copying the heap", (size_t)(at - target->copy), target->copy_size))
            return false;
        size_t size = read_process(target, range->start, at, range->end - range->start);
        if (size > 0)
            *VECTOR_ADD(&target->parts) = (CopiedPart){{range->start, range->start + size}, at};
        at += size;
    }
    return true;
}

void target_drop_copy(Target *target)
{
    scratch_unmap(target->copy, target->copy_size);
    target->copy = NULL;
    target->copy_size = target->parts.count = 0;
}

Error *target_mappings(const Target *target, MappingList *mappings)
{
    *mappings = (MappingList){0};
    for (size_t i = 0; target->core && i < target->core->mappings.count; i++) {
        Mapping mapping = target->core->mappings.items[i];
        mapping.path = copy_text(mapping.path);
        *VECTOR_ADD(mappings) = mapping;
    }
    if (target->core)
        return NULL;
    AUTO_FREE MapsReader *reader = NEW(MapsReader);
    CLEANUP(system_close) int fd = reader->fd = target_open_file(target, "maps", O_RDONLY);
    for (Mapping mapping; fd >= 0 && maps_next(reader, &mapping);) {
        mapping.path = copy_text(mapping.path);
        *VECTOR_ADD(mappings) = mapping;
    }
    return mappings->count > 0 && !reader->failed
               ? NULL
               : proc_explain_refusal(target->pid, "read process", fd < 0 ? -fd : ESRCH);
}

void mappings_deinit(MappingList *mappings)
{
    VECTOR_EACH (mapping, mappings)
        free((char *)mapping->path);
    free(mappings->items);
}

static int compare_starts(const void *a, const void *b)
{
    const Range *left = a, *right = b;
    return (left->start > right->start) - (left->start < right->start);
}

void ranges_sort(void *items, size_t count, size_t item_size)
{
    if (count > 0)
        qsort(items, count, item_size, compare_starts);
}

static int compare_to_range(const void *address, const void *item)
{
    Range range = *(const Range *)item;
    return *(const Address *)address < range.start ? -1 : *(const Address *)address >= range.end;
}

const void *ranges_find(const void *items, size_t count, size_t item_size, Address address)
{
    return count ? bsearch(&address, items, count, item_size, compare_to_range) : NULL;
}

const Mapping *mappings_find(const MappingList *mappings, Address address)
{
    return ranges_find(mappings->items, mappings->count, sizeof(Mapping), address);
}

/* "signal: 10/00007f3a5c2f1fd8" */
static void each_timer_value(const Target *target, void (*visit)(void *context, uint64_t word), void *context)
{
    int fd = target_open_file(target, "timers", O_RDONLY);
    CLEANUP(line_reader_close) LineReader *lines = fd < 0 ? NULL : line_reader_adopt(fd, "timers");
    for (Line line; lines && line_reader_next(lines, &line);)
        if (text_after(line.text, "signal:") && strchr(line.text, '/'))
            visit(context, strtoull(strchr(line.text, '/') + 1, NULL, 16));
}

void target_each_kernel_word(const Target *target, void (*visit)(void *context, uint64_t word), void *context)
{
    if (target->core) {
        VECTOR_EACH (word, &target->core->outer_roots.kernel_words)
            visit(context, *word);
        return;
    }
    each_timer_value(target, visit, context);
    CLEANUP(system_close) int details = target_open_file(target, "fdinfo", O_PATH | O_DIRECTORY);
    DIR *descriptors = fdopendir(target_open_file(target, "fd", O_RDONLY | O_DIRECTORY));
    if (!descriptors)
        return;
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        char link[32] = "";
        if (readlinkat(dirfd(descriptors), entry->d_name, link, sizeof link - 1) < 0 ||
            !text_equal(link, "anon_inode:[eventpoll]"))
            continue;
        CLEANUP(line_reader_close)
        LineReader *lines = line_reader_adopt(openat(details, entry->d_name, O_RDONLY | O_CLOEXEC), link);
        for (Line line; line_reader_next(lines, &line);) {
            const char *data = strstr(line.text, " data:");
            if (data)
                visit(context, strtoull(data + strlen(" data:"), NULL, 16));
        }
    }
    closedir(descriptors);
}
