#include "agent/report.h"

#include <limits.h>
#include <signal.h>
#include <string.h>

#include "agent/agent.h"
#include "agent/checker.h"
#include "agent/output.h"
#include "agent/record_builder.h"
#include "agent/signals/signals.h"
#include "agent/uplink.h"
#include "base/hash.h"
#include "base/system.h"

enum { MAX_DISTINCT = 4096, MAX_VERDICT_BYTES = KIB, SEIZE_WAIT_MS = 100, SEIZE_WAITS = 30 };

/* An error that has been reported. */
typedef struct {
    uint64_t identity;
    uint64_t count;
    uint32_t tally;
    uint8_t kind;
    bool printed; /* by this process, which therefore owes the count */
    uint32_t site;
} Known;

/* The right to use everything below. It is not one of the agent's locks, since fork must not wait for it. */
typedef struct {
    uint64_t mask;
    bool nested; /* this thread held it already */
    bool keep;
} Turn;

static _Atomic uint32_t turn_holder;
static bool writing;
static Known known[MAX_DISTINCT];
static size_t known_count;
static bool printed_failure;

static Turn turn_begin(void)
{
    Turn turn = {.mask = masks_enter_agent()};
    uint32_t tid = (uint32_t)SYSTEM_CALL(SYS_gettid), holder = 0;
    while (!atomic_compare_exchange_strong(&turn_holder, &holder, tid) && holder != tid) {
        futex_wait(&turn_holder, holder, -1);
        holder = 0;
    }
    turn.nested = holder == tid;
    return turn;
}

static void turn_end(const Turn *turn)
{
    if (!turn->nested && !turn->keep)
        report_release();
    masks_leave_agent(turn->mask);
}

void report_seize(void)
{
    uint32_t tid = (uint32_t)SYSTEM_CALL(SYS_gettid), holder = 0;
    for (unsigned waits = 0; !atomic_compare_exchange_strong(&turn_holder, &holder, tid) && holder != tid; waits++) {
        futex_wait(&turn_holder, holder, SEIZE_WAIT_MS);
        holder = waits < SEIZE_WAITS ? 0 : turn_holder;
    }
    writing = false;
}

void report_release(void)
{
    turn_holder = 0;
    futex_wake(&turn_holder, INT_MAX);
}

/* The entry for this identity, or the empty one where it belongs. The table is never allowed to fill. */
static Known *find_known(uint64_t identity)
{
    size_t index = identity % MAX_DISTINCT;
    while (known[index].count && known[index].identity != identity)
        index = (index + 1) % MAX_DISTINCT;
    return &known[index];
}

/* Where late damage was noticed is chance, so only its block tells one such error from another. */
static uint64_t identity_of(const Report *report, const TraceView *access)
{
    const Incident *incident = &report->incident;
    if (incident->problem)
        return hash_word(incident->problem, report->identity ? report->identity : trace_hash(access, TELLING_FRAMES));
    uint64_t identity = hash_word(hash_word(0, incident->kind << 8 | incident->access), incident->block.site);
    return incident_seen_late(incident) ? identity : hash_word(identity, trace_hash(access, SITE_FRAMES));
}

/* Only the launcher can tell whether other managed code is another error, so that is not counted here. */
static uint64_t key_of(const Report *report, const TraceView *access)
{
    uint64_t key = identity_of(report, access);
    if (report->incident.access != ACCESS_FREE || !options_check(&agent.options, CHECK_INTEROP) || !uplink_is_served())
        return key;
    for (size_t i = 0; i < access->depth && i < TELLING_FRAMES; i++)
        key = access->modules[i] == MODULE_NONE ? hash_word(key, access->pcs[i]) : key;
    return key;
}

