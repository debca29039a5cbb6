#include "report/dotnet_crash.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/index.h"
#include "base/text.h"
#include "report/text_parts.h"

static void write_module(TextOutput out, size_t place, const Frame *frame)
{
    fprintf(out.stream, "  [%zu] ", place);
    put(out, PLAIN, path_basename(frame->module));
    fputs(" {", out.stream);
    for (size_t i = 0; i < MVID_BYTES; i++)
        fprintf(out.stream, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", frame->mvid[i]);
    fputs("}\n", out.stream);
}

void text_write_dotnet_crash(TextOutput out, const CallStack *stack)
{
    CLEANUP(index_deinit) Index places = {0};
    VECTOR(const Frame *) firsts = {0};
    size_t count = 0;
    VECTOR_EACH (frame, &stack->frames) {
        if (!frame->token)
            continue;
        if (count == 0)
            fprintf(out.stream, "\n.NET Crash Report v1.0.0\n--- thread 0x%x (crashed) ---\n", (unsigned)stack->tid);
        size_t place = index_intern(&places, hash_bytes(0, frame->mvid, MVID_BYTES), firsts.count);
        if (place == firsts.count)
            *VECTOR_ADD(&firsts) = frame;
        fprintf(out.stream, "  #%02zu [%zu] 0x%08x", count++, place, frame->token);
        if (frame->il_offset != NO_IL_OFFSET)
            fprintf(out.stream, " 0x%x", frame->il_offset);
        fputc('\n', out.stream);
    }
    fputs(count ? "modules:\n" : "", out.stream);
    for (size_t i = 0; i < firsts.count; i++)
        write_module(out, i, firsts.items[i]);
    free(firsts.items);
}
