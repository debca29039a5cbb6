#include "code/patch/room.h"

#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/text.h"
#include "code/patch/moment.h"
#include "target/inject_x86_64.h"
#include "target/proc.h"

/* A null pointer with an offset is still to fault. */
enum { LOWEST_ROOM = MIB, REACH = INT32_MAX - 16 * MIB };

bool room_reaches(Address code, Address room)
{
    return (code > room ? code - room : room - code) < REACH;
}

/* The top of a gap is taken, as the kernel would: the nearest below the code, or else the nearest above. */
Error *room_find(const Subject *subject, Address near, size_t size, Address *address)
{
    Address free_from = LOWEST_ROOM;
    *address = 0;
    VECTOR_EACH (mapping, &subject->scene.mappings) {
        Address start = mapping->range.start, place = align_down(start - size - 1, ROOM_ALIGNMENT);
        if (near && mapping == subject->scene.mappings.items)
            place = min_u64(place, align_down(near, ROOM_ALIGNMENT));
        if (text_equal(mapping->path, "[stack]") || (near && *address && start > near))
            break;
        if (start > size && place >= free_from && (!near || room_reaches(near, place)))
            *address = place;
        free_from = max_u64(free_from, mapping->range.end + 1);
    }
    return *address ? NULL
                    : error_create(0, "the process has no free addresses within reach of the code at 0x%lx", near);
}

typedef struct {
    Subject *subject;
    Call call;
    bool ignores_filter;
} Order;

static Error *make_call(Stop *stop, const ThreadList *threads, void *context)
{
    const Order *order = context;
    int pid = target_pid(order->subject->target);
    Tracee *thread = stop_lend_thread(stop);
    if (!thread)
        return moment_unfit(
            error_create(0, "no thread of process %d can map memory, as it is suspended or ending", pid));
    long mode = proc_status_number(thread->tid, "Seccomp");
    if (mode == SECCOMP_MODE_STRICT)
        return error_create(0, "process %d is under strict seccomp, and would be killed for mapping memory", pid);
    if (mode > 0 && !order->ignores_filter)
        return error_create(0,
                            "process %d has a seccomp filter, which could kill it for mapping the memory that this "
                            "needs; add -force if the filter allows mmap, as those of containers do",
                            pid);
    Injected done;
    Error *error = inject_call(&(CallSite){stop_tracer(stop), threads, &order->subject->scene.mappings, thread},
                               &order->call, &done);
    if (error || (Address)done.result == order->call.arguments[0])
        return error;
    return error_create(done.result < 0 ? (int)-done.result : 0, "process %d could not map memory at 0x%lx", pid,
                        order->call.arguments[0]);
}

Error *room_map(Subject *subject, Address address, size_t size, RoomKind kind, bool ignores_filter)
{
    static const uint64_t protections[] = {PROT_READ, PROT_READ | PROT_WRITE, PROT_READ | PROT_EXEC};
    uint64_t flags =
        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (kind == ROOM_CONSTANT ? MAP_FIXED_NOREPLACE : MAP_FIXED);
    Order order = {subject, {SYS_mmap, {address, size, protections[kind], flags, UINT64_MAX, 0}}, ignores_filter};
    Error *error = tracer_while_stopped(stop_tracer(subject->stop), make_call, &order, &(uint64_t){0});
    return error ? error : scene_refresh(&subject->scene);
}
