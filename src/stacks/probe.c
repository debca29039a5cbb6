#include "stacks/probe.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "target/glance.h"
#include "target/proc.h"

/* A blocked thread runs once to stop, and once to go back into its call. */
enum { QUIET_TRIES = 3, FOLDER_LINKS = 2, TURNS_OF_A_STOP = 2, FEW_THREADS = 8 };

static void sighting_deinit(Sighting *sighting)
{
    task_close(&sighting->task);
    stack_copy_deinit(&sighting->copy);
}

static bool has_ended(const Sighting *sighting)
{
    return sighting->state == 'X';
}

static void drop_ended(Prober *prober)
{
    size_t count = 0;
    VECTOR_EACH (sighting, &prober->threads) {
        if (has_ended(sighting))
            sighting_deinit(sighting);
        else if (&prober->threads.items[count++] != sighting)
            prober->threads.items[count - 1] = *sighting;
    }
    prober->threads.count = count;
}

static bool is_in_same_call(Sighting *sighting)
{
    TargetThread now, *then = &sighting->thread;
    return task_call(&sighting->task, &now.call, &now.registers) &&
           memcmp(now.call.arguments, then->call.arguments, sizeof now.call.arguments) == 0 &&
           now.registers.values[REGISTER_SP] == then->registers.values[REGISTER_SP] &&
           now.registers.values[REGISTER_PC] == then->registers.values[REGISTER_PC];
}

static void read_schedule(Sighting *sighting)
{
    Schedule now, before = sighting->schedule;
    if (!task_schedule(&sighting->task, &now) && before.turns)
        sighting->state = 'X';
    if (sighting->was_stopped && sighting->is_still && now.turns - before.turns <= TURNS_OF_A_STOP &&
        is_in_same_call(sighting))
        before = now;
    sighting->used = !before.turns || !now.turns
                         ? (Schedule){0}
                         : (Schedule){now.on_processor - before.on_processor, now.in_run_queue - before.in_run_queue,
                                      now.turns - before.turns};
    sighting->is_fresh = !sighting->is_still || !now.turns || now.turns != before.turns;
    sighting->schedule = now;
    sighting->wants_stop = sighting->was_stopped = sighting->was_queued = false;
}

/* The folder has a link for each thread, so a large process need not be listed each time. */
static void add_new_threads(Prober *prober)
{
    struct stat status;
    if (fstat(prober->folder, &status) == 0 && prober->threads.count > 0 &&
        status.st_nlink == prober->threads.count + FOLDER_LINKS)
        return;
    CLEANUP(index_deinit) Index known = {0};
    VECTOR_EACH (sighting, &prober->threads)
        index_intern(&known, (uint64_t)sighting->task.tid, 0);
    IdList ids = proc_threads(target_pid(prober->scene->target));
    VECTOR_EACH (tid, &ids)
        if (index_find(&known, (uint64_t)*tid) == NOT_INDEXED)
            *VECTOR_ADD(&prober->threads) = (Sighting){.task = task_open(prober->folder, *tid, prober->repeats),
                                                       .is_fresh = true,
                                                       .copy.scene = prober->scene};
    free(ids.items);
}

/* A library may be replaced by one of the same size, so that alone does not decide. */
static void refresh_scene(Prober *prober, uint64_t now)
{
    char text[32] = "", path[32];
    Writer writer = WRITER_OVER(path);
    writer_format(&writer, "/proc/%d/statm", prober->threads.items[0].task.tid);
    system_read_file(path, text, sizeof text);
    uint64_t size = strtoull(text, NULL, 10);
    if (size == prober->size && now - prober->refreshed < NANOSECONDS)
        return;
    if (prober->probes > 0 || prober->repeats)
        error_destroy(scene_refresh(prober->scene));
    prober->size = size;
    prober->refreshed = now;
}

/* Before any is looked at, so that what is seen does not depend on how long the watching takes. */
static void watch_changed_threads(Prober *prober, uint64_t now)
{
    VECTOR(Watched) watched = {0};
    VECTOR_EACH (sighting, &prober->threads)
        if (habits_update(&sighting->habits, sighting->used, now) && !prober->force)
            *VECTOR_ADD(&watched) = (Watched){&sighting->task, &sighting->habits, {0}};
    transfers_watch(watched.items, watched.count);
    free(watched.items);
}

typedef enum { QUIET_DONE, QUIET_RUNNING, QUIET_WOKEN } Quiet;

