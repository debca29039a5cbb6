#include "code/steer/prologue.h"

#include <string.h>

#include "code/body.h"
#include "symbols/elf/dwarf/index.h"

enum { MAX_PROLOGUE_BYTES = 512 };

/* Only if every call comes by there, and the code is not left on the way. */
static Address advance(const Scene *scene, Address entry, Address goal)
{
    Address at = entry;
    while (at < goal && goal - entry < MAX_PROLOGUE_BYTES) {
        Instruction instruction = code_instruction_at(scene, at);
        if (instruction.flow != FLOW_ON)
            return entry;
        at = instruction_end(&instruction);
    }
    return at == goal ? goal : entry;
}

static bool makes_frame(const Scene *scene, Address entry)
{
    static const uint8_t push_and_move[] = {0x55, 0x48, 0x89, 0xe5};
    uint8_t code[sizeof push_and_move] = {0};
    Instruction first = code_instruction_at(scene, entry);
    scene_read(scene, first.is_idle ? instruction_end(&first) : entry, code, sizeof code);
    return memcmp(code, push_and_move, sizeof code) == 0;
}

Address past_native_prologue(const Scene *scene, Address entry)
{
    const RecordModule *module = scene_module_at(scene, entry);
    DwarfIndex *dwarf = module && makes_frame(scene, entry)
                            ? image_dwarf(symbolizer_image(scene->symbolizer, module, scene->view))
                            : NULL;
    Address next = dwarf ? dwarf_index_next_row(dwarf, entry - module->bias) : 0;
    return next ? advance(scene, entry, module->bias + next) : entry;
}
