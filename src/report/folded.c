#include "report/folded.h"

#include <string.h>

#include "base/text.h"
#include "report/text_parts.h"

static void write_frame(FILE *stream, const Frame *frame)
{
    AUTO_FREE char *name = frame->function ? copy_text(frame->function)
                           : frame->module ? format_text("%s+0x%lx", path_basename(frame->module), frame->offset)
                                           : format_text("0x%lx", frame->address);
    for (char *separator = name; (separator = strchr(separator, ';'));)
        *separator = ':';
    put((TextOutput){stream, false}, PLAIN, name);
}

static void write_stack(FILE *stream, const CallStack *stack, int64_t weight)
{
    bool rootless = stack->end != STACK_WHOLE || stack->frames.count == 0;
    fputs(rootless ? "[unknown]" : "", stream);
    for (size_t i = stack->frames.count; i-- > 0;) {
        fputs(rootless || i + 1 < stack->frames.count ? ";" : "", stream);
        write_frame(stream, &stack->frames.items[i]);
    }
    fprintf(stream, " %ld\n", weight);
}

void folded_write_findings(FILE *stream, const FindingList *findings, bool by_count)
{
    VECTOR_EACH (finding, findings)
        write_stack(stream, &finding->stacks[ROLE_ALLOCATED],
                    by_count ? finding_blocks(finding) : finding_bytes(finding));
}
