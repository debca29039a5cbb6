#include "layout/incident.h"

#include <signal.h>
#include <string.h>

const char *const kind_names[] = {"heap-overflow",
                                  "heap-underflow",
                                  "use-after-free",
                                  "double-free",
                                  "invalid-free",
                                  "mismatched-free",
                                  "invalid-access",
                                  "crash",
                                  "leak",
                                  "out-of-memory",
                                  "stack-overflow",
                                  "unhandled-exception",
                                  "deadlock",
                                  "lock-order",
                                  "lock-misuse",
                                  "fd-misuse",
                                  "fd-leak",
                                  "use-after-unload",
                                  "unsafe-unload",
                                  "duplicate-library",
                                  "load-failure",
                                  "pinvoke-mismatch",
                                  "marshal-misuse",
                                  NULL,
                                  "orphaned-lock",
                                  "contention",
                                  "heap-corruption",
                                  "fragmentation",
                                  "limit",
                                  "growth",
                                  "handle-leak",
                                  "assembly-leak",
                                  "blocked-finalizer",
                                  "starvation",
                                  "async-hang",
                                  "stall"};
const char *const leak_class_names[] = {"direct", "indirect", "reachable", "in-use", NULL};
const char *const source_names[] = {"heap", "mmap", "pool", NULL};
const char *const access_names[] = {"unknown", "read", "write", "call", "free", NULL};
const char *const noticed_names[] = {"instruction", "call", "poison", "free", "reuse", "exit", "crash", NULL};
const char *const family_names[] = {"malloc", "new", "new[]", NULL};
const char *const area_names[] = {"unknown", "stack", "static", "heap", NULL};
const char *const placement_names[] = {"packed", "paged", NULL};

#define AS_NAME(id, name, ...) name,
#define AS_FACTS(id, name, ...) {__VA_ARGS__},
const char *const problem_names[] = {"none", PROBLEMS(AS_NAME) NULL};
const ProblemFacts problem_facts[] = {{0}, PROBLEMS(AS_FACTS)};

static const char *const releaser_names[] = {"free", "delete", "delete[]"};

bool incident_offset(const Incident *incident, int64_t *offset)
{
    *offset = (int64_t)(incident->address - incident->block.address);
    return incident->block.address && incident->has_address && incident->noticed != NOTICED_BY_POISON;
}

void signal_name(Writer *writer, int number)
{
    const char *name = sigabbrev_np(number);
    if (name)
        writer_format(writer, "SIG%s", name);
    else
        writer_format(writer, "signal %d", number);
}

/* Whether the number, read aloud, starts with a vowel: eight, eleven or eighteen. */
static bool takes_an(uint64_t number)
{
    while (number >= 1000)
        number /= 1000;
    return number == 8 || number == 11 || number == 18 || number / 10 == 8 || number / 100 == 8;
}

static void write_block(Writer *writer, const BlockFacts *block)
{
    writer_format(writer, "%s %lu-byte block",
                  block->freed            ? "a freed"
                  : takes_an(block->size) ? "an"
                                          : "a",
                  block->size);
}

/* "0x1018, 24 bytes into a freed 64-byte block" */
static void write_place(Writer *writer, const Incident *incident)
{
    static const char *const areas[] = {"which did not come from the allocator", "which is on a stack",
                                        "which is in static data or code",
                                        "which is in the heap but in no known block"};
    if (!incident->has_address) {
        writer_text(writer, "an unknown address");
        return;
    }
    writer_format(writer, "0x%lx, ", incident->address);
    int64_t offset;
    if (!incident_offset(incident, &offset)) {
        writer_text(writer, areas[incident->area]);
        return;
    }
    uint64_t size = incident->block.size;
    if (offset < 0) {
        writer_count(writer, -(uint64_t)offset, "byte", "s");
        writer_text(writer, " before ");
    } else if ((uint64_t)offset == size) {
        writer_text(writer, "just past the end of ");
    } else if (offset == 0) {
        writer_text(writer, "the start of ");
    } else {
        writer_count(writer, (uint64_t)offset < size ? (uint64_t)offset : (uint64_t)offset - size, "byte", "s");
        writer_text(writer, (uint64_t)offset < size ? " into " : " past the end of ");
    }
    write_block(writer, &incident->block);
}

static void write_poison(Writer *writer, const Incident *incident)
{
    static const char *const uses[] = {"access through", "read through", "write through", "call through", "free of"};
    writer_format(writer, "%s a pointer that was loaded from ", uses[incident->access]);
    if (incident->block.address) {
        write_block(writer, &incident->block);
        writer_format(writer, " at 0x%lx", incident->block.address);
    } else {
        writer_text(writer, "a freed block, whose memory has been reused since");
    }
}

static void write_mismatch(Writer *writer, const Incident *incident)
{
    write_block(writer, &incident->block);
    writer_format(writer, " from %s was released with %s", family_names[incident->block.family],
                  releaser_names[incident->released_as]);
    if (incident->released_as == incident->block.family)
        writer_format(writer, " as if its size were %lu", incident->declared_size);
    else
        writer_format(writer, "; it needs %s", releaser_names[incident->block.family]);
}

