#include "agent/leaks/roots.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>

#include "agent/peek_x86_64.h"
#include "agent/region.h"
#include "agent/signals/context_x86_64.h"
#include "agent/signals/signals.h"
#include "agent/stacks/walk.h"
#include "base/system.h"
#include "base/text.h"

#define PAGE_PRESENT (1UL << 63)
#define PAGE_SWAPPED (1UL << 62)
#define PAGE_GUARD (1UL << 58)

/* Asking which pages were ever touched pays only for longer ranges. */
enum {
    MIN_SPARSE_RANGE = 64 * KIB,
    PAGEMAP_ENTRIES = 512,
    UNOPENED = -1000000,
    MAX_LINE = 256,
    MAX_ASKED_SHARED = 256 * MIB
};

static int pagemap = UNOPENED;
static uint64_t entries[PAGEMAP_ENTRIES];
static size_t entries_first, entries_count;

/* A page of a shared mapping can hold data without being in our page tables. */
static MarkRange shared_mapping;

static bool is_in_page_cache(Address address)
{
    uint8_t resident = 0;
    return address - shared_mapping.start < shared_mapping.end - shared_mapping.start &&
           SYSTEM_CALL(SYS_mincore, align_down(address, PAGE_BYTES), 1, &resident) == 0 && (resident & 1);
}

/* Where the kernel will not tell, as after setuid, every page counts as touched. */
static bool was_touched(Address address, Address end)
{
    size_t page = address / PAGE_BYTES;
    if (pagemap == UNOPENED)
        pagemap = system_open("/proc/self/pagemap", O_RDONLY, 0);
    if (pagemap >= 0 && page - entries_first >= entries_count) {
        size_t wanted = min_u64(PAGEMAP_ENTRIES, (end - 1) / PAGE_BYTES + 1 - page);
        long size = SYSTEM_CALL(SYS_pread64, pagemap, entries, wanted * sizeof *entries, page * sizeof *entries);
        entries_first = page;
        entries_count = size > 0 ? (size_t)size / sizeof *entries : 0;
    }
    if (page - entries_first >= entries_count)
        return true;
    uint64_t entry = entries[page - entries_first];
    return ((entry & (PAGE_PRESENT | PAGE_SWAPPED)) && !(entry & PAGE_GUARD)) || is_in_page_cache(address);
}

const uint64_t *roots_read(void *context, MarkRange range, size_t *size)
{
    (void)context;
    uint64_t word;
    *size = min_u64(range.end, align_up(range.start + 1, PAGE_BYTES)) - range.start;
    bool worth_asking =
        range.end - range.start >= MIN_SPARSE_RANGE || range.start / PAGE_BYTES - entries_first < entries_count;
    bool untouched = worth_asking && !was_touched(range.start, range.end);
    return untouched || !peek_word(range.start, &word) ? NULL : (const uint64_t *)range.start;
}

void roots_close(void)
{
    system_close(&pagemap);
}

typedef struct {
    const Marker *marker;
    const HaltedThread *others;
    Address own_sp;
    MarkRange agent_module;
} Roots;

/* Below its stack pointer a stack holds only leftovers, which would hide leaks. A thread that is on some other stack,
 * such as a fiber's, has frames of unknown extent on its own; and a fiber's stack may be a local array. */
static MarkRange dead_stack(const Self *thread, Address sp, MarkRange mapping, bool is_main_stack)
{
    Address low = is_main_stack ? mapping.start : max_u64(thread->stack_low, mapping.start);
    bool on_it = sp > low && sp <= mapping.end && (is_main_stack || sp < thread->stack_high);
    return on_it && !thread->switches_stacks ? (MarkRange){low, sp} : (MarkRange){0};
}

/* Keeps the hole that starts first among those that reach into the range. */
static void consider_hole(MarkRange *first, MarkRange hole, MarkRange range)
{
    if (hole.end > range.start && hole.start < first->start)
        *first = hole;
}

