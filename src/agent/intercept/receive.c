#include "agent/intercept/receive.h"

#include <errno.h>
#include <limits.h>

#include "agent/intercept/check.h"
#include "agent/peek_x86_64.h"
#include "base/system.h"

static struct iovec part_at(const struct iovec *parts, size_t index)
{
    return (struct iovec){(void *)peek((Address)&parts[index].iov_base), peek((Address)&parts[index].iov_len)};
}

/* The kernel refuses more parts without touching any. */
static size_t checked_count(const struct iovec *parts, size_t count)
{
    if (count > IOV_MAX)
        return 0;
    check_read(parts, count * sizeof *parts);
    return count;
}

/* Page-aligned, as O_DIRECT may need. 0 if the part needs no stand-in. */
static size_t stand_in_size(struct iovec part)
{
    return part.iov_len > heap_room(part.iov_base) ? align_up(min_u64(part.iov_len, ZONE_LIMIT), PAGE_BYTES) : 0;
}

Reception reception_begin(const struct iovec *parts, size_t count)
{
    Reception reception = {.declared = parts, .count = checked_count(parts, count), .parts = (struct iovec *)parts};
    size_t table = align_up(count * sizeof *parts, PAGE_BYTES), needed = 0;
    for (size_t i = 0; i < reception.count; i++)
        needed += stand_in_size(part_at(parts, i));
    char *scratch = needed > 0 && needed < ZONE_LIMIT ? scratch_map(table + needed) : NULL;
    if (!scratch)
        return reception;

    reception.parts = (struct iovec *)scratch;
    reception.scratch_size = table + needed;
    for (size_t i = 0, used = table; i < count; i++) {
        reception.parts[i] = part_at(parts, i);
        size_t size = stand_in_size(reception.parts[i]);
        if (size > 0 && used + size <= reception.scratch_size) {
            reception.parts[i].iov_base = scratch + used;
            used += size;
        }
    }
    return reception;
}

/* Every part is checked again, since another thread may have freed it while the call was waiting. */
void reception_end(Reception reception, ssize_t received)
{
    size_t left = received >= 0 ? (size_t)received : errno == EFAULT ? 1 : 0;
    for (size_t i = 0; i < reception.count && left > 0; i++) {
        struct iovec part = part_at(reception.declared, i);
        size_t size = min_u64(part.iov_len, left), room = heap_room(part.iov_base);
        check_within(part.iov_base, size, room, ACCESS_WRITE);
        if (reception.scratch_size && reception.parts[i].iov_base != part.iov_base)
            NEXT(memcpy)(part.iov_base, reception.parts[i].iov_base, min_u64(size, room));
        left -= size;
    }
    if (reception.scratch_size)
        scratch_unmap(reception.parts, reception.scratch_size);
}

void check_parts_readable(const struct iovec *parts, size_t count)
{
    for (size_t i = 0, checked = checked_count(parts, count); i < checked; i++)
        check_read(part_at(parts, i).iov_base, part_at(parts, i).iov_len);
}

void fortify_before(const void *buffer, size_t size, size_t object)
{
    if (size <= heap_room(buffer))
        fortify_after(size, object);
}

void fortify_after(size_t size, size_t object)
{
    if (size > object)
        __chk_fail();
}
