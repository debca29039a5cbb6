#include "report/suppressions.h"

#include "base/text.h"

enum { MAX_WRITTEN_FRAMES = 12 };

/* Whatever could end the line or steer a terminal becomes the wildcard for one byte. */
static void write_pattern(FILE *stream, const char *key, const char *text)
{
    fprintf(stream, "   %s:", key);
    for (const char *at = text; *at; at++)
        fputc(*at < ' ' || *at > '~' || (*at == ' ' && (at == text || !at[1])) ? '?' : *at, stream);
    fputc('\n', stream);
}

static void write_suppression(FILE *stream, const Finding *finding)
{
    static const char *const leak_kinds[] = {"definite", "indirect", "possible,reachable", "all"};
    const Incident *incident = &finding->incident;
    fprintf(stream, "{\n   %s-%08x\n", kind_names[incident->kind], (uint32_t)finding->identity);
    if (incident->kind == KIND_LEAK)
        fprintf(stream, "   Memcheck:Leak\n   match-leak-kinds: %s\n", leak_kinds[incident->leak.leak_class]);
    else if (kind_is_of_check(incident->kind))
        fprintf(stream, "   inquest:%s\n", kind_names[incident->kind]);
    else
        fprintf(stream, "   Memcheck:%s\n",
                incident->kind >= KIND_DOUBLE_FREE && incident->kind <= KIND_MISMATCHED_FREE ? "Free" : "Addr1");
    const FrameList *frames = &finding_telling_stack(finding)->frames;
    for (size_t i = 0; i < frames->count && i < MAX_WRITTEN_FRAMES; i++) {
        const Frame *frame = &frames->items[i];
        if (frame->function)
            write_pattern(stream, "fun", frame->symbol ? frame->symbol : frame->function);
        else
            write_pattern(stream, "obj", frame->module ? frame->module : "*");
        if (frame->function && text_equal(frame->function, "main"))
            break;
    }
    fputs("}\n", stream);
}

void suppressions_write(FILE *stream, const RunResult *result)
{
    VECTOR_EACH (finding, &result->findings)
        if (!incident_is_fatal(&finding->incident, true) && finding_telling_stack(finding)->frames.count > 0)
            write_suppression(stream, finding);
}
