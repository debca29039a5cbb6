#include "diagnose/mentions.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "symbols/demangle.h"

static char *name_of(Symbolizer *symbolizer, const Record *record, const RecordMention *mention)
{
    const RecordModule *module = &record->modules[mention->module];
    Image *image = symbolizer_image(symbolizer, module, record->pid);
    Address address = mention->address - module->bias;
    Range range;
    CLEANUP(frames_deinit) FrameList frames = {0};
    const char *symbol = image_variable_at(image, address, &range);
    if (symbol) {
        name_frame(VECTOR_ADD(&frames), symbol);
        return address == range.start ? copy_text(frames.items->function)
                                      : format_text("%s+0x%lx", frames.items->function, address - range.start);
    }
    image_describe(image, address, &frames, NULL);
    return copy_text(frames.items[frames.count - 1].function);
}

char *name_mentions(Symbolizer *symbolizer, const Record *record, const char *text)
{
    char *named = NULL;
    size_t size;
    FILE *stream = open_memstream(&named, &size);
    if (!stream)
        abort();
    for (const char *at; (at = strstr(text, "0x"));) {
        uint64_t address;
        const char *end = text_number(at + 2, 16, &address);
        AUTO_FREE char *name = NULL;
        for (size_t i = 0; end && !name && i < record->mention_count; i++)
            name = record->mentions[i].address == address ? name_of(symbolizer, record, &record->mentions[i]) : NULL;
        end = end ? end : at + 2;
        fwrite(text, 1, (size_t)((name ? at : end) - text), stream);
        if (name)
            fprintf(stream, "%s (0x%lx)", name, address);
        text = end;
    }
    fputs(text, stream);
    fclose(stream);
    return named;
}
