#include "code/patch/ledger.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/cursor.h"
#include "base/stored_format.h"
#include "code/patch/room.h"
#include "target/core.h"
#include "target/write.h"

#define MAGIC "inquest-patches"

enum { VERSION = 1, AREA_BYTES = PART_COUNT * LEDGER_PART_BYTES, ITEM_ALIGNMENT = 16, MAX_MERGED_BYTES = 64 * MIB };

/* The later parts of an area may be mapped apart from it. */
enum { LEAST_MAPPED_BYTES = PART_OBJECTS * LEDGER_PART_BYTES };

/* Its edits follow, and then two strings. */
typedef struct {
    uint32_t size;
    uint32_t number; /* 0 once it is undone */
    uint32_t edits;
    uint32_t unused;
} RecordHead;

static_assert(sizeof(LedgerArea) == 48 && sizeof(RecordHead) == 16 && sizeof(Edit) == 80, "the format is fixed");

void patch_deinit(Patch *patch)
{
    free(patch->function);
    free(patch->change);
    free(patch->edits.items);
    *patch = (Patch){0};
}

static bool parse_edit(Cursor bytes, Edit *edit)
{
    if (cursor_left(&bytes) != sizeof *edit)
        return false;
    memcpy(edit, bytes.at, sizeof *edit);
    return edit->size > 0 && edit->size <= MAX_EDIT_BYTES && edit->role >= EDIT_POINTER && edit->role <= EDIT_ENTRY;
}

static bool parse_patch(Cursor record, uint64_t edits, Patch *patch)
{
    for (uint64_t i = 0; i < edits; i++)
        if (!parse_edit(cursor_take(&record, sizeof(Edit)), VECTOR_ADD(&patch->edits)))
            return false;
    patch->function = copy_text(cursor_string(&record));
    patch->change = copy_text(cursor_string(&record));
    return !record.failed && edits > 0;
}

static bool read_records(PatchLedger *ledger, const LedgerArea *area)
{
    size_t size = area->used[PART_RECORDS];
    AUTO_FREE uint8_t *bytes = allocate(size, 1);
    if (target_read(ledger->subject->target, area->address, bytes, size) != size)
        return false;
    RecordHead head;
    for (size_t at = sizeof *area; at < size; at += head.size) {
        memcpy(&head, bytes + at, sizeof head);
        if (head.size < sizeof head || head.size > size - at || head.size % ITEM_ALIGNMENT != 0 ||
            head.number == UINT32_MAX) /* the next would be 0 */
            return false;
        if (head.number == 0)
            continue;
        Patch *patch = VECTOR_ADD(&ledger->patches);
        *patch = (Patch){head.number, .record = area->address + at, .record_size = head.size};
        if (!parse_patch(cursor_over(bytes + at + sizeof head, head.size - sizeof head), head.edits, patch))
            return false;
    }
    return true;
}

static bool read_header(const Target *target, Address address, LedgerArea *area)
{
    return target_read(target, address, area, sizeof *area) == sizeof *area &&
           memcmp(area->magic, MAGIC, sizeof MAGIC) == 0 && area->address == address;
}

bool patch_ledger_has_object(const Target *target, Address address)
{
    Address last = align_down(address - (Address)PART_OBJECTS * LEDGER_PART_BYTES, ROOM_ALIGNMENT);
    for (Address back = 0; back < LEDGER_PART_BYTES; back += ROOM_ALIGNMENT)
        if (read_header(target, last - back, &(LedgerArea){0}))
            return true;
    return false;
}

static Error *read_area(PatchLedger *ledger, Address address)
{
    LedgerArea area;
    if (!read_header(ledger->subject->target, address, &area))
        return NULL;
    if (area.version != VERSION)
        return stored_format_refuse("the ledger of patches", area.version, VERSION);
    bool is_sound = area.used[PART_RECORDS] >= sizeof area;
    for (size_t i = 0; i < PART_COUNT; i++)
        is_sound &= area.used[i] <= LEDGER_PART_BYTES && area.used[i] % ITEM_ALIGNMENT == 0;
    *VECTOR_ADD(&ledger->areas) = area;
    return is_sound && read_records(ledger, &area)
               ? NULL
               : error_create(0, "the ledger of patches at 0x%lx is damaged", address);
}

static int compare_numbers(const void *left, const void *right)
{
    uint32_t a = ((const Patch *)left)->number, b = ((const Patch *)right)->number;
    return (a > b) - (a < b);
}

/* The kernel joins an area with a neighbour of its kind. */
Error *patch_ledger_read(Subject *subject, PatchLedger *ledger)
{
    *ledger = (PatchLedger){.subject = subject};
    const Core *core = target_core(subject->target);
    Error *error = NULL;
    VECTOR_EACH (mapping, &subject->scene.mappings) {
        Range range = mapping->range;
        if (!mapping->readable || mapping->writable || mapping->executable || mapping->shared || mapping->path[0] ||
            range.end - range.start > MAX_MERGED_BYTES)
            continue;
        ledger->may_lack_some |= core && range.end - range.start >= LEAST_MAPPED_BYTES && !core_holds_some(core, range);
        for (Address at = align_up(range.start, ROOM_ALIGNMENT); !error && at - range.start < range.end - range.start;
             at += ROOM_ALIGNMENT)
            error = read_area(ledger, at);
    }
    if (ledger->patches.count > 0)
        qsort(ledger->patches.items, ledger->patches.count, sizeof(Patch), compare_numbers);
    return error;
}

void patch_ledger_deinit(PatchLedger *ledger)
{
    VECTOR_EACH (patch, &ledger->patches)
        patch_deinit(patch);
    free(ledger->patches.items);
    free(ledger->areas.items);
}

