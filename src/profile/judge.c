#include "profile/judge.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/index.h"
#include "base/text.h"
#include "symbols/demangle.h"

/* Two ways to wait for work may lie a frame or two apart; the margins are for that. */
enum { NAMED_FRAMES = 3, ROOT_FRAMES = 2, OWN_MARGIN = 3, KIN_MARGIN = 5, LEAST_HANDOVERS = 2, NO_REST = INT32_MAX };

/* What is known of the threads that were seen waiting with one stack. */
typedef struct {
    bool studied;
    bool names_a_lock;
    bool holds_a_lock;
    bool is_dotnet_rest; /* of a thread that .NET keeps for itself */
    bool is_dotnet_job;  /* in a work item of its pool, or in a finalizer */
    int depth;           /* in the program's own frames; -1 if the stack is cut */
    uint64_t root;       /* stands for the outermost of those */
    uint32_t a_thread;
    bool is_shared;
    bool is_amid_work;
    bool searched;
    uint32_t exits; /* how often a thread was here in one probe, and at work in the next */
    uint32_t handovers;
} Place;

typedef struct {
    int depth; /* of its shallowest wait, other than a sleep or a lock */
    int sleep_depth;
    bool takes_input;
    const Spell *last;
} Rests;

typedef struct {
    Profile *profile;
    Place *places;
    Rests *rests;
    Index kin;
    VECTOR(int) kin_depths;
} Court;

static bool has_word(const char *name, const char *words)
{
    for (const char *start = name, *end; *start; start = end) {
        for (end = start + 1; isalpha((uint8_t)*start) && isalpha((uint8_t)*end) &&
                              !(islower((uint8_t)end[-1]) && isupper((uint8_t)*end));)
            end++;
        AUTO_FREE char *word = format_text(" %.*s ", (int)(end - start), start);
        if (isalpha((uint8_t)*start) && strcasestr(words, word))
            return true;
    }
    return false;
}

/* Python waits for everything in PyThread_acquire_lock, and MySQL has an idle lock_wait_timeout_thread. */
static bool is_named_as_lock(const char *function)
{
    AUTO_FREE char *name = clean_function_name(function);
    return has_word(name, " lock rdlock wrlock rwlock mutex latch gil ") &&
           !has_word(name, " thread task worker loop queue ");
}

/* These threads have no loop of the program's own to wait in, so the frames alone tell. */
static void study_dotnet(Place *place, const CallStack *stack)
{
    static const char *const runners[] = {"System.Threading.ThreadPoolWorkQueue.Dispatch", "System.GC.RunFinalizers"};
    bool is_dotnet = false;
    VECTOR_EACH (frame, &stack->frames) {
        is_dotnet |= frame->module && is_part_of_dotnet(frame->module);
        if (frame->managed && frame->function)
            place->is_dotnet_job |= text_starts_with_any(frame->function, runners, COUNT_OF(runners));
    }
    place->is_dotnet_rest = is_dotnet && place->depth == 0 && !place->is_dotnet_job;
}

static void study(Place *place, const CallStack *stack)
{
    *place = (Place){.studied = true, .a_thread = UINT32_MAX};
    for (size_t i = stack->frames.count; i-- > 0;) {
        const Frame *frame = &stack->frames.items[i];
        if (!frame->inlined && !frame_is_system(frame) && place->depth++ < ROOT_FRAMES)
            place->root = frame_hash(place->root, frame);
    }
    size_t named = 0;
    VECTOR_EACH (frame, &stack->frames) {
        if (frame_is_system(frame) || named >= NAMED_FRAMES)
            continue;
        named += !frame->inlined;
        place->names_a_lock |= frame->function && is_named_as_lock(frame->function);
    }
    place->depth = stack->end == STACK_WHOLE ? place->depth : -1;
    study_dotnet(place, stack);
}

static bool may_be_rest(WaitKind kind)
{
    return wait_is_signal(kind) || kind == WAIT_JOIN || kind == WAIT_INPUT || kind == WAIT_SLEEP;
}

static const Situation *situation_of(const Court *court, const Spell *spell)
{
    return &court->profile->situations.items[spell->situation];
}

static Place *place_of(const Court *court, const Spell *spell)
{
    return &court->places[situation_of(court, spell)->stack];
}

/* Threads of one name that began alike. */
static int *kin_depth(Court *court, const Spell *spell)
{
    uint64_t key = hash_text(place_of(court, spell)->root, court->profile->threads.items[spell->thread].name);
    size_t place = index_intern(&court->kin, key, court->kin_depths.count);
    if (place == court->kin_depths.count)
        *VECTOR_ADD(&court->kin_depths) = NO_REST;
    return &court->kin_depths.items[place];
}

static void lower(int *depth, int to)
{
    *depth = to < *depth ? to : *depth;
}

static void find_rests(Court *court)
{
    VECTOR_EACH (spell, &court->profile->spells) {
        WaitKind kind = situation_of(court, spell)->kind;
        Place *place = place_of(court, spell);
        Rests *rests = &court->rests[spell->thread];
        if (!may_be_rest(kind))
            continue;
        place->is_shared |= place->a_thread != UINT32_MAX && place->a_thread != spell->thread;
        place->a_thread = spell->thread;
        rests->takes_input |= kind == WAIT_INPUT;
        if (place->depth < 0 || place->holds_a_lock || (wait_is_signal(kind) && place->names_a_lock))
            continue;
        lower(kind == WAIT_SLEEP ? &rests->sleep_depth : &rests->depth, place->depth);
        if (kind == WAIT_INPUT && place->depth > ROOT_FRAMES)
            lower(kin_depth(court, spell), place->depth);
    }
}

