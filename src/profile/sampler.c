#include "profile/sampler.h"

#include <stdlib.h>

#include "base/cgroup.h"
#include "base/system.h"
#include "base/text.h"
#include "profile/judge.h"
#include "profile/keep.h"
#include "profile/managed_locks.h"
#include "profile/rank.h"
#include "profile/stall.h"
#include "target/descriptors.h"
#include "target/proc.h"
#include "waits/wait.h"

enum { NOTE_SITUATION, NOTE_INNER_ID }; /* in a sighting; the first is a place plus one */
enum { TIMEOUT_NANOSECONDS = 100000, SOCKET_TABLE_SECONDS = 2 };

typedef struct {
    Address address;
    Address owner_at;
} WantedLock;

/* While it records, the profile's stacks are places in the store, and only the first so many have their names. */
struct Sampler {
    Target *target;
    Symbolizer *symbolizer;
    const SamplingPlan *plan;
    Scene scene;
    StackStore store;
    Prober prober;
    Recorder recorder;
    Keeper keeper;
    StallWatch stall;
    Descriptors descriptors;
    ManagedWaits managed_waits;
    uint64_t sockets_read;
    VECTOR(Address) owners_at; /* of each situation's lock */
    bool is_nested;            /* in a PID namespace below ours */
    uint64_t origin;           /* of the profile's times */
    uint64_t throttled;
};

static Error *attach(Sampler *sampler)
{
    Profile *profile = sampler->recorder.profile;
    Error *error = scene_init(&sampler->scene, sampler->target, sampler->symbolizer);
    sampler->descriptors = (Descriptors){.target = sampler->target};
    if (!error && scene_program(&sampler->scene)) {
        free(profile->program);
        profile->program = copy_text(scene_program(&sampler->scene));
    }
    return error;
}

Error *sampler_start(Target *target, Symbolizer *symbolizer, const SamplingPlan *plan, Profile *profile,
                     Sampler **started)
{
    Sampler *sampler = *started = NEW(Sampler);
    int pid = target_pid(target);
    *sampler = (Sampler){.target = target,
                         .symbolizer = symbolizer,
                         .plan = plan,
                         .prober = {&sampler->scene, &sampler->store, plan->force, .repeats = true,
                                    .keeps_copies = plan->keep != NULL, .notes = &profile->notes},
                         .recorder.profile = profile,
                         .stall = {.limit = plan->stall, .threads = &plan->threads},
                         .is_nested = proc_inner_id(target_view(target)) != 0};
    *profile = (Profile){.pid = pid, .timed = true, .interval = plan->interval};
    profile->limited = cgroup_throttled(target_view(target), &sampler->throttled);
    Error *error = attach(sampler);
    return error || !plan->keep ? error : keeper_open(&sampler->keeper, plan->keep);
}

/* The main thread's files tell that it is still the same process. */
static bool follow_exec(Sampler *sampler)
{
    Target *target;
    int pid = target_pid(sampler->target);
    AUTO_FREE char *own = format_text("%d", pid);
    struct stat status;
    if (sampler->prober.probes > 0 && fstatat(sampler->prober.folder, own, &status, 0) != 0)
        return false;
    Error *error = target_open_process(pid, &target);
    if (!error) {
        descriptors_deinit(&sampler->descriptors);
        managed_waits_deinit(&sampler->managed_waits);
        sampler->managed_waits = (ManagedWaits){0};
        scene_deinit(&sampler->scene);
        target_close(&sampler->target);
        sampler->target = target;
        prober_forget(&sampler->prober);
        error = attach(sampler);
    }
    bool follows = !error;
    if (error && proc_is_alive(pid))
        text_list_add_once(&sampler->recorder.profile->notes,
                           format_text("the profile ends at an exec: %s", error->message));
    error_destroy(error);
    return follows;
}

static char *describe_descriptor(Sampler *sampler, int fd)
{
    char *object = descriptors_describe(&sampler->descriptors, fd);
    uint64_t now = system_nanoseconds(CLOCK_MONOTONIC);
    if (!object || !text_after(object, "socket:") ||
        now - sampler->sockets_read < (uint64_t)SOCKET_TABLE_SECONDS * NANOSECONDS)
        return object;
    free(object); /* it is newer than the tables */
    descriptors_deinit(&sampler->descriptors);
    sampler->descriptors = (Descriptors){.target = sampler->target};
    sampler->sockets_read = now;
    return descriptors_describe(&sampler->descriptors, fd);
}

/* A wait with a timeout wakes now and then, only to wait again. That is no progress. */
static bool has_only_timed_out(const Sighting *sighting, const Wait *wait)
{
    return wait_is_signal(wait->kind) && wait_has_timeout(wait) && sighting->used.turns == 1 &&
           sighting->used.on_processor < TIMEOUT_NANOSECONDS;
}

