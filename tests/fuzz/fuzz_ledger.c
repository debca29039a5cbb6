/* The ledger of patches, as far as `patch list`. The input is the start of an area, which is put into this process; its
 * address is filled in. */
#include "fuzz.h"

#include <stdlib.h>
#include <string.h>

#include "code/patch/apply.h"
#include "code/patch/room.h"

enum { AREA_BYTES = PART_COUNT * LEDGER_PART_BYTES };

static uint8_t *open_subject(Subject *subject)
{
    static const OptionList folders;
    void *room = mmap(NULL, AREA_BYTES + ROOM_ALIGNMENT, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    Target *target;
    if (room == MAP_FAILED || target_open_process(getpid(), &target) ||
        subject_init(subject, target, symbolizer_create(&folders)))
        abort();
    return (uint8_t *)align_up((Address)room, ROOM_ALIGNMENT);
}

/* What the commands count on. */
static void check_patch(const PatchLedger *ledger, const Patch *patch, Address area)
{
    if (!patch->number || !patch->function || !patch->change || patch->edits.count == 0 ||
        patch->record + patch->record_size - area > LEDGER_PART_BYTES)
        abort();
    VECTOR_EACH (edit, &patch->edits)
        if (edit->size == 0 || edit->size > MAX_EDIT_BYTES)
            abort();
    patch_state(ledger, patch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Subject subject;
    static uint8_t *area;
    area = area ? area : open_subject(&subject);
    if (madvise(area, AREA_BYTES, MADV_DONTNEED) != 0 || mprotect(area, AREA_BYTES, PROT_READ | PROT_WRITE) != 0)
        abort();
    memcpy(area, data, min_u64(size, AREA_BYTES));
    ((LedgerArea *)area)->address = (Address)area;
    CLEANUP(patch_ledger_deinit) PatchLedger ledger;
    Error *error = patch_ledger_read(&subject, &ledger);
    for (size_t i = 0; !error && i < ledger.patches.count; i++)
        check_patch(&ledger, &ledger.patches.items[i], (Address)area);
    error_destroy(error);
    return 0;
}
