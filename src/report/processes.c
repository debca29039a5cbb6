#include "report/processes.h"

#include "report/json_parts.h"
#include "report/text_parts.h"

static const char *const agent_names[] = {NULL, "crash", "heap"};

void text_write_processes(TextOutput out, const ProcessList *processes)
{
    put_line(out, BOLD, "    PID USER       THREADS KIND   AGENT COMMAND", "");
    VECTOR_EACH (process, processes) {
        AUTO_FREE char *line =
            format_text("%7d %-10.10s %7ld %-6s %-5s %.200s", process->pid, process->user, process->threads,
                        process->dotnet ? ".NET" : "native", process->agent ? agent_names[process->agent] : "-",
                        *process->command || !process->name ? process->command : process->name);
        put_line(out, PLAIN, "", line);
    }
}

void json_write_processes(FILE *stream, const ProcessList *processes)
{
    json_t *root = json_object(), *array = add_array(root, "processes");
    VECTOR_EACH (process, processes) {
        json_t *object = add_object(array, NULL);
        set_number(object, "pid", (uint64_t)process->pid);
        set_text(object, "user", process->user);
        set_text(object, "name", process->name);
        set_number(object, "threads", (uint64_t)process->threads);
        set_text(object, "kind", process->dotnet ? "dotnet" : "native");
        set_text(object, "agent", agent_names[process->agent]);
        set_text(object, "command", process->command);
    }
    write_document(stream, &(FindingList){0}, root);
}