static int inner_id(const Sampler *sampler, Sighting *sighting)
{
    if (sampler->is_nested && !sighting->notes[NOTE_INNER_ID])
        sighting->notes[NOTE_INNER_ID] = (uint64_t)proc_inner_id(sighting->task.tid);
    return sampler->is_nested ? (int)sighting->notes[NOTE_INNER_ID] : sighting->task.tid;
}

static void find_situation(Sampler *sampler, Sighting *sighting)
{
    const Unwound *stack = &sampler->store.stacks.items[sighting->stack];
    Wait wait = wait_identify(&sampler->scene, sighting->state, &sighting->thread.call, stack);
    wait.kind = sighting->was_queued ? WAIT_PROCESSOR : wait.kind;
    char *type = sampler->scene.runtime
                     ? refine_managed_wait(&sampler->managed_waits, &sampler->scene, stack, inner_id(sampler, sighting),
                                           sighting->thread.registers.values[REGISTER_SP], &wait)
                     : NULL;
    int fd = call_descriptor(sampler->target, &wait.call);
    CLEANUP(situation_deinit)
    Situation situation = {.stack = sighting->stack,
                           .kind = wait.kind,
                           .is_timed = wait_has_timeout(&wait),
                           .call = wait.call.number >= 0 ? call_name(&wait.call) : NULL,
                           .address = wait.address,
                           .object = type           ? type
                                     : wait.address ? wait_variable(&sampler->scene, &wait)
                                     : fd >= 0      ? describe_descriptor(sampler, fd)
                                                    : NULL};
    uint32_t place = recorder_situation(&sampler->recorder, &situation);
    while (sampler->owners_at.count <= place)
        *VECTOR_ADD(&sampler->owners_at) = 0;
    sampler->owners_at.items[place] = wait.owner_at;
    if (sighting->notes[NOTE_SITUATION] == place + 1UL && has_only_timed_out(sighting, &wait))
        sighting->used.turns = 0;
    sighting->notes[NOTE_SITUATION] = place + 1UL;
}

/* The locks that threads are waiting for, and which know their holder. */
static size_t find_contended(const Sampler *sampler, WantedLock locks[MAX_WITNESSED])
{
    size_t count = 0;
    VECTOR_EACH (sighting, &sampler->prober.threads) {
        size_t place = sighting->notes[NOTE_SITUATION] - 1, known = 0;
        Address owner_at = sighting->is_still ? sampler->owners_at.items[place] : 0;
        while (owner_at && known < count && locks[known].owner_at != owner_at)
            known++;
        if (owner_at && known == count && count < MAX_WITNESSED)
            locks[count++] = (WantedLock){sampler->recorder.profile->situations.items[place].address, owner_at};
    }
    return count;
}

static bool is_holder(const Sampler *sampler, Sighting *sighting, uint32_t word)
{
    return wait_holder(word) && wait_holder(word) == inner_id(sampler, sighting);
}

static void record_holding(Sampler *sampler, const Sighting *sighting, Address lock)
{
    recorder_holding(&sampler->recorder, recorder_thread(&sampler->recorder, sighting->task.tid, sighting->name),
                     sighting->stack, lock);
}

/* A thread counts only if it is proved to have held the lock with the stack that it is shown with. */
static bool catch_blocked_holder(Sampler *sampler, WantedLock lock)
{
    uint32_t word = 0;
    target_read(sampler->target, lock.owner_at, &word, sizeof word);
    VECTOR_EACH (sighting, &sampler->prober.threads) {
        if (is_holder(sampler, sighting, word) && !sighting->wants_stop && sighting_holds(sighting)) {
            record_holding(sampler, sighting, lock.address);
            return true;
        }
    }
    return false;
}

static void catch_stopped_holder(Sampler *sampler, WantedLock lock, size_t index)
{
    VECTOR_EACH (sighting, &sampler->prober.threads) {
        if (sighting->was_stopped && is_holder(sampler, sighting, sighting->witnessed[index])) {
            record_holding(sampler, sighting, lock.address);
            return;
        }
    }
}

static void look_at_all(Sampler *sampler)
{
    VECTOR_EACH (sighting, &sampler->prober.threads)
        if (sighting->is_fresh)
            find_situation(sampler, sighting);
    WantedLock locks[MAX_WITNESSED];
    Address words[MAX_WITNESSED];
    size_t count = 0;
    for (size_t i = 0, contended = find_contended(sampler, locks); i < contended; i++) {
        if (catch_blocked_holder(sampler, locks[i]))
            continue;
        locks[count] = locks[i];
        words[count++] = locks[i].owner_at;
    }
    prober_look_stopped(&sampler->prober, words, count);
    for (size_t i = 0; i < count; i++)
        catch_stopped_holder(sampler, locks[i], i);
}