static bool report_new(const Report *report, const TraceView *access, Known *entry, uint64_t key)
{
    const Incident *incident = &report->incident;
    Record *record = record_begin(RECORD_FINDING, modules_program_path());
    record->incident = *incident;
    record->identity = identity_of(report, access);
    if (!kind_is_leak(incident->kind))
        record_add_own_stack(record, access);
    for (StackRole role = 0; role < ROLE_COUNT; role++)
        record_add_stack(record, role, report->actors[role]);
    static char verdict[MAX_VERDICT_BYTES];
    Writer writer = WRITER_OVER(verdict);
    if (report->describe)
        report->describe(record, &writer, report->facts);
    record->message = verdict;

    Reply reply = {incident_is_fatal(incident, agent.options.keep_going) ? ANSWER_DIE : ANSWER_CONTINUE, NO_TALLY};
    output_publish(record);
    bool printed = !output_deliver(record, &reply);
    if (reply.answer != ANSWER_DIE || agent_in_borrowed_process())
        output_publish(NULL);
    printed_failure |=
        printed && (kind_is_leak(incident->kind) ? agent.options.leaks == LEAKS_FAIL : kind_fails_run(incident->kind));
    if (reply.answer != ANSWER_DIE && known_count < MAX_DISTINCT * 3 / 4) {
        *entry = (Known){key, 1, reply.tally, (uint8_t)incident->kind, printed, incident->block.site};
        known_count++;
    }
    return reply.answer == ANSWER_DIE;
}

bool report_finding(const Report *report)
{
    CLEANUP(turn_end) Turn turn = turn_begin();
    if (writing) /* a fault in the reporter itself */
        return true;
    writing = true;
    TraceView access = report->access ? trace_view_of(report->access) : trace_of_thread(report->context);
    uint64_t key = key_of(report, &access);
    Known *entry = find_known(key);
    bool fatal = false;
    if (entry->count) {
        entry->count++;
        uplink_tally(entry->tally);
    } else {
        fatal = report_new(report, &access, entry, key);
    }
    writing = false;
    turn.keep = fatal && !agent_in_borrowed_process();
    return fatal;
}

void report_error(const Report *report)
{
    if (report_finding(report))
        report_die();
}

static void print_counts(void)
{
    Writer writer = output_writer();
    for (Known *entry = known; known_count && entry < known + MAX_DISTINCT; entry++) {
        if (!entry->printed || entry->count < 2)
            continue;
        writer_format(&writer, "inquest: the %s", kind_names[entry->kind]);
        if (entry->site)
            writer_format(&writer, " of site %08x", entry->site);
        writer_text(&writer, " happened ");
        writer_count(&writer, entry->count, "time", "s\n");
        entry->printed = false;
    }
    if (writer.length)
        output_print(&writer);
}

int report_last_words(void)
{
    if (checker)
        checker->publish_counts();
    /* The program has no status of its own here, so with --error-exitcode 0 it ends as if it had aborted. */
    return report_conclude(128 + SIGABRT, true);
}

_Noreturn void report_die(void)
{
    int status = report_last_words();
    if (agent.options.die_by_signal)
        signals_abort();
    for (;;)
        SYSTEM_CALL(SYS_exit_group, status);
}

bool report_die_at_fault(const siginfo_t *info, ucontext_t *context)
{
    if (!agent.options.die_by_signal)
        report_die();
    report_last_words();
    signals_die_on_return(SIGSEGV, info, context);
    return true;
}

int report_conclude(int status, bool fatal)
{
    if (turn_holder || known_count) {
        CLEANUP(turn_end) __attribute__((unused)) Turn turn = turn_begin();
        if (!writing)
            print_counts();
    }
    return (fatal || printed_failure) && agent.options.error_exitcode ? (int)agent.options.error_exitcode : status;
}

void report_exclusively(void (*work)(void))
{
    CLEANUP(turn_end) __attribute__((unused)) Turn turn = turn_begin();
    work();
}

