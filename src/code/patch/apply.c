#include "code/patch/apply.h"

#include <stdlib.h>
#include <string.h>

#include "code/patch/callees.h"
#include "dotnet/objects.h"
#include "target/write.h"

enum { MAX_SEARCHED_STACK = 8 * MIB };

typedef struct {
    Subject *subject;
    const Patch *patch;
    bool undoes;
    bool is_forced;
    bool changes_length;
    SwapList *swaps;
    TextList *notes;
    VECTOR(ThreadTrace) traces;
} Change;

static void change_deinit(Change *change)
{
    VECTOR_EACH (trace, &change->traces)
        thread_trace_deinit(trace);
    free(change->traces.items);
}

static bool is_in_memory(const Subject *subject, const Edit *edit, const uint8_t *bytes)
{
    uint8_t now[MAX_EDIT_BYTES];
    return target_read(subject->target, edit->address, now, edit->size) == edit->size &&
           memcmp(now, bytes, edit->size) == 0;
}

/* Where a stack cannot be unwound, any word of it may be a return address or part of a signal's frame. */
static bool may_return_into(const Subject *subject, const SubjectThread *thread, Range guard)
{
    Range stack = subject_live_stack(subject, thread);
    Address start = align_up(stack.start, sizeof(Address));
    size_t size = min_u64(stack.end - min_u64(start, stack.end), MAX_SEARCHED_STACK);
    AUTO_FREE Address *words = allocate(size + 1, 1);
    for (size_t i = target_read(subject->target, start, words, size) / sizeof *words; i-- > 0;)
        if (range_holds(guard, words[i]))
            return true;
    return false;
}

/* A thread that waits in a system call goes back to make it again. A length is at stake only in the midst of its
 * stretch, where there are no calls. */
static bool stands_in(const Change *change, const ThreadTrace *trace, const Edit *edit)
{
    const TargetThread *thread = &trace->thread->thread;
    Address pc = thread->registers.values[REGISTER_PC];
    if (range_holds(edit->guard, pc) ||
        (thread->call.number != NO_CALL && range_holds(edit->guard, pc - SYSCALL_BYTES)))
        return true;
    VECTOR_EACH (frame, &trace->unwound.frames)
        if ((frame->exact || edit->role == EDIT_ENTRY) && range_holds(edit->guard, frame->pc))
            return true;
    return edit->role == EDIT_ENTRY && trace->unwound.end != STACK_WHOLE &&
           may_return_into(change->subject, trace->thread, edit->guard);
}

/* The old pointer with the new length would be read beyond its end. */
static Error *miss(const Change *change, const ThreadTrace *trace, const char *reason)
{
    int tid = trace->thread->thread.tid;
    if (change->changes_length)
        return moment_unfit(error_create(0, "thread %d may hold the pointer, but %s", tid, reason));
    text_list_add_once(change->notes,
                       format_text("thread %d may keep the former text until it leaves the function: %s", tid, reason));
    return NULL;
}

static Error *plan_swap(const Change *change, const ThreadTrace *trace, size_t frame, unsigned number, const Edit *edit,
                        bool is_plain)
{
    const Registers *registers = &trace->states.items[frame];
    Swap swap = {.from = change->undoes ? edit->to : edit->from, .to = change->undoes ? edit->from : edit->to};
    if (!register_known(registers, number))
        return miss(change, trace, "its registers there are not known");
    if (registers->values[number] != swap.from)
        return NULL;
    if (!is_plain)
        return miss(change, trace, "it is working on the string");
    Error *error = register_home_find(change->subject, trace, frame, number, &swap.home);
    VECTOR_EACH (known, change->swaps)
        if (known->home.thread == swap.home.thread && known->home.number == number &&
            known->home.address == swap.home.address)
            return error;
    if (!error)
        *VECTOR_ADD(change->swaps) = swap;
    return error;
}

/* One use may measure the text for another, as strlen does for a copy. Mere output leaves nothing behind. */
static bool has_linked_uses(const Scene *scene, const Course *course, const Holders *trail)
{
    size_t uses = 0, outputs = 0;
    for (size_t i = 0; i < course->count; i++) {
        uint32_t holders = trail[i].may & course_handed(course, i);
        CLEANUP(callee_deinit) Callee callee = holders ? callee_of(scene, course, i, holders) : (Callee){0};
        uses += holders || trail_is_stored(course, trail, i);
        outputs += callee.taking == TAKES_LINE || callee.taking == TAKES_LENGTH;
    }
    return uses > 1 && outputs < uses;
}