static void record_samples(Sampler *sampler)
{
    Profile *profile = sampler->recorder.profile;
    Moment *moment = &profile->probes.items[profile->probes.count - 1];
    VECTOR_EACH (sighting, &sampler->prober.threads) {
        if (sighting->was_stopped)
            find_situation(sampler, sighting);
        recorder_sample(&sampler->recorder, recorder_thread(&sampler->recorder, sighting->task.tid, sighting->name),
                        (uint32_t)sighting->notes[NOTE_SITUATION] - 1,
                        sighting->used.turns > 0 || !sighting->is_still || !sighting->schedule.turns);
        moment->on_processor += sighting->used.on_processor;
        moment->in_run_queue += sighting->used.in_run_queue;
        profile->scheduled |= sighting->schedule.turns > 0;
    }
    uint64_t throttled;
    if (profile->limited && cgroup_throttled(sampler->prober.threads.items[0].task.tid, &throttled)) {
        moment->throttled = throttled - min_u64(throttled, sampler->throttled);
        sampler->throttled = throttled;
    }
}

/* The store also has first, cut tries at stacks, which nothing refers to. */
static void name_and_judge(Sampler *sampler)
{
    Profile *profile = sampler->recorder.profile;
    while (profile->stacks.count < sampler->store.stacks.count) {
        CallStack stack = stack_store_name(&sampler->store, profile->stacks.count, sampler->symbolizer,
                                           sampler->scene.view, &profile->notes);
        *VECTOR_ADD(&profile->stacks) = stack;
    }
    profile_judge(profile);
}

typedef struct {
    Sampler *sampler;
    StackStore *old;
} Move;

static size_t move_stack(void *context, size_t place)
{
    const Move *move = context;
    return stack_store_add_from(&move->sampler->store, move->old->modules.items, &move->old->stacks.items[place]);
}

/* The stacks lose their names. */
static void forget_before(Sampler *sampler, uint32_t probe)
{
    Profile *profile = sampler->recorder.profile;
    CLEANUP(profile_deinit) Profile old = *profile;
    CLEANUP(stack_store_deinit) StackStore old_store = sampler->store;
    recorder_deinit(&sampler->recorder);
    sampler->recorder = (Recorder){.profile = profile};
    sampler->store = (StackStore){0};
    sampler->origin += old.probes.items[probe].time;
    recorder_select(&sampler->recorder, &old, &(Selection){probe, move_stack, NULL, &(Move){sampler, &old_store}});
    prober_forget(&sampler->prober);
}

static bool watch_for_stall(Sampler *sampler)
{
    Profile *profile = sampler->recorder.profile;
    if (profile->stall.happened)
        return stall_follow(&sampler->stall, profile);
    if (stall_suspected(&sampler->stall, &sampler->recorder)) {
        name_and_judge(sampler);
        stall_confirm(&sampler->stall, profile);
    }
    uint32_t first = stall_window_start(&sampler->stall, profile);
    if (!profile->stall.happened && first > profile->probes.count / 2)
        forget_before(sampler, first);
    return true;
}

bool sampler_probe(Sampler *sampler, Error **error)
{
    Profile *profile = sampler->recorder.profile;
    *error = NULL;
    if ((target_has_ended(sampler->target) && !follow_exec(sampler)) || !prober_look_quietly(&sampler->prober))
        return false;
    uint64_t now = system_nanoseconds(CLOCK_MONOTONIC);
    if (profile->probes.count == 0) {
        sampler->origin = now;
        profile->start = system_nanoseconds(CLOCK_REALTIME);
    }
    size_t holdings = profile->holdings.count;
    recorder_probe(&sampler->recorder, (Moment){.time = now - sampler->origin});
    look_at_all(sampler);
    if (sampler->prober.threads.count == 0 || target_has_ended(sampler->target)) { /* what was read may be of nothing */
        profile->probes.count--;
        profile->holdings.count = holdings;
        return true;
    }
    record_samples(sampler);
    *error = keeper_store(&sampler->keeper, &sampler->prober, &sampler->recorder);
    return !*error && (!sampler->plan->stall || watch_for_stall(sampler));
}

void sampler_finish(Sampler *sampler)
{
    Profile *profile = sampler->recorder.profile;
    scene_gather_notes(&sampler->scene, &profile->notes);
    name_and_judge(sampler);
    if (profile->stall.happened)
        stall_conclude(&sampler->stall, profile);
    else if (sampler->plan->stall)
        *VECTOR_ADD(&profile->notes) = copy_text("there was no stall; this is the last part of the time");
    if (sampler->plan->stall)
        profile_filter(profile, &(ProfileFilter){.first_probe = stall_window_start(&sampler->stall, profile)});
    keeper_close(&sampler->keeper);
    descriptors_deinit(&sampler->descriptors);
    managed_waits_deinit(&sampler->managed_waits);
    recorder_deinit(&sampler->recorder);
    prober_deinit(&sampler->prober);
    stack_store_deinit(&sampler->store);
    scene_deinit(&sampler->scene);
    target_close(&sampler->target);
    free(sampler->stall.spells.items);
    free(sampler->owners_at.items);
    free(sampler);
}