void report_leak(const Stack *allocated, const LeakFacts *facts, Noticed noticed)
{
    CLEANUP(turn_end) __attribute__((unused)) Turn turn = turn_begin();
    TraceView trace = trace_view_of(allocated);
    Record *record = record_begin(RECORD_FINDING, modules_program_path());
    record->incident = (Incident){.kind = KIND_LEAK, .noticed = noticed, .leak = *facts};
    record->identity = hash_word(trace_hash(&trace, agent.options.frames - 1), facts->leak_class << 8 | noticed);
    record_add_stack(record, ROLE_ALLOCATED, (Actor){.stack = allocated});
    Reply reply;
    output_deliver(record, &reply);
}

void report_leak_totals(const LeakFacts totals[LEAK_CLASS_COUNT])
{
    uplink_count(totals ? COUNTER_LEAK_CHECKS : COUNTER_LEAK_CHECKS_FAILED, 1);
    for (LeakClass i = 0; totals && i < LEAK_UNJUDGED; i++) {
        uplink_count(COUNTER_LEAK_BYTES + i, totals[i].bytes);
        uplink_count(COUNTER_LEAK_BLOCKS + i, totals[i].blocks);
    }
    bool leaked = totals && totals[LEAK_DIRECT].blocks > 0;
    if (uplink_is_served() || (totals && !leaked && agent.options.leaks != LEAKS_ALL))
        return;
    CLEANUP(turn_end) __attribute__((unused)) Turn turn = turn_begin();
    Writer writer = output_writer();
    writer_text(&writer, totals ? "inquest: " : "inquest: leaks could not be checked");
    if (totals)
        leak_totals_write(&writer, totals);
    writer_char(&writer, '\n');
    output_print(&writer);
    printed_failure |= leaked && agent.options.leaks == LEAKS_FAIL;
}

void report_statistics(const Statistics *statistics, const Stack *allocated)
{
    CLEANUP(turn_end) __attribute__((unused)) Turn turn = turn_begin();
    Record *record = record_begin(RECORD_STATISTICS, modules_program_path());
    record->statistics = *statistics;
    record_add_stack(record, ROLE_ALLOCATED, (Actor){.stack = allocated});
    Reply reply;
    output_deliver(record, &reply);
}

void report_message(const char *lines)
{
    CLEANUP(turn_end) __attribute__((unused)) Turn turn = turn_begin();
    Record *record = record_begin(RECORD_MESSAGE, modules_program_path());
    record->message = lines;
    Reply reply;
    output_deliver(record, &reply);
}

static Answer ask(RecordType type, const char *program, Obstacle obstacle, const Stack *allocated)
{
    CLEANUP(turn_end) __attribute__((unused)) Turn turn = turn_begin();
    Record *record = record_begin(type, program);
    record->obstacle = obstacle;
    record_add_stack(record, ROLE_ALLOCATED, (Actor){.stack = allocated});
    Reply reply = {ANSWER_CONTINUE, NO_TALLY};
    output_deliver(record, &reply);
    return reply.answer;
}

void report_unchecked(const char *program, Obstacle obstacle)
{
    ask(RECORD_UNCHECKED, program, obstacle, NULL);
}

bool report_ask_focus(const Stack *allocated)
{
    return ask(RECORD_SITE, modules_program_path(), OBSTACLE_NONE, allocated) == ANSWER_FOCUS;
}

void report_binding(const char *symbol, Address function, const Stack *stack)
{
    CLEANUP(turn_end) __attribute__((unused)) Turn turn = turn_begin();
    TraceView trace = trace_view_of(stack);
    Record *record = record_begin(RECORD_BINDING, modules_program_path());
    record->message = symbol;
    record->incident = (Incident){.address = function, .has_address = true};
    record_add_own_stack(record, &trace);
    Reply reply;
    output_deliver(record, &reply);
}

void report_after_fork(void)
{
    turn_holder = 0;
    writing = false;
    printed_failure = false;
    output_publish(NULL);
    if (known_count)
        memset(known, 0, sizeof known);
    known_count = 0;
}
