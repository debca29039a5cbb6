#include "code/patch/strings.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "code/patch/callees.h"
#include "code/patch/formats.h"
#include "code/patch/phrase.h"
#include "code/patch/room.h"
#include "dotnet/objects.h"

/* For one body. */
typedef struct {
    const Scene *scene;
    const StringOrder *order;
    TextList *notes;
    Course course;
    Phrase old_phrase;
    Phrase new_phrase;
    bool lacks_newline; /* the compiler has made puts of a printf, and cut the newline off the literal */
    CitationList citations;
    Holders *trail;
} Plan;

static void plan_deinit(Plan *plan)
{
    course_deinit(&plan->course);
    phrase_deinit(&plan->old_phrase);
    phrase_deinit(&plan->new_phrase);
    free(plan->citations.items);
    free(plan->trail);
}

static Address address_of(const Plan *plan, size_t place)
{
    return course_instruction(&plan->course, place)->address;
}

static bool ends_in_newline(const char *text)
{
    return *text && text[strlen(text) - 1] == '\n';
}

static Error *find_citations(Plan *plan, Subject *subject, Runtime *runtime, const Function *function)
{
    const char *old_text = plan->order->old_text, *new_text = plan->order->new_text;
    CLEANUP(mentions_deinit) MentionList literals;
    Error *error = function_literals(subject, function, &literals);
    if (error || (error = phrase_of(runtime, old_text, strlen(old_text), &plan->old_phrase)))
        return error;
    plan->citations = phrase_citations(&plan->old_phrase, &literals, &plan->course);
    if (plan->citations.count == 0 && !runtime && ends_in_newline(old_text)) {
        plan->old_phrase.text[--plan->old_phrase.length] = '\0';
        plan->citations = phrase_citations(&plan->old_phrase, &literals, &plan->course);
        plan->lacks_newline = true;
    }
    return phrase_of(runtime, new_text, strlen(new_text) - (plan->lacks_newline && ends_in_newline(new_text)),
                     &plan->new_phrase);
}

static bool is_listed(const Plan *plan, Subject *subject, const Function *function)
{
    CLEANUP(mentions_deinit) MentionList literals;
    error_destroy(function_literals(subject, function, &literals));
    literals_add_unloaded(subject, function, &literals);
    VECTOR_EACH (literal, &literals)
        if (literal->referent.kind == REFERENT_MANAGED_STRING &&
            text_equal(literal->referent.text, plan->order->old_text))
            return true;
    return false;
}

static Error *explain_absence(const Plan *plan, Subject *subject, const Function *function)
{
    size_t built_in = phrase_built_in(&plan->old_phrase, plan->scene, &plan->course);
    if (built_in != NOT_INDEXED)
        return error_create(0,
                            "the compiler has built the characters into the code of %s, as at 0x%lx, so there is no "
                            "pointer to change",
                            function->name, address_of(plan, built_in));
    if (function->descriptor && is_listed(plan, subject, function))
        return error_create(
            0,
            "the code of %s has no pointer to that string: it is fetched when it is needed, or has been optimized away",
            function->name);
    return error_create(
        0, "%s refers to no such literal, or the compiler has taken it apart; give it whole, as 'literals' lists it",
        function->name);
}

/* The steps that give the string itself: the citation, or the loads through the handle that it gives. */
static void add_sources(const Plan *plan, const Citation *citation, AddressList *sources)
{
    Address address = address_of(plan, citation->place);
    if (!citation->is_indirect) {
        *VECTOR_ADD(sources) = address;
        return;
    }
    AUTO_FREE Holders *trail = trail_follow(&plan->course, &(AddressList){&address, 1, 1});
    for (size_t i = 0; i < plan->course.count; i++)
        if (plan->course.turns[i].effect.kind == EFFECT_LOAD && (plan->course.turns[i].effect.bases & trail[i].may))
            *VECTOR_ADD(sources) = address_of(plan, i);
}

static Holders *follow_citations(const Plan *plan)
{
    AddressList sources = {0};
    VECTOR_EACH (citation, &plan->citations)
        add_sources(plan, citation, &sources);
    Holders *trail = trail_follow(&plan->course, &sources);
    free(sources.items);
    return trail;
}