static void write_access(Writer *writer, const Incident *incident)
{
    static const char *const accesses[] = {"access to", "read of", "write to", "call to", "free of"};
    static const char *const moments[] = {[NOTICED_AT_FREE] = "when the memory was released",
                                          [NOTICED_AT_REUSE] = "when the memory was about to be reused",
                                          [NOTICED_AT_EXIT] = "at exit",
                                          [NOTICED_AT_CRASH] = "when the program crashed"};
    if (incident->noticed == NOTICED_IN_CALL && incident->length)
        writer_format(writer, "%lu-byte %s reaches ", incident->length, access_names[incident->access]);
    else
        writer_format(writer, "%s ", accesses[incident->access]);
    write_place(writer, incident);
    if (incident_seen_late(incident))
        writer_format(writer, "; noticed %s", moments[incident->noticed]);
}

static void write_crash(Writer *writer, const Incident *incident)
{
    signal_name(writer, incident->signal);
    if (incident->has_address && incident->access != ACCESS_UNKNOWN)
        writer_format(writer, " on a %s %s 0x%lx", access_names[incident->access],
                      incident->access == ACCESS_READ ? "of" : "to", incident->address);
    else if (incident->has_address)
        writer_format(writer, " at 0x%lx", incident->address);
}

void leak_facts_add(LeakFacts *sum, const LeakFacts *more)
{
    if (more->blocks == 0)
        return;
    sum->uniform =
        more->uniform && (sum->blocks == 0 || (sum->uniform && sum->bytes / sum->blocks == more->bytes / more->blocks));
    sum->leak_class = more->leak_class;
    sum->source = more->source;
    sum->bytes += more->bytes;
    sum->blocks += more->blocks;
}

int leak_facts_compare(const LeakFacts *a, const LeakFacts *b)
{
    int by_class = leak_is_lost(b) - leak_is_lost(a);
    return by_class ? by_class : (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

void leak_amount_write(Writer *writer, const LeakFacts *facts)
{
    static const char *const nouns[] = {"block", "mapping", "pool block"};
    writer_count(writer, facts->bytes, "byte", "s");
    writer_text(writer, " in ");
    writer_count(writer, facts->blocks, nouns[facts->source], "s");
}

void source_totals_write(Writer *writer, const LeakFacts totals[SOURCE_COUNT])
{
    for (Source source = 0; source < SOURCE_COUNT; source++) {
        if (source == SOURCE_HEAP || totals[source].blocks > 0) {
            writer_text(writer, source == SOURCE_HEAP ? "" : "; ");
            leak_amount_write(writer, &totals[source]);
        }
    }
}

void leak_totals_write(Writer *writer, const LeakFacts totals[LEAK_CLASS_COUNT])
{
    if (totals[LEAK_DIRECT].blocks == 0 && totals[LEAK_INDIRECT].blocks == 0) {
        writer_text(writer, "no leaks");
    } else {
        writer_text(writer, "leaked ");
        leak_amount_write(writer, &totals[LEAK_DIRECT]);
        writer_text(writer, " directly and ");
        leak_amount_write(writer, &totals[LEAK_INDIRECT]);
        writer_text(writer, " indirectly");
    }
    writer_text(writer, "; ");
    leak_amount_write(writer, &totals[LEAK_REACHABLE]);
    writer_text(writer, " still reachable");
}

static void write_leak(Writer *writer, const LeakFacts *leak)
{
    static const char *const fates[] = {" that nothing points to", " that only leaked blocks point to",
                                        " still reachable at exit", " in use"};
    leak_amount_write(writer, leak);
    if (leak->uniform && leak->blocks > 1)
        writer_format(writer, " of %lu", leak->bytes / leak->blocks);
    writer_text(writer, fates[leak->leak_class]);
}

const char *incident_title(const Incident *incident)
{
    if (kind_is_note(incident->kind))
        return "note: load-failure";
    return incident->kind == KIND_LEAK && !leak_is_lost(&incident->leak) ? "held" : kind_names[incident->kind];
}

void incident_verdict(Writer *writer, const Incident *incident)
{
    if (incident->kind == KIND_LEAK) {
        write_leak(writer, &incident->leak);
    } else if (incident->kind == KIND_FD_LEAK) {
        writer_count(writer, incident->leak.blocks, "descriptor", "s");
        writer_text(writer, incident->leak.blocks == 1 ? " was left open: " : " were left open, such as ");
    } else if (incident->kind == KIND_OUT_OF_MEMORY) {
        writer_text(writer, "an allocation of ");
        writer_count(writer, incident->length, "byte", "s");
        writer_text(writer, " failed, with ");
        writer_count(writer, incident->leak.bytes, "byte", "s");
        writer_text(writer, " in use");
    } else if (incident->kind == KIND_UNHANDLED_EXCEPTION) {
        return;
    } else if (kind_is_crash(incident->kind)) {
        write_crash(writer, incident);
    } else if (incident->noticed == NOTICED_BY_POISON) {
        write_poison(writer, incident);
    } else if (incident->kind == KIND_MISMATCHED_FREE) {
        write_mismatch(writer, incident);
    } else if (incident->kind == KIND_DOUBLE_FREE) {
        writer_format(writer, "free of 0x%lx, a block of ", incident->address);
        writer_count(writer, incident->block.size, "byte", "s");
        writer_text(writer, " that was already freed");
    } else if (!kind_is_of_check(incident->kind)) {
        write_access(writer, incident);
    }
}

const char *incident_guard_options(const Incident *incident)
{
    if (incident->kind == KIND_HEAP_UNDERFLOW)
        return " --underrun";
    /* The next block of the site may have another size, so ask for the exact fit even where this one has no slack. */
    return incident->kind == KIND_HEAP_OVERFLOW ? " --align 1" : "";
}