/* The count of a thread's turns on a processor shows whether it has run since it was seen blocked. Without `unwound` it
 * only copies, and touches nothing but the sighting. */
static Quiet try_quietly(Sighting *sighting, uint64_t *turns, Unwound *unwound)
{
    TargetThread *thread = &sighting->thread;
    stack_copy_deinit(&sighting->copy);
    if (!task_call(&sighting->task, &thread->call, &thread->registers))
        return QUIET_RUNNING;
    if (!task_identity(&sighting->task, sighting->name, &sighting->state))
        return QUIET_WOKEN;
    sighting->copy.is_still = unwound != NULL;
    stack_copy_take(&sighting->copy, thread->registers.values[REGISTER_SP]);
    if (unwound && thread->registers.values[REGISTER_PC]) /* or else it is a worker of the kernel's */
        stack_copy_walk(&sighting->copy, thread->registers, unwound);
    Schedule after;
    task_schedule(&sighting->task, &after);
    bool is_same = *turns ? after.turns == *turns : is_in_same_call(sighting);
    *turns = after.turns;
    return is_same && sighting->state != 'R' ? QUIET_DONE : QUIET_WOKEN;
}

/* Most of a first look goes to opening files in /proc. With many threads, a second one of ours copies them from the far
 * end, until the two meet. */
typedef struct {
    Prober *prober;
    _Atomic ptrdiff_t unclaimed;
    pthread_t thread;
    bool is_running;
} Partner;

static void *copy_from_far_end(void *context)
{
    Partner *partner = context;
    Sighting *sighting = partner->prober->threads.items + partner->prober->threads.count;
    unshare(CLONE_FILES); /* or else the two would take turns at one table */
    while (partner->unclaimed-- > 0) {
        Schedule schedule;
        task_schedule(&(--sighting)->task, &schedule);
        sighting->thread.tid = sighting->task.tid;
        if ((sighting->is_copied = try_quietly(sighting, &schedule.turns, NULL) == QUIET_DONE))
            sighting->schedule = schedule;
        task_close(&sighting->task);
    }
    return NULL;
}

static bool walk_earlier_copy(Prober *prober, Sighting *sighting)
{
    if (!sighting->is_copied || !sighting->thread.registers.values[REGISTER_PC])
        return false;
    sighting->is_copied = false;
    stack_copy_walk(&sighting->copy, sighting->thread.registers, &prober->unwound);
    return !sighting->copy.missed;
}

/* The turns that it took while we looked belong to this probe. */
static void catch_up(Sighting *sighting, uint64_t turns)
{
    sighting->used.turns += turns > sighting->schedule.turns ? turns - sighting->schedule.turns : 0;
    sighting->schedule.turns = max_u64(turns, sighting->schedule.turns);
}

static void store_stack(Prober *prober, Sighting *sighting)
{
    sighting->stack = stack_store_add(prober->store, prober->scene, &prober->unwound);
    if (prober->unwound.derived_bp && !register_known(&sighting->thread.registers, REGISTER_BP))
        register_set(&sighting->thread.registers, REGISTER_BP, prober->unwound.derived_bp);
    if (!prober->keeps_copies)
        stack_copy_deinit(&sighting->copy);
}

static Hindrance hindrance_to_stop(const Prober *prober, const Sighting *sighting, bool is_blocked)
{
    if (is_blocked && sighting->state == 'D')
        return HINDRANCE_UNSTOPPABLE;
    if (prober->force || sighting->state == 'T')
        return HINDRANCE_NONE;
    if (!is_blocked && sighting->habits.transfers)
        return HINDRANCE_TRANSFER;
    return call_resumes_exactly(prober->scene->target, &sighting->thread.call) ? HINDRANCE_NONE : HINDRANCE_CALL;
}

