#include "diagnose/fault.h"

#include <stdlib.h>
#include <string.h>

#include "diagnose/access.h"
#include "diagnose/crash.h"
#include "diagnose/finding.h"
#include "diagnose/record_reader.h"
#include "diagnose/signal_facts.h"
#include "heap/guarded_blocks.h"
#include "target/core.h"

typedef struct {
    Subject *subject;
    GuardedHeap *agent; /* or NULL */
    Options options;    /* that it ran with, as far as the advice depends on them */
} Inquiry;

static Inquiry inquiry_open(Subject *subject)
{
    Inquiry inquiry = {subject, NULL, options_default()};
    Error *error = guarded_heap_find(subject->target, &inquiry.agent);
    if (error) {
        text_list_add_once(&subject->notes, copy_text(error->message));
        guarded_heap_close(&inquiry.agent);
    }
    error_destroy(error);
    const Directory *directory = inquiry.agent ? guarded_heap_directory(inquiry.agent) : NULL;
    inquiry.options.crash_only = !directory || !directory->zones[0];
    inquiry.options.production = directory && directory->sampled;
    return inquiry;
}

static void inquiry_close(Inquiry *inquiry)
{
    guarded_heap_close(&inquiry->agent);
}

static CallStack stack_of(const Inquiry *inquiry, SubjectThread *thread)
{
    CallStack stack = subject_named_stack(inquiry->subject, thread);
    stack.present = true;
    for (; stack.frames.count > inquiry->options.frames; stack.end = STACK_TOO_DEEP)
        frame_deinit(&stack.frames.items[--stack.frames.count]);
    return stack;
}

static void add_thread(const Inquiry *inquiry, SubjectThread *thread, Crash *crash)
{
    ThreadState *state = VECTOR_ADD(&crash->threads);
    state->stack = stack_of(inquiry, thread);
    memcpy(state->registers, thread->thread.registers.values, sizeof state->registers);
}

static void add_other_threads(const Inquiry *inquiry, const SubjectThread *crashed, Crash *crash)
{
    VECTOR_EACH (thread, &inquiry->subject->threads)
        if (thread != crashed)
            add_thread(inquiry, thread, crash);
}

static ParsedRecord *read_published(const Inquiry *inquiry)
{
    const Table *table = inquiry->agent ? &guarded_heap_directory(inquiry->agent)->finding : NULL;
    const void *json;
    ParsedRecord *parsed = NULL;
    if (table && table->count > 0 && table->count <= MAX_PUBLISHED_BYTES &&
        view_table(guarded_heap_view(inquiry->agent), table, 1, &json))
        error_destroy(record_parse(json, table->count, &parsed));
    return parsed;
}

/* The agent saw the fault itself, and errors that are no fault, such as a second free. */
static bool ask_agent(const Inquiry *inquiry, Finding *finding)
{
    Subject *subject = inquiry->subject;
    ParsedRecord *parsed = read_published(inquiry);
    if (!parsed)
        return false;
    if (subject->scene.managed)
        parsed_record_name_managed(parsed, subject->scene.managed);
    int pid = parsed->record.pid;
    parsed->record.pid = subject->scene.view; /* through which its files are found */
    *finding = diagnose_record(subject->symbolizer, &parsed->record, &inquiry->options);
    finding->pid = pid;
    if (finding->crash.threads.count > 0)
        add_other_threads(inquiry, subject_inner_thread(subject, finding->stacks[ROLE_ACCESS].tid), &finding->crash);
    parsed_record_destroy(parsed);
    return true;
}

/* `registers` is NULL for an access that is only supposed. */
static bool ask_guarded_heap(const Inquiry *inquiry, const Registers *registers, Finding *finding)
{
    if (inquiry->options.crash_only ||
        !range_holds(guarded_heap_directory(inquiry->agent)->regions, finding->incident.address & ~POISON_BITS))
        return false;
    CLEANUP(guarded_blocks_deinit) GuardedBlocks blocks;
    Error *error = guarded_blocks_load(&blocks, inquiry->subject, inquiry->agent);
    if (error)
        text_list_add_once(&finding->notes, copy_text(error->message));
    bool claimed = !error && guarded_blocks_claim_access(&blocks, registers, finding);
    error_destroy(error);
    if (claimed) {
        finding->incident.signal = 0;
        diagnose_words(finding, &inquiry->options);
    }
    return claimed;
}

