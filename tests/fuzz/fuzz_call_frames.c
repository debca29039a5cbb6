/* .eh_frame_hdr and what follows it, as far as a step to the caller; and the same bytes as a module's notes. The input
 * begins with the header's address, and the code lies below that. */
#include "fuzz.h"

#include "layout/build_id.h"
#include "unwind/rule_x86_64.h"
#include "unwind/step.h"

enum { CODE_BYTES = 8 * KIB, STRIDE = 13, MAX_ENTRIES = 1000 };

static bool read_any_word(void *context, Address address, uint64_t *word)
{
    (void)context;
    *word = address;
    return true;
}

static void ignore_landing(void *context, Range calls, Address landing)
{
    (void)context, (void)calls, (void)landing;
}

static void step_from(const CfiTable *table, Address pc)
{
    CfiRow row;
    if (!cfi_find_row(table, pc, &row))
        return;
    Registers registers = {0};
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        register_set(&registers, i, pc);
    rule_from_row(table, &row);
    step_by_row(table, &row, &(WordReader){read_any_word, NULL}, &registers);
    cfi_each_landing(table, pc, ignore_landing, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Cursor input = cursor_over(data, size);
    Address header = cursor_unsigned(&input, sizeof header);
    const CfiTable table = {input.at, cursor_left(&input), header, header};
    for (Address back = 0; back < CODE_BYTES; back += STRIDE)
        step_from(&table, header - back);
    for (Address entry = header + size / 2, i = 0; entry && i < MAX_ENTRIES; i++)
        cfi_next_entry(&table, &entry);
    build_id_from_notes(data, size, size % 2 ? 8 : 4, &(RecordModule){0});
    return 0;
}
