#include "agent/heap/slot_tables.h"

#include <sys/mman.h>

#include "agent/lock.h"
#include "agent/region.h"
#include "base/system.h"

/* A small process is spared a huge page. Spare tables beyond the limit give their pages back. */
enum { SMALL_BYTES = 512 * KIB, MAX_IDLE_BYTES = 4 * MIB, TABLE_ALIGNMENT = 64 };

typedef struct Spare {
    struct Spare *next;
    size_t resident;
} Spare;

/* Under LOCK_ZONES. */
static Spare *spares[PACKED_CLASSES];
static size_t used, idle_bytes;

static size_t bytes_for(unsigned size_class)
{
    return align_up(offsetof(SpanSlots, slots) + SPAN_BYTES / size_class_bytes(size_class) * sizeof(Slot),
                    TABLE_ALIGNMENT);
}

/* A reader that races with a span's change of class may look as far as the largest table reaches. */
static SpanSlots *take_new(size_t bytes)
{
    if (used < HUGE_PAGE_BYTES && used + bytes > SMALL_BYTES && region_reach(REGION_PACKED_SLOTS, HUGE_PAGE_BYTES))
        used = HUGE_PAGE_BYTES;
    if (!region_reach(REGION_PACKED_SLOTS, used + sizeof(SpanSlots)))
        return NULL;
    used += bytes;
    return (SpanSlots *)((char *)region_base(REGION_PACKED_SLOTS) + used - bytes);
}

SpanSlots *slot_table_take(unsigned size_class)
{
    HOLD_LOCK(LOCK_ZONES);
    Spare *spare = spares[size_class];
    if (!spare)
        return take_new(bytes_for(size_class));
    spares[size_class] = spare->next;
    idle_bytes -= spare->resident;
    return (SpanSlots *)spare;
}

void slot_table_give(unsigned size_class, SpanSlots *table)
{
    HOLD_LOCK(LOCK_ZONES);
    size_t bytes = bytes_for(size_class);
    Address start = align_up((Address)table + sizeof(Spare), PAGE_BYTES),
            end = align_down((Address)table + bytes, PAGE_BYTES);
    if (idle_bytes > MAX_IDLE_BYTES && start < end && SYSTEM_CALL(SYS_madvise, start, end - start, MADV_DONTNEED) == 0)
        bytes = 0;
    *(Spare *)table = (Spare){spares[size_class], bytes};
    spares[size_class] = (Spare *)table;
    idle_bytes += bytes;
}
