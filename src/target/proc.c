#include "target/proc.h"

#include <dirent.h>
#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"

static IdList list_numbers(const char *folder)
{
    IdList ids = {0};
    DIR *entries = opendir(folder);
    uint64_t id;
    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        if (text_number(entry->d_name, 10, &id))
            *VECTOR_ADD(&ids) = (int)id;
    if (entries)
        closedir(entries);
    return ids;
}

IdList proc_threads(int pid)
{
    AUTO_FREE char *folder = format_text("/proc/%d/task", pid);
    return list_numbers(folder);
}

int proc_live_thread(int pid)
{
    IdList threads = proc_is_alive(pid) ? (IdList){0} : proc_threads(pid);
    int tid = pid;
    for (size_t i = 0; i < threads.count && tid == pid; i++)
        tid = proc_is_alive(threads.items[i]) ? threads.items[i] : pid;
    free(threads.items);
    return tid;
}

IdList proc_descriptors(int pid)
{
    AUTO_FREE char *folder = format_text("/proc/%d/fd", proc_live_thread(pid));
    return list_numbers(folder);
}

IdList proc_processes(void)
{
    return list_numbers("/proc");
}

IdList proc_children(int pid)
{
    IdList ids = proc_processes();
    size_t count = 0;
    VECTOR_EACH (id, &ids)
        if (proc_status_number(*id, "PPid") == pid)
            ids.items[count++] = *id;
    ids.count = count;
    return ids;
}

char *proc_status(int id, const char *key)
{
    AUTO_FREE char *path = format_text("/proc/%d/status", id), *label = format_text("\n%s:\t", key);
    char text[8 * KIB] = "\n";
    const char *line = system_read_file(path, text + 1, sizeof text - 1) > 0 ? strstr(text, label) : NULL;
    return line ? copy_text_prefix(line + strlen(label), strcspn(line + strlen(label), "\n")) : NULL;
}

long proc_status_number(int id, const char *key)
{
    AUTO_FREE char *value = proc_status(id, key);
    return value ? strtol(value, NULL, 10) : -1;
}

bool proc_has_signal(int id, const char *key, int number)
{
    AUTO_FREE char *mask = proc_status(id, key);
    return mask && (strtoull(mask, NULL, 16) >> (number - 1) & 1);
}

int proc_inner_id(int id)
{
    AUTO_FREE char *ids = proc_status(id, "NSpid");
    const char *last = ids ? strrchr(ids, '\t') : NULL;
    return last ? (int)strtol(last, NULL, 10) : 0;
}

bool proc_is_alive(int id)
{
    AUTO_FREE char *state = proc_status(id, "State");
    return state && *state != 'Z' && *state != 'X';
}

static bool may_trace_anything(void)
{
    AUTO_FREE char *capabilities = proc_status(getpid(), "CapEff");
    return capabilities && (strtoull(capabilities, NULL, 16) >> CAP_SYS_PTRACE & 1);
}

/* Only the first one maps every user to itself. */
static bool is_in_inner_user_namespace(void)
{
    char map[64];
    return system_read_file("/proc/self/uid_map", map, sizeof map) > 0 && !strstr(map, " 4294967295\n");
}

static char *cause_of_refusal(int pid)
{
    char scope[8];
    system_read_file("/proc/sys/kernel/yama/ptrace_scope", scope, sizeof scope);
    long tracer = proc_status_number(pid, "TracerPid"), owner = proc_status_number(pid, "Uid");
    bool capable = may_trace_anything();
    if (scope[0] == '3')
        return copy_text("kernel.yama.ptrace_scope is 3, which forbids it until the machine is restarted");
    if (!capable && owner != (long)geteuid())
        return format_text("it belongs to user %ld; use sudo%s", owner, geteuid() == 0 ? ", with CAP_SYS_PTRACE" : "");
    if (tracer > 0) {
        AUTO_FREE char *name = proc_status((int)tracer, "Name");
        return format_text("%s (pid %ld) is already tracing it; detach it first", name ? name : "a debugger", tracer);
    }
    if (!capable && (scope[0] == '1' || scope[0] == '2'))
        return format_text("kernel.yama.ptrace_scope is %c; use sudo%s", scope[0],
                           scope[0] == '1' ? ", or start the program with 'inquest catch --allow-attach'" : "");
    if (capable && is_in_inner_user_namespace())
        return copy_text("it is outside inquest's user namespace, or a security policy forbids it; run inquest in the "
                         "process's own namespace, or outside all");
    return copy_text(capable ? "a security policy (seccomp, SELinux or AppArmor) forbids it"
                             : "it has changed its user or asked not to be read, or a security policy forbids it; use "
                               "sudo, or in a container add CAP_SYS_PTRACE");
}

Error *proc_explain_refusal(int pid, const char *action, int code)
{
    if (code == ENOENT || code == ESRCH)
        return error_create(0, "cannot %s %d: %s", action, pid,
                            proc_status_number(pid, "Pid") < 0 ? "there is no such process"
                                                               : "it has ended, or is a thread of the kernel");
    if (code != EPERM && code != EACCES)
        return error_create(code, "cannot %s %d", action, pid);
    AUTO_FREE char *cause = cause_of_refusal(pid);
    return error_create(0, "cannot %s %d: %s", action, pid, cause);
}
