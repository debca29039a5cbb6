#include "agent/checks/locks/marks.h"

#include "agent/heap/block.h"
#include "agent/heap/heap.h"
#include "agent/record_builder.h"

/* glibc's. */
enum { KIND_TYPE_MASK = 3, KIND_ROBUST = 16, KIND_SHARED = 128, READER_SHIFT = 3 };

#define FIELD(Type, lock, field) ((int)peek((lock) + offsetof(Type, __data.field)))

bool mutex_is_robust(Address lock)
{
    return FIELD(pthread_mutex_t, lock, __kind) & KIND_ROBUST;
}

bool mutex_is_plain(Address lock)
{
    int type = FIELD(pthread_mutex_t, lock, __kind) & KIND_TYPE_MASK;
    return type != PTHREAD_MUTEX_RECURSIVE && type != PTHREAD_MUTEX_ERRORCHECK;
}

int lock_owner(Address lock, HoldMode mode)
{
    if (mode == HOLD_MUTEX)
        return FIELD(pthread_mutex_t, lock, __owner);
    int writer = FIELD(pthread_rwlock_t, lock, __cur_writer);
    return writer ? writer : -((unsigned)FIELD(pthread_rwlock_t, lock, __readers) >> READER_SHIFT != 0);
}

/* Readers may come here together. */
uint64_t mark_anew(Address lock, HoldMode mode)
{
    static _Atomic uint64_t serial;
    uint64_t *place = (uint64_t *)mark_place(lock, mode), old = __atomic_load_n(place, __ATOMIC_RELAXED);
    if (old >> MARK_SERIAL_BITS == mark_prefix(lock) && is_mark(old))
        return old;
    if ((old && !is_mark(old)) ||
        (mode == HOLD_MUTEX ? FIELD(pthread_mutex_t, lock, __kind) & (KIND_ROBUST | KIND_SHARED)
                            : FIELD(pthread_rwlock_t, lock, __shared)))
        return lock;
    uint64_t mark = mark_prefix(lock) << MARK_SERIAL_BITS | ++serial % (1UL << MARK_SERIAL_BITS);
    if (heap_owns((void *)lock))
        heap_flag((void *)lock, SLOT_WATCHED);
    return __atomic_compare_exchange_n(place, &old, mark, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED) ? mark : old;
}

void mark_wipe(Address lock, HoldMode mode)
{
    if (is_mark(peek(mark_place(lock, mode))))
        *(uint64_t *)mark_place(lock, mode) = 0;
}

void hold_write(Record *record, Writer *text, const Hold *hold)
{
    writer_text(text, hold->mode == HOLD_MUTEX ? "mutex " : "rwlock ");
    record_mention(record, text, hold->address, MODULE_NONE);
    writer_text(text, hold->mode == HOLD_READ ? " for reading" : "");
}

void lock_add_origin(Record *record, Address lock)
{
    Block block;
    if (!heap_owns((void *)lock) || !block_at(lock, &block) || block_is(&block, SLOT_FREED) ||
        lock - block.start >= block.size)
        return;
    Writer text = record_add_evidence(record, block_report(&block, KIND_LOCK_MISUSE, lock).actors[ROLE_ALLOCATED]);
    writer_format(&text, "0x%lx is at +%lu in a block of %lu bytes, allocated", lock, lock - block.start, block.size);
}