static void look_quietly(Prober *prober, Sighting *sighting)
{
    if (!sighting->schedule.turns && !sighting->is_copied)
        task_schedule(&sighting->task, &sighting->schedule);
    uint64_t turns = sighting->schedule.turns;
    Quiet quiet = walk_earlier_copy(prober, sighting) ? QUIET_DONE : QUIET_WOKEN;
    for (unsigned i = 0; i < QUIET_TRIES && quiet == QUIET_WOKEN; i++) {
        sighting->thread = (TargetThread){.tid = sighting->task.tid};
        unwound_clear(&prober->unwound);
        if ((quiet = try_quietly(sighting, &turns, &prober->unwound)) != QUIET_RUNNING)
            habits_observe(&sighting->habits, &sighting->task, &sighting->thread.call, sighting->state);
    }
    catch_up(sighting, turns);
    sighting->is_still = quiet == QUIET_DONE;
    if (!sighting->is_still) { /* what was read may be of no one moment */
        unwound_clear(&prober->unwound);
        stack_copy_deinit(&sighting->copy);
        sighting->thread.registers = (Registers){0};
        if (!task_identity(&sighting->task, sighting->name, &sighting->state)) {
            sighting->state = 'X';
            return;
        }
        sighting->state = 'R';
    }
    bool needs_stop = !sighting->is_still || prober->unwound.lacks_register;
    sighting->hindrance = needs_stop ? hindrance_to_stop(prober, sighting, sighting->is_still) : HINDRANCE_NONE;
    sighting->wants_stop = needs_stop && !sighting->hindrance;
    if (!sighting->is_still)
        sighting->thread.call.number = NO_CALL;
    store_stack(prober, sighting);
    if (!prober->repeats)
        task_close(&sighting->task);
}

static void look_at_fresh(Prober *prober)
{
    Partner partner = {prober, (ptrdiff_t)prober->threads.count,
                       .is_running = !prober->repeats && prober->threads.count >= MANY_THREADS};
    partner.is_running = partner.is_running && pthread_create(&partner.thread, NULL, copy_from_far_end, &partner) == 0;
    for (size_t i = 0; i < prober->threads.count; i++) {
        if (partner.is_running && partner.unclaimed-- <= 0)
            partner.is_running = pthread_join(partner.thread, NULL) != 0;
        if (prober->threads.items[i].is_fresh)
            look_quietly(prober, &prober->threads.items[i]);
        if (prober->early && i == FEW_THREADS)
            prober->early(prober->context);
    }
    if (partner.is_running)
        pthread_join(partner.thread, NULL);
}

bool prober_look_quietly(Prober *prober)
{
    if (prober->probes == 0) {
        AUTO_FREE char *path = format_text("/proc/%d/task", target_pid(prober->scene->target));
        prober->folder = system_open(path, O_PATH | O_DIRECTORY, 0);
    }
    VECTOR_EACH (sighting, &prober->threads)
        read_schedule(sighting);
    drop_ended(prober);
    add_new_threads(prober);
    uint64_t now = system_nanoseconds(CLOCK_MONOTONIC);
    if (prober->threads.count > 0)
        refresh_scene(prober, now);
    prober->probes++;
    watch_changed_threads(prober, now);
    look_at_fresh(prober);
    drop_ended(prober);
    return prober->threads.count > 0;
}

/* One round of stops. */
typedef struct {
    Prober *prober;
    const Address *words;
    size_t word_count;
    VECTOR(Sighting *) sightings;
} Round;

static void copy_while_stopped(void *context, size_t index, const TargetThread *thread, CallEnding ending)
{
    const Round *round = context;
    Sighting *sighting = round->sightings.items[index];
    sighting->thread = *thread;
    sighting->was_stopped = true;
    sighting->copy.is_still = false;
    stack_copy_take(&sighting->copy, thread->registers.values[REGISTER_SP]);
    for (size_t i = 0; i < round->word_count; i++) {
        sighting->witnessed[i] = 0;
        target_read(round->prober->scene->target, round->words[i], &sighting->witnessed[i], sizeof(uint32_t));
    }
    Schedule now;
    sighting->was_queued = ending == ENDING_WAIT && thread->call.number == NO_CALL && round->prober->repeats &&
                           task_schedule(&sighting->task, &now) && now.turns > sighting->schedule.turns;
    if (ending != ENDING_CUT_SHORT)
        return;
    sighting->habits.transfers = true;
    text_list_add_once(round->prober->notes,
                       format_text("thread %d was inside a large transfer when it was stopped, which may have made "
                                   "that call return short",
                                   thread->tid));
}

/* A stack that goes on beyond the copy, or on another stack as that of a signal handler does, takes another stop. */
static void conclude_stop(Prober *prober, Sighting *sighting)
{
    char name[THREAD_NAME_BYTES], state;
    if (!sighting->was_stopped) {
        sighting->hindrance = HINDRANCE_REFUSED;
        sighting->wants_stop = false;
        if (!task_identity(&sighting->task, name, &state))
            sighting->state = 'X';
        return;
    }
    stack_copy_walk(&sighting->copy, sighting->thread.registers, &prober->unwound);
    sighting->wants_stop = prober->unwound.end == STACK_CUT && stack_copy_widen(&sighting->copy) &&
                           !(sighting->habits.transfers && !prober->force);
    if (sighting->wants_stop)
        return;
    store_stack(prober, sighting);
    sighting->is_still &= sighting->thread.call.number != NO_CALL;
    if (sighting->state == 'R' && sighting->thread.call.number != NO_CALL)
        sighting->state = 'S';
    else if (sighting->state == 'S' && sighting->thread.call.number == NO_CALL)
        sighting->state = 'R';
}

