#include "logs/verdict.h"

#include <signal.h>

#include "base/scan.h"

/* The first of the phrases that is in the text, or `fallback`. NULLs are passed over. */
static unsigned find_phrase(const char *text, const char *const *phrases, size_t count, unsigned fallback)
{
    for (unsigned i = 0; i < count; i++)
        if (phrases[i] && strstr(text, phrases[i]))
            return i;
    return fallback;
}

/* "12,345" */
static const char *scan_grouped(const char *at, uint64_t *number)
{
    at = scan_decimal(at, number);
    uint64_t group;
    for (const char *rest; (rest = scan_decimal(scan_text(at, ","), &group)); at = rest)
        *number = *number * 1000 + group;
    return at;
}

Gap gap_read(const char *remark)
{
    uint64_t frames = 0, period = 0;
    const char *rest = scan_optional(scan_text(scan_grouped(scan_text(remark, "... "), &frames), " more frame"), "s");
    if (scan_text(rest, " like the one above"))
        period = 1;
    scan_decimal(scan_text(rest, " that repeat the "), &period);
    return period && period <= MAX_FRAMES && frames < UNCOUNTED_FRAMES ? (Gap){(uint32_t)frames, (uint32_t)period}
                                                                       : (Gap){0};
}

static void read_leak(const char *verdict, LeakFacts *leak)
{
    static const char *const fates[] = {"nothing points to", "only leaked blocks", "still reachable"};
    static const char *const nouns[] = {[SOURCE_MAPPED] = " mapping", [SOURCE_POOL] = " pool block"};
    leak->leak_class = find_phrase(verdict, fates, COUNT_OF(fates), LEAK_UNJUDGED);
    leak->source = find_phrase(verdict, nouns, COUNT_OF(nouns), SOURCE_HEAP);
    const char *rest = scan_grouped(scan_past(scan_grouped(verdict, &leak->bytes), " in "), &leak->blocks);
    leak->uniform = leak->blocks == 1 || scan_past(rest, " of ");
}

/* What Valgrind calls possibly lost is reachable here. Its "72 (8 direct, 64 indirect) bytes" are 8. */
bool loss_record_read(const char *headline, Incident *incident)
{
    static const char *const losses[] = {
        [LEAK_DIRECT] = "are definitely lost", [LEAK_INDIRECT] = "are indirectly lost"};
    LeakFacts leak = {.leak_class = find_phrase(headline, losses, COUNT_OF(losses), LEAK_REACHABLE)};
    const char *rest = scan_grouped(headline, &leak.bytes);
    rest = scan_text(rest, " (") ? scan_grouped(scan_text(rest, " ("), &leak.bytes) : rest;
    if (!scan_past(scan_grouped(scan_past(rest, " bytes in "), &leak.blocks), " in loss record "))
        return false;
    *incident = (Incident){.kind = KIND_LEAK, .noticed = NOTICED_AT_EXIT, .leak = leak};
    return true;
}

static Noticed read_noticed(const char *verdict, bool in_call)
{
    static const char *const moments[] = {[NOTICED_BY_POISON] = "a pointer that was loaded from",
                                          [NOTICED_AT_FREE] = "noticed when the memory was released",
                                          [NOTICED_AT_REUSE] = "noticed when the memory was about",
                                          [NOTICED_AT_EXIT] = "noticed at exit",
                                          [NOTICED_AT_CRASH] = "noticed when the program crashed"};
    return find_phrase(verdict, moments, COUNT_OF(moments), in_call ? NOTICED_IN_CALL : NOTICED_AT_INSTRUCTION);
}

static int read_signal(const char *verdict)
{
    const char *name = scan_past(verdict, "SIG");
    for (int number = 1; name && number < NSIG; number++) {
        const char *rest = sigabbrev_np(number) ? scan_text(name, sigabbrev_np(number)) : NULL;
        if (rest && (*rest < 'A' || *rest > 'Z'))
            return number;
    }
    return 0;
}

static void read_mismatch(const char *verdict, Incident *incident)
{
    static const char *const releasers[] = {[FAMILY_MALLOC] = "with free", [FAMILY_NEW_ARRAY] = "with delete[]"};
    static const char *const families[] = {[FAMILY_MALLOC] = "from malloc", [FAMILY_NEW_ARRAY] = "from new[]"};
    incident->released_as = find_phrase(verdict, releasers, COUNT_OF(releasers), FAMILY_NEW);
    incident->block.family = find_phrase(verdict, families, COUNT_OF(families), FAMILY_NEW);
    scan_decimal(scan_past(verdict, "its size were "), &incident->declared_size);
}

static const char *read_kind(const char *header, Kind *kind)
{
    header = scan_text(header, "note: ") ? scan_text(header, "note: ") : header;
    for (*kind = 0; kind_names[*kind]; (*kind)++)
        if (scan_text(scan_text(header, kind_names[*kind]), ": "))
            return scan_past(header, ": ");
    *kind = KIND_LEAK;
    return scan_text(header, "held: ");
}

const char *verdict_read(const char *header, bool in_call, Incident *incident)
{
    *incident = (Incident){0};
    const char *verdict = read_kind(header, &incident->kind);
    if (!verdict)
        return NULL;
    incident->problem = incident->kind == KIND_DEADLOCK     ? PROBLEM_DEADLOCK
                        : incident->kind == KIND_LOCK_ORDER ? PROBLEM_LOCK_CYCLE
                                                            : PROBLEM_NONE;
    incident->noticed = read_noticed(verdict, in_call);
    incident->signal = read_signal(verdict);
    if (incident->kind == KIND_LEAK)
        read_leak(verdict, &incident->leak);
    if (incident->kind == KIND_OUT_OF_MEMORY)
        scan_grouped(scan_past(verdict, "failed, with "), &incident->leak.bytes);
    if (incident->kind == KIND_MISMATCHED_FREE)
        read_mismatch(verdict, incident);
    return verdict;
}