/* What running calls of one function may hold of the pointers. */
typedef struct {
    Function function;
    Course course;
    Holders *trail;
    bool is_plain; /* it only hands them on */
    bool outlasts_calls;
} Usage;

static void usage_deinit(Usage *usage)
{
    function_deinit(&usage->function);
    course_deinit(&usage->course);
    free(usage->trail);
}

static Error *usage_read(const Change *change, Address address, Usage *usage)
{
    Error *error = function_at(change->subject, address, &usage->function);
    if (error || (error = course_read(&change->subject->scene, &usage->function, &usage->course)))
        return error;
    AddressList sources = {0};
    VECTOR_EACH (edit, &change->patch->edits)
        if (edit->role == EDIT_POINTER)
            *VECTOR_ADD(&sources) = edit->address;
    usage->trail = trail_follow(&usage->course, &sources);
    free(sources.items);
    usage->is_plain = trail_first_computation(&usage->course, usage->trail,
                                              usage->function.descriptor ? STRING_TEXT_OFFSET : 0) == NOT_INDEXED;
    for (size_t i = 0; i < usage->course.count; i++)
        usage->outlasts_calls |= (usage->trail[i].may & CALLEE_SAVED_REGISTERS) != 0;
    return NULL;
}

static Error *plan_frame(const Change *change, const Usage *usage, const ThreadTrace *trace, size_t frame,
                         const Edit *edit)
{
    const RecordFrame *own = &trace->unwound.frames.items[frame];
    size_t place = body_find(&usage->course.body, own->pc);
    if (place == NOT_INDEXED)
        return NULL;
    if (!change->is_forced && !usage->function.descriptor &&
        has_linked_uses(&change->subject->scene, &usage->course, usage->trail))
        return moment_unfit(error_create(0,
                                         "thread %d is within %s, and may be between two uses of the string that must "
                                         "agree (-force takes that risk)",
                                         trace->thread->thread.tid, usage->function.name));
    Error *error = NULL;
    for (uint32_t holders = usage->trail[place].may & (own->exact ? UINT32_MAX : CALLEE_SAVED_REGISTERS);
         holders && !error; holders &= holders - 1)
        error = plan_swap(change, trace, frame, log2_floor(holders & -holders), edit, usage->is_plain);
    return error;
}

/* A compiler loads a literal's address before a loop, which may never end. */
static Error *plan_swaps(const Change *change, const Edit *edit)
{
    CLEANUP(usage_deinit) Usage usage = {0};
    Error *error = usage_read(change, edit->address, &usage);
    if (error && !change->changes_length) {
        text_list_add_once(change->notes,
                           format_text("calls that are under way may keep the former text: %s", error->message));
        error_destroy(error);
        return NULL;
    }
    VECTOR_EACH (trace, &change->traces) {
        if (!error && trace->unwound.end != STACK_WHOLE && usage.outlasts_calls &&
            may_return_into(change->subject, trace->thread, *usage.function.ranges.items))
            error = miss(change, trace, "its stack cannot be unwound");
        for (size_t frame = 0; frame < trace->states.count && !error; frame++)
            error = plan_frame(change, &usage, trace, frame, edit);
    }
    return error;
}

static Error *prepare(Change *change)
{
    VECTOR_EACH (thread, &change->subject->threads)
        *VECTOR_ADD(&change->traces) = thread_trace(change->subject, thread);
    VECTOR_EACH (edit, &change->patch->edits) {
        change->changes_length |= edit->role == EDIT_LENGTH;
        VECTOR_EACH (trace, &change->traces)
            if (stands_in(change, trace, edit))
                return moment_unfit(error_create(0, "thread %d stands within the code at 0x%lx that is to change",
                                                 trace->thread->thread.tid, edit->address));
    }
    Error *error = NULL;
    VECTOR_EACH (edit, &change->patch->edits)
        error = error || edit->role != EDIT_POINTER ? error : plan_swaps(change, edit);
    return error;
}