static void find_waits_amid_work(Court *court)
{
    VECTOR_EACH (spell, &court->profile->spells) {
        WaitKind kind = situation_of(court, spell)->kind;
        Place *place = place_of(court, spell);
        const Rests *rests = &court->rests[spell->thread];
        if (!may_be_rest(kind) || place->depth < 0)
            continue;
        if (kind == WAIT_SLEEP)
            place->is_amid_work |= rests->depth != NO_REST || place->depth > rests->sleep_depth;
        else
            place->is_amid_work |= place->depth - (wait_is_signal(kind) ? OWN_MARGIN : 1) >= rests->depth;
        place->is_amid_work |= place->depth - KIN_MARGIN >= *kin_depth(court, spell);
    }
}

/* Work has to come from somewhere. If a waiter goes to work while only its fellow waiters have run, one of them has
 * handed something over to it. */
static void find_handovers(Court *court, size_t stack)
{
    const Profile *profile = court->profile;
    AUTO_FREE bool *is_waiter = allocate(profile->threads.count, sizeof(bool));
    AUTO_FREE int *outsiders = allocate(profile->probes.count + 1, sizeof(int));
    VECTOR_EACH (spell, &profile->spells)
        is_waiter[spell->thread] |= situation_of(court, spell)->stack == stack;
    VECTOR_EACH (spell, &profile->spells) {
        int counts = spell->moved && (!is_waiter[spell->thread] || court->rests[spell->thread].takes_input);
        outsiders[spell->first] += counts;
        outsiders[spell->first + spell->count] -= counts;
        court->rests[spell->thread].last = NULL;
    }
    for (size_t i = 1; i < profile->probes.count; i++)
        outsiders[i] += outsiders[i - 1];
    VECTOR_EACH (spell, &profile->spells) {
        const Spell *last = court->rests[spell->thread].last;
        if (last && spell->moved && situation_of(court, last)->stack == stack &&
            situation_of(court, spell)->stack != stack && situation_of(court, spell)->kind != WAIT_MUTEX) {
            court->places[stack].exits++;
            court->places[stack].handovers += outsiders[spell->first] == 0;
        }
        court->rests[spell->thread].last = spell;
    }
}

static Activity activity_of_signal(Court *court, const Situation *situation)
{
    Place *place = &court->places[situation->stack];
    if (place->is_dotnet_rest || place->is_dotnet_job)
        return place->is_dotnet_job || place->holds_a_lock ? ACTIVITY_WAIT : ACTIVITY_IDLE;
    if (place->names_a_lock || (place->is_amid_work && place->is_shared))
        return situation->kind == WAIT_BARRIER ? ACTIVITY_WAIT : ACTIVITY_LOCK;
    if (place->is_shared && !place->searched && !situation->is_timed) /* a timeout wakes it as well */
        find_handovers(court, situation->stack);
    place->searched = true;
    if (place->handovers >= LEAST_HANDOVERS && 2 * place->handovers >= place->exits)
        return situation->kind == WAIT_BARRIER ? ACTIVITY_WAIT : ACTIVITY_LOCK;
    return place->is_amid_work || place->holds_a_lock ||
                   (situation->kind == WAIT_FUTEX && place->exits >= LEAST_HANDOVERS)
               ? ACTIVITY_WAIT
               : ACTIVITY_IDLE;
}

/* Unless diagnostics are off, a thread of every .NET process waits for a debugger to open the other end of a pipe. */
static bool awaits_dotnet_debugger(const Profile *profile, const Situation *situation)
{
    const CallStack *stack = &profile->stacks.items[situation->stack];
    if (situation->kind != WAIT_OTHER || !situation->call || !text_equal(situation->call, "openat"))
        return false;
    VECTOR_EACH (frame, &stack->frames)
        if (frame->managed)
            return false;
    Place place;
    study(&place, stack);
    return place.is_dotnet_rest;
}

void profile_judge(Profile *profile)
{
    AUTO_FREE Place *places = allocate(profile->stacks.count, sizeof *places);
    AUTO_FREE Rests *rests = allocate(profile->threads.count, sizeof *rests);
    Court court = {.profile = profile, .places = places, .rests = rests};
    VECTOR_EACH (situation, &profile->situations)
        if (may_be_rest(situation->kind) && !places[situation->stack].studied)
            study(&places[situation->stack], &profile->stacks.items[situation->stack]);
    VECTOR_EACH (holding, &profile->holdings)
        places[holding->stack].holds_a_lock = true;
    for (size_t i = 0; i < profile->threads.count; i++)
        rests[i] = (Rests){.depth = NO_REST, .sleep_depth = NO_REST};
    find_rests(&court);
    find_waits_amid_work(&court);
    VECTOR_EACH (situation, &profile->situations) {
        const Place *place = &places[situation->stack];
        situation->activity =
            situation->kind == WAIT_NONE                 ? ACTIVITY_RUNNING
            : wait_is_lock(situation->kind)              ? ACTIVITY_LOCK
            : wait_is_signal(situation->kind)            ? activity_of_signal(&court, situation)
            : awaits_dotnet_debugger(profile, situation) ? ACTIVITY_IDLE
            : !may_be_rest(situation->kind) || place->is_amid_work || place->holds_a_lock || place->is_dotnet_job
                ? ACTIVITY_WAIT
                : ACTIVITY_IDLE;
    }
    index_deinit(&court.kin);
    free(court.kin_depths.items);
}