/* Linkers let a literal share the end of another, so this may be a false alarm. */
static Error *check_inner_references(const Plan *plan)
{
    const Phrase *phrase = &plan->old_phrase;
    size_t size = (phrase->runtime ? STRING_TEXT_OFFSET : 0) + phrase->length * phrase->unit;
    VECTOR_EACH (step, &plan->course.body.steps) {
        for (const Reference *other = step->instruction.references;
             other < step->instruction.references + MAX_REFERENCES; other++) {
            VECTOR_EACH (citation, &plan->citations) {
                uint64_t offset = other->address - citation->string;
                if (other->kind > REFERS_TO_TARGET && offset <= size && (offset > 0 || other->kind == REFERS_TO_MEMORY))
                    return error_create(0,
                                        "the code at 0x%lx refers to a part or the end of the literal, and would "
                                        "keep the old one",
                                        step->instruction.address);
            }
        }
    }
    return NULL;
}

static Error *check_computation(const Plan *plan)
{
    size_t place =
        trail_first_computation(&plan->course, plan->trail, plan->old_phrase.runtime ? STRING_TEXT_OFFSET : 0);
    if (place != NOT_INDEXED && plan->old_phrase.length != plan->new_phrase.length)
        return error_create(0,
                            "the code at 0x%lx works on the characters itself, and may have their count built in; a "
                            "text of the same length, %zu, can be patched in",
                            address_of(plan, place), plan->old_phrase.length);
    size_t built_in = phrase_built_in(&plan->old_phrase, plan->scene, &plan->course);
    if (built_in != NOT_INDEXED && !plan->order->is_forced)
        return error_create(0,
                            "the characters seem to be built into the code as well, at 0x%lx, where they would stay "
                            "as they are; add -force to change the other uses",
                            address_of(plan, built_in));
    if (place != NOT_INDEXED)
        text_list_add_once(plan->notes, format_text("the code at 0x%lx works on the characters itself; any that the "
                                                    "compiler has built into it stay as they were",
                                                    address_of(plan, place)));
    return NULL;
}

static Error *check_receiver(const Plan *plan, const Callee *callee)
{
    const StringOrder *order = plan->order;
    if (plan->lacks_newline && callee->taking != TAKES_LINE)
        return error_create(0, "the literal is there only without its newline; leave that out");
    if (plan->lacks_newline && !ends_in_newline(order->new_text))
        return error_create(
            0, "the compiler has made a call of puts, which adds the newline, so the new text must end in one too");
    if (order->is_forced)
        return NULL;
    if (callee->taking == TAKES_COPY && plan->new_phrase.length > plan->old_phrase.length)
        return error_create(
            0, "%s copies the string into a buffer that may have no room for a longer one; add -force if it has",
            callee->name);
    if ((callee->taking == TAKES_UNKNOWN || callee->taking == TAKES_COPY) &&
        !(plan->old_phrase.runtime ? format_fits_dotnet : format_fits_c)(order->old_text, order->new_text))
        return error_create(0,
                            "the string goes to %s; as a format, the new one would ask for other arguments than the "
                            "old; add -force if it is no format",
                            callee->name);
    return NULL;
}

static Error *check_use(const Plan *plan, size_t place)
{
    uint32_t holders = plan->trail[place].may & course_handed(&plan->course, place);
    bool is_stored = trail_is_stored(&plan->course, plan->trail, place);
    if (!holders && !is_stored)
        return NULL;
    if (is_stored)
        text_list_add_once(plan->notes, copy_text("the pointer is also stored in memory, where it was not followed: "
                                                  "a copy from before keeps the old text"));
    CLEANUP(callee_deinit)
    Callee callee =
        is_stored ? (Callee){.name = copy_text("memory")} : callee_of(plan->scene, &plan->course, place, holders);
    return check_receiver(plan, &callee);
}

/* From a cell, a register gets the handle. Where all addresses around the code are taken, as .NET may have them, the
 * register gets a low one outright. */
