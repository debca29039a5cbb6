#include "target/target.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/lines.h"
#include "base/system.h"
#include "base/text.h"
#include "target/proc.h"

struct Target {
    int pid;
    int memory; /* /proc/PID/mem, since process_vm_readv would unshare the pages of a forked child */
};

/* The files of a main thread that has ended are empty. */
static int open_file(int pid, const char *name, int flags)
{
    IdList threads = proc_is_alive(pid) ? (IdList){0} : proc_threads(pid);
    int tid = pid;
    for (size_t i = 0; i < threads.count && tid == pid; i++)
        tid = proc_is_alive(threads.items[i]) ? threads.items[i] : pid;
    free(threads.items);
    AUTO_FREE char *path = format_text("/proc/%d/%s", tid, name);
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
    *(*target = NEW(Target)) = (Target){pid, memory};
    return NULL;
}

void target_close(Target **target)
{
    if (*target)
        close((*target)->memory);
    free(*target);
    *target = NULL;
}

int target_pid(const Target *target)
{
    return target->pid;
}

int target_open_file(const Target *target, const char *name, int flags)
{
    return open_file(target->pid, name, flags);
}

size_t target_read(const Target *target, Address address, void *out, size_t size)
{
    size_t done = 0;
    for (ssize_t got;
         done < size && (got = pread(target->memory, (char *)out + done, size - done, (off_t)(address + done))) > 0;)
        done += (size_t)got;
    return done;
}

Error *target_mappings(const Target *target, MappingList *mappings)
{
    *mappings = (MappingList){0};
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

static int compare_to_mapping(const void *address, const void *mapping)
{
    Range range = ((const Mapping *)mapping)->range;
    return (*(const Address *)address >= range.end) - (*(const Address *)address < range.start);
}

const Mapping *mappings_find(const MappingList *mappings, Address address)
{
    return mappings->count ? bsearch(&address, mappings->items, mappings->count, sizeof(Mapping), compare_to_mapping)
                           : NULL;
}

void target_each_kernel_word(const Target *target, void (*visit)(void *context, uint64_t word), void *context)
{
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