static Finding finding_about(const Subject *subject, Incident incident)
{
    const char *program = scene_program(&subject->scene);
    return (Finding){.incident = incident,
                     .pid = target_pid(subject->target),
                     .program = copy_text(program ? program : ""),
                     .count = 1};
}

/* A call to where there is no code has left only its return address. */
static CallStack stack_at_fault(const Inquiry *inquiry, SubjectThread *thread, const Incident *incident)
{
    SubjectThread caller = *thread;
    caller.is_unwound = false;
    bool is_lost =
        incident->access == ACCESS_CALL && registers_before_call(&inquiry->subject->scene, &caller.thread.registers);
    return stack_of(inquiry, is_lost ? &caller : thread);
}

static void explain_signal(const Inquiry *inquiry, SubjectThread *thread, const siginfo_t *signal, Finding *finding)
{
    SignalFacts facts;
    signal_facts_gather(&facts, inquiry->subject, thread, signal);
    *finding = finding_about(inquiry->subject, facts.incident);
    finding->stacks[ROLE_ACCESS] = stack_at_fault(inquiry, thread, &facts.incident);
    VECTOR_EACH (frame, &finding->stacks[ROLE_ACCESS].frames)
        finding->identity = frame_hash(finding->identity, frame);
    if (signal->si_signo == SIGSEGV && facts.incident.has_address &&
        ask_guarded_heap(inquiry, &thread->thread.registers, finding))
        return;
    diagnose_cause(finding, &facts.crash);
    diagnose_words(finding, &inquiry->options);
    add_thread(inquiry, thread, &finding->crash);
    add_other_threads(inquiry, thread, &finding->crash);
}

/* Damage is often the cause of a crash, and always that of an abort in the allocator. */
static void note_damage(Heap *heap, Finding *finding)
{
    HeapProvider *provider = heap && kind_is_crash(finding->incident.kind) ? heap_provider(heap) : NULL;
    if (provider && provider->verify)
        provider->verify(provider);
    if (provider && provider->damage.count > 0)
        text_list_add_once(&finding->notes, format_text("the heap is damaged: %s", provider->damage.items->text));
}

bool diagnose_signal(Subject *subject, Heap *heap, SubjectThread *thread, const siginfo_t *signal, Finding *finding)
{
    CLEANUP(inquiry_close) Inquiry inquiry = inquiry_open(subject);
    if (!ask_agent(&inquiry, finding)) {
        if (!thread || !signal_is_crash(subject, thread, signal))
            return false;
        explain_signal(&inquiry, thread, signal, finding);
    }
    note_damage(heap, finding);
    return true;
}

bool diagnose_fault(Subject *subject, Heap *heap, Finding *finding)
{
    const Core *core = target_core(subject->target);
    if (!core)
        return diagnose_signal(subject, heap, NULL, NULL, finding);
    siginfo_t signal = core->signal;
    signal.si_code = core->has_signal_details ? signal.si_code : CODE_UNKNOWN;
    return diagnose_signal(subject, heap, subject_thread(subject, core->threads.items[0].tid), &signal, finding);
}

bool diagnose_address(Subject *subject, Address address, Finding *finding)
{
    CLEANUP(inquiry_close) Inquiry inquiry = inquiry_open(subject);
    SignalFacts facts;
    bool faults = signal_facts_suppose(&facts, subject, address);
    Finding supposed = finding_about(subject, facts.incident);
    bool claimed = ask_guarded_heap(&inquiry, NULL, &supposed);
    if (!claimed && !faults) {
        finding_deinit(&supposed);
        return false;
    }
    if (!claimed) {
        diagnose_cause(&supposed, &facts.crash);
        diagnose_words(&supposed, &inquiry.options);
    }
    text_list_add_once(&supposed.notes, copy_text("this is what an access to that address would be; none was seen"));
    *finding = supposed;
    return true;
}