static Error *write_edits(const Change *change, bool of_lengths)
{
    Error *error = NULL;
    VECTOR_EACH (edit, &change->patch->edits)
        if (!error && (edit->role == EDIT_LENGTH) == of_lengths)
            error = target_write(change->subject->target, &change->subject->scene.mappings, edit->address,
                                 change->undoes ? edit->before : edit->after, edit->size);
    return error;
}

/* A new text has room for the old length, but not the other way round. */
static Error *carry_out(const Change *change)
{
    Error *error = write_edits(change, change->undoes);
    VECTOR_EACH (swap, change->swaps)
        error = error ? error : register_home_write(change->subject, &swap->home, swap->to);
    return error ? error : write_edits(change, !change->undoes);
}

/* Another patch that has changed some of the same bytes; only later ones, if this one has a number. */
static const Patch *find_overlap(const PatchLedger *ledger, const Patch *patch, bool spares_strings)
{
    VECTOR_EACH (other, &ledger->patches)
        VECTOR_EACH (theirs, &other->edits)
            VECTOR_EACH (ours, &patch->edits)
                if (other->record && other->number > patch->number && ours->address < theirs->address + theirs->size &&
                    theirs->address < ours->address + ours->size &&
                    !(spares_strings && ours->role != EDIT_ENTRY && theirs->role != EDIT_ENTRY))
                    return other;
    return NULL;
}

Error *patch_apply(PatchLedger *ledger, Patch *patch, SwapList *swaps, TextList *notes)
{
    const Patch *other = find_overlap(ledger, patch, true);
    if (other)
        return error_create(0, "patch %u has changed the same code; undo it first", other->number);
    CLEANUP(change_deinit)
    Change change = {ledger->subject, patch, false, ledger->is_forced, .swaps = swaps, .notes = notes};
    Error *error = patch_ledger_reserve(ledger, patch);
    if (error || (error = prepare(&change)) || (error = patch_ledger_add(ledger, patch)) ||
        !(error = carry_out(&change)))
        return error;
    Error *whole = error_create(0, "%s; 'patch undo %u' takes back what was done", error->message, patch->number);
    error_destroy(error);
    return whole;
}

Error *patch_undo(PatchLedger *ledger, Patch *patch, SwapList *swaps, TextList *notes)
{
    const Patch *other = find_overlap(ledger, patch, false);
    if (other)
        return error_create(0, "patch %u has changed the same code since; undo it first", other->number);
    size_t kept = 0;
    VECTOR_EACH (edit, &patch->edits) {
        const Mapping *mapping = mappings_find(&ledger->subject->scene.mappings, edit->address);
        if (mapping && mapping->executable && is_in_memory(ledger->subject, edit, edit->after))
            patch->edits.items[kept++] = *edit;
    }
    patch->edits.count = kept;
    CLEANUP(change_deinit)
    Change change = {ledger->subject, patch, true, ledger->is_forced, .swaps = swaps, .notes = notes};
    Error *error = prepare(&change);
    return error || (error = carry_out(&change)) ? error : patch_ledger_remove(ledger, patch);
}

static bool has_edit_in(const Patch *patch, const Function *function)
{
    VECTOR_EACH (edit, &patch->edits)
        if (function_holds(function, edit->address))
            return true;
    return false;
}

/* A long loop moves into a body of its own, while new calls still get the old one. */
static bool is_bypassed(Subject *subject, const Patch *patch)
{
    CLEANUP(function_deinit) Function function;
    error_destroy(function_at(subject, patch->edits.items->address, &function));
    CLEANUP(functions_deinit)
    FunctionList versions =
        function.descriptor ? function_versions(subject->scene.runtime, function.descriptor) : (FunctionList){0};
    VECTOR_EACH (version, &versions)
        if ((version->is_current || (version->tier && strstr(version->tier, "OSR"))) && !has_edit_in(patch, version))
            return true;
    return false;
}

PatchState patch_state(const PatchLedger *ledger, const Patch *patch)
{
    size_t made = 0;
    VECTOR_EACH (edit, &patch->edits)
        made += is_in_memory(ledger->subject, edit, edit->after);
    if (made == patch->edits.count)
        return is_bypassed(ledger->subject, patch) ? PATCH_BYPASSED : PATCH_ACTIVE;
    return find_overlap(ledger, patch, false) ? PATCH_COVERED : made ? PATCH_PARTIAL : PATCH_GONE;
}