static void mark_mapping(const Roots *roots, MarkRange mapping, bool is_main_stack)
{
    for (MarkRange rest = mapping; rest.start < rest.end;) {
        MarkRange hole = {rest.end, rest.end};
        consider_hole(&hole, (MarkRange){(Address)region_base(0), regions_end()}, rest);
        consider_hole(&hole, roots->agent_module, rest);
        consider_hole(&hole, dead_stack(&self, roots->own_sp, mapping, is_main_stack), rest);
        for (const HaltedThread *thread = roots->others; thread; thread = thread->next)
            consider_hole(&hole, dead_stack(thread->self, context_lowest_live(thread->context), mapping, is_main_stack),
                          rest);
        marker_add_roots(roots->marker, (MarkRange){rest.start, hole.start});
        rest.start = hole.end;
    }
}

static const char *after_fields(const char *text, int count)
{
    while (count-- > 0) {
        text += strcspn(text, " ");
        text += strspn(text, " ");
    }
    return text;
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE PATH". A private file mapping that is read-only now may have been written
 * before, but only by the loader, which keeps other pointers to what it stored. Reading a device may have effects. */
static void mark_line(const Roots *roots, const char *line)
{
    MarkRange mapping;
    const char *rest = text_number(line, 16, &mapping.start);
    if (!rest || !text_number(rest + 1, 16, &mapping.end))
        return;
    const char *permissions = after_fields(line, 1), *path = after_fields(line, 5);
    shared_mapping =
        permissions[3] == 's' && mapping.end - mapping.start <= MAX_ASKED_SHARED ? mapping : (MarkRange){0};
    bool anonymous = !path[0] || text_after(path, "[anon") || text_after(path, "[heap");
    bool device = text_after(path, "/dev/") && !text_after(path, "/dev/zero") && !text_after(path, "/dev/shm/");
    bool loader = text_after(path_basename(path), "ld-linux") != NULL;
    if (permissions[0] == 'r' && (permissions[1] == 'w' || anonymous || (loader && permissions[2] != 'x')) && !device &&
        !text_after(path, "/memfd:inquest-channel"))
        mark_mapping(roots, mapping, text_equal(path, "[stack]"));
}

static bool mark_mappings(const Roots *roots)
{
    CLEANUP(system_close) int fd = system_open("/proc/thread-self/maps", O_RDONLY, 0);
    static char chunk[16 * KIB], buffer[MAX_LINE];
    Writer line = WRITER_OVER(buffer);
    long size;
    while ((size = SYSTEM_CALL(SYS_read, fd, chunk, sizeof chunk)) > 0) {
        for (long i = 0; i < size; i++) {
            if (chunk[i] != '\n') {
                writer_char(&line, chunk[i]);
                continue;
            }
            mark_line(roots, buffer);
            line = WRITER_OVER(buffer);
        }
    }
    return size == 0;
}

/* The agent's alternate stack holds the program's frames while a handler of the program's runs on it. */
static void mark_alternate_stack(const Marker *marker, const Self *thread, Address sp)
{
    Address low = (Address)thread->alternate_stack;
    if (low && sp - low < ALTERNATE_STACK_BYTES)
        marker_add_roots(marker, (MarkRange){sp, low + ALTERNATE_STACK_BYTES});
}

bool roots_mark(const Marker *marker, const HaltedThread *others)
{
    Registers own = walk_out_of_exit();
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        if (register_known(&own, i))
            marker_add_root(marker, own.values[i]);
    mark_alternate_stack(marker, &self, own.values[REGISTER_SP]);
    for (const HaltedThread *thread = others; thread; thread = thread->next) {
        MarkRange saved[2];
        context_registers(thread->context, &saved[0].start, &saved[0].end, &saved[1].start, &saved[1].end);
        marker_add_roots(marker, saved[0]);
        marker_add_roots(marker, saved[1]);
        mark_alternate_stack(marker, thread->self, context_lowest_live(thread->context));
    }
    /* The argument of a thread that has not started yet is at the bottom of its alternate stack. */
    for (void **stack = alternate_stack_after(NULL); stack; stack = alternate_stack_after(stack))
        marker_add_roots(marker, (MarkRange){(Address)stack, (Address)(stack + 2)});

    struct dl_find_object found;
    if (_dl_find_object((void *)roots_mark, &found) != 0)
        return false;
    MarkRange agent_module = {(Address)found.dlfo_map_start, (Address)found.dlfo_map_end};
    return mark_mappings(&(Roots){marker, others, own.values[REGISTER_SP], agent_module});
}