static Error *put(const PatchLedger *ledger, Address address, const void *bytes, size_t size)
{
    return target_write(ledger->subject->target, &ledger->subject->scene.mappings, address, bytes, size);
}

static Address part_start(const LedgerArea *area, LedgerPart part)
{
    return area->address + (uint64_t)part * LEDGER_PART_BYTES;
}

static bool is_within_reach(const LedgerArea *area, Address near)
{
    return !near || room_reaches(near, area->address);
}

bool patch_ledger_reaches(const PatchLedger *ledger, Address near)
{
    VECTOR_EACH (area, &ledger->areas)
        if (is_within_reach(area, near))
            return true;
    Error *error = room_find(ledger->subject, near, AREA_BYTES, &(Address){0});
    error_destroy(error);
    return !error;
}

/* `place` gets its index. */
static Error *find_area(PatchLedger *ledger, LedgerPart part, Address near, size_t size, size_t *place)
{
    if (size > LEDGER_PART_BYTES / 2)
        return error_create(0, "a patch can take up to %d KB, and this one needs more", LEDGER_PART_BYTES / 2 / KIB);
    for (*place = 0; *place < ledger->areas.count; ++*place) {
        const LedgerArea *area = &ledger->areas.items[*place];
        if (is_within_reach(area, near) && size <= LEDGER_PART_BYTES - area->used[part])
            return NULL;
    }
    Address address;
    Error *error = room_find(ledger->subject, near, AREA_BYTES, &address);
    if (error || (error = room_map(ledger->subject, address, AREA_BYTES, ROOM_CONSTANT, ledger->is_forced)))
        return error;
    LedgerArea *area = VECTOR_ADD(&ledger->areas);
    *area = (LedgerArea){MAGIC, VERSION, .address = ledger->mapped = address, .used = {sizeof(LedgerArea)}};
    return put(ledger, address, area, sizeof *area);
}

/* The bytes count only once the header does, so we may be killed in between. */
static Error *append(PatchLedger *ledger, LedgerPart part, Address near, const void *bytes, size_t size,
                     Address *address)
{
    size_t place = 0;
    Error *error = find_area(ledger, part, near, size, &place);
    if (error)
        return error;
    LedgerArea *area = &ledger->areas.items[place];
    if (part >= PART_OBJECTS && area->used[part] == 0)
        error = room_map(ledger->subject, part_start(area, part), LEDGER_PART_BYTES,
                         part == PART_CODE ? ROOM_CODE : ROOM_WRITABLE, ledger->is_forced);
    if (error || (error = put(ledger, *address = part_start(area, part) + area->used[part], bytes, size)))
        return error;
    area->used[part] += (uint32_t)align_up(size, ITEM_ALIGNMENT);
    return put(ledger, area->address, area, sizeof *area);
}

static Address find_stored(const PatchLedger *ledger, const LedgerArea *area, LedgerPart part, const void *bytes,
                           size_t size)
{
    AUTO_FREE uint8_t *held = allocate(area->used[part] + 1, 1);
    size_t count = target_read(ledger->subject->target, part_start(area, part), held, area->used[part]);
    for (size_t at = 0; at + size <= count; at += ITEM_ALIGNMENT)
        if (memcmp(held + at, bytes, size) == 0)
            return part_start(area, part) + at;
    return 0;
}

Error *patch_ledger_store(PatchLedger *ledger, LedgerPart part, Address near, const void *bytes, size_t size,
                          Address *address)
{
    VECTOR_EACH (area, &ledger->areas)
        if (is_within_reach(area, near) && (*address = find_stored(ledger, area, part, bytes, size)))
            return NULL;
    return append(ledger, part, near, bytes, size, address);
}

static size_t record_size(const Patch *patch)
{
    return align_up(sizeof(RecordHead) + patch->edits.count * sizeof(Edit) + strlen(patch->function) +
                        strlen(patch->change) + 2,
                    ITEM_ALIGNMENT);
}

Error *patch_ledger_reserve(PatchLedger *ledger, const Patch *patch)
{
    return find_area(ledger, PART_RECORDS, 0, record_size(patch), &(size_t){0});
}

Error *patch_ledger_add(PatchLedger *ledger, Patch *patch)
{
    patch->number = 1 + (ledger->patches.count ? ledger->patches.items[ledger->patches.count - 1].number : 0);
    RecordHead head = {(uint32_t)record_size(patch), patch->number, (uint32_t)patch->edits.count, 0};
    AUTO_FREE char *record = allocate(head.size, 1);
    char *rest = mempcpy(mempcpy(record, &head, sizeof head), patch->edits.items, head.edits * sizeof(Edit));
    stpcpy(stpcpy(rest, patch->function) + 1, patch->change);
    patch->record_size = head.size;
    return append(ledger, PART_RECORDS, 0, record, head.size, &patch->record);
}

/* Records after the last one that counts give their room back. */
Error *patch_ledger_remove(PatchLedger *ledger, Patch *patch)
{
    Error *error = put(ledger, patch->record + offsetof(RecordHead, number), &(uint32_t){0}, sizeof(uint32_t));
    Address removed = patch->record;
    patch->record = 0;
    VECTOR_EACH (area, &ledger->areas) {
        if (error || removed - area->address >= LEDGER_PART_BYTES)
            continue;
        area->used[PART_RECORDS] = sizeof *area;
        VECTOR_EACH (other, &ledger->patches)
            if (other->record - area->address < LEDGER_PART_BYTES)
                area->used[PART_RECORDS] =
                    (uint32_t)max_u64(area->used[PART_RECORDS], other->record + other->record_size - area->address);
        error = put(ledger, area->address, area, sizeof *area);
    }
    return error;
}