static bool stop_those_wanted(Round *round)
{
    Prober *prober = round->prober;
    IdList ids = {0};
    round->sightings.count = 0;
    VECTOR_EACH (sighting, &prober->threads) {
        if (!sighting->wants_stop)
            continue;
        sighting->was_stopped = false;
        *VECTOR_ADD(&round->sightings) = sighting;
        *VECTOR_ADD(&ids) = sighting->task.tid;
    }
    Error *refusal = target_glance(prober->scene->target, ids.items, ids.count, copy_while_stopped, round);
    if (refusal)
        text_list_add_once(prober->notes, format_text("some stacks are cut or missing: %s", refusal->message));
    error_destroy(refusal);
    VECTOR_EACH (sighting, &round->sightings)
        conclude_stop(prober, *sighting);
    free(ids.items);
    return ids.count > 0;
}

/* Those that are new, and running. */
static void watch_strangers(Prober *prober)
{
    VECTOR(Watched) watched = {0};
    VECTOR_EACH (sighting, &prober->threads)
        if (sighting->wants_stop && !sighting->is_still && !sighting->habits.is_known && !prober->force)
            *VECTOR_ADD(&watched) = (Watched){&sighting->task, &sighting->habits, {0}};
    transfers_watch(watched.items, watched.count);
    free(watched.items);
    VECTOR_EACH (sighting, &prober->threads) {
        const Habits *habits = &sighting->habits;
        if (sighting->wants_stop && !sighting->is_still && (habits->transfers || !habits->is_known) && !prober->force) {
            sighting->wants_stop = false;
            sighting->hindrance = habits->transfers ? HINDRANCE_TRANSFER : HINDRANCE_STARVED;
        }
    }
}

static void note_hindrance(Prober *prober, const Sighting *sighting)
{
    AUTO_FREE char *call = sighting->hindrance == HINDRANCE_CALL ? call_name(&sighting->thread.call) : NULL;
    if (call)
        text_list_add_once(prober->notes,
                           format_text("a stack in %s is cut, as the thread would have to be stopped and "
                                       "the program could tell; --force stops it all the same",
                                       call));
    if (sighting->hindrance == HINDRANCE_TRANSFER)
        text_list_add_once(prober->notes,
                           copy_text("a thread that makes large transfers has no stack while it runs, as "
                                     "a stop could cut one short; --force stops it all the same"));
    if (sighting->hindrance == HINDRANCE_STARVED)
        text_list_add_once(prober->notes,
                           copy_text("a thread that hardly gets a processor has no stack while it waits for one, as it "
                                     "may be in a large transfer; --force stops it all the same"));
    if (sighting->hindrance == HINDRANCE_UNSTOPPABLE)
        text_list_add_once(prober->notes, copy_text("the stack of an uninterruptible thread is cut, as the rest needs "
                                                    "registers that only a stop would give"));
}

void prober_look_stopped(Prober *prober, const Address *words, size_t count)
{
    watch_strangers(prober);
    Round round = {prober, words, min_u64(count, MAX_WITNESSED), {0}};
    while (stop_those_wanted(&round))
        continue;
    free(round.sightings.items);
    drop_ended(prober);
    VECTOR_EACH (sighting, &prober->threads)
        if (sighting->is_fresh)
            note_hindrance(prober, sighting);
}

bool sighting_holds(Sighting *sighting)
{
    Schedule now;
    return sighting->is_still && task_schedule(&sighting->task, &now) && now.turns &&
           now.turns == sighting->schedule.turns;
}

void prober_forget(Prober *prober)
{
    VECTOR_EACH (sighting, &prober->threads)
        sighting->is_still = false;
}

void prober_deinit(Prober *prober)
{
    VECTOR_EACH (sighting, &prober->threads)
        sighting_deinit(sighting);
    if (prober->probes > 0)
        system_close(&prober->folder);
    free(prober->threads.items);
    free(prober->unwound.frames.items);
}
