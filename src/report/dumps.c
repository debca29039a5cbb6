#include "report/dumps.h"

#include "report/json_parts.h"

void json_write_dumps(FILE *stream, int pid, const DumpList *dumps)
{
    json_t *root = json_object();
    set_number(root, "pid", (uint64_t)pid);
    json_t *array = add_array(root, "dumps");
    VECTOR_EACH (dump, dumps) {
        json_t *object = add_object(array, NULL);
        char name[32];
        Writer writer = WRITER_OVER(name);
        signal_name(&writer, dump->signal);
        set_text(object, "path", dump->path);
        set_text(object, "reason", dump->reason);
        set_text(object, "signal", dump->signal ? name : NULL);
        if (dump->tid)
            set_number(object, "tid", (uint64_t)dump->tid);
        set_number(object, "threads", dump->threads);
        set_number(object, "memory_bytes", dump->memory_bytes);
        set_number(object, "unreadable_bytes", dump->unreadable_bytes);
        set_number(object, "pause_ns", dump->pause_nanoseconds);
        set_flag(object, "forked", dump->forked);
    }
    write_document(stream, &(FindingList){0}, root);
}