static Error *add_pointer(const Plan *plan, const Citation *citation, PatchLedger *ledger, Edit *edit)
{
    const Instruction *instruction = course_instruction(&plan->course, citation->place);
    Address near = citation->reference.size < sizeof(Address) ? instruction->address : 0, address;
    bool goes_low = near && !patch_ledger_reaches(ledger, near) && instruction_as_constant(instruction, 0, edit->after);
    Error *error = phrase_store(&plan->new_phrase, plan->old_phrase.length, ledger, goes_low ? LOW_ROOM : near,
                                citation, &address);
    if (error || (error = edit_of_reference(instruction, &citation->reference, EDIT_POINTER,
                                            goes_low ? citation->reference.address : address, edit)))
        return error;
    edit->from = citation->is_indirect ? code_read_word(plan->scene, edit->from) : edit->from;
    edit->to = citation->is_indirect ? code_read_word(plan->scene, address) : address;
    if (goes_low)
        instruction_as_constant(instruction, (int32_t)edit->to, edit->after);
    return NULL;
}

/* The new text is padded to the old length, so the pointers go first. */
static Error *plan_body(Plan *plan, PatchLedger *ledger, Runtime *runtime, const Function *function, EditList *edits)
{
    Error *error = course_read(plan->scene, function, &plan->course);
    if (error || (error = find_citations(plan, ledger->subject, runtime, function)))
        return error;
    if (plan->citations.count == 0)
        return explain_absence(plan, ledger->subject, function);
    plan->trail = follow_citations(plan);
    if (!(error = check_inner_references(plan)))
        error = check_computation(plan);
    for (size_t i = 0; i < plan->course.count && !error; i++)
        error = check_use(plan, i);
    size_t first = edits->count;
    VECTOR_EACH (citation, &plan->citations)
        (void)VECTOR_ADD(edits);
    LengthQuestion question = {
        plan->scene, &plan->course, plan->trail, plan->old_phrase.length, plan->new_phrase.length, plan->order->choice};
    error = error ? error : lengths_plan(&question, edits);
    for (size_t i = 0; i < plan->citations.count && !error; i++)
        error = add_pointer(plan, &plan->citations.items[i], ledger, &edits->items[first + i]);
    return error;
}

static Error *plan_one(PatchLedger *ledger, Runtime *runtime, const Function *function, const StringOrder *order,
                       EditList *edits, TextList *notes)
{
    CLEANUP(plan_deinit) Plan plan = {&ledger->subject->scene, order, .notes = notes};
    return plan_body(&plan, ledger, runtime, function, edits);
}

static void warn_of_runtime(const Function *function, TextList *notes)
{
    bool is_final =
        function->tier && (text_equal(function->tier, "Optimized") || text_equal(function->tier, "OptimizedTier1") ||
                           text_equal(function->tier, "MinOptJitted"));
    if (!is_final)
        *VECTOR_ADD(notes) = copy_text("the runtime compiles a method anew once it is called often or loops long, and "
                                       "that would drop this patch; 'patch list' tells if it has");
    *VECTOR_ADD(notes) = copy_text("an optimized caller that has inlined the method keeps the old text");
}

Error *string_plan(PatchLedger *ledger, const Function *function, const StringOrder *order, EditList *edits,
                   TextList *notes)
{
    Runtime *runtime = NULL;
    Error *error = function->descriptor ? subject_runtime(ledger->subject, &runtime) : NULL;
    if (error || (error = plan_one(ledger, runtime, function, order, edits, notes)) || !runtime)
        return error;
    CLEANUP(functions_deinit) FunctionList versions = function_versions(runtime, function->descriptor);
    VECTOR_EACH (version, &versions) {
        size_t count = edits->count;
        if (!version->entry || version->entry == function->entry ||
            !(error = plan_one(ledger, runtime, version, order, edits, notes)))
            continue;
        edits->count = count;
        *VECTOR_ADD(notes) = format_text("its %s body at 0x%lx is left as it is: %s",
                                         version->tier ? version->tier : "other", version->entry, error->message);
        error_destroy(error);
    }
    warn_of_runtime(function, notes);
    return NULL;
}
