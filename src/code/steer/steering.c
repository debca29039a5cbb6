#include "code/steer/steering.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "base/text.h"
#include "code/body.h"
#include "code/function.h"
#include "code/steer/guard.h"
#include "code/steer/throws.h"
#include "target/offspring.h"
#include "target/proc.h"
#include "target/traps_x86_64.h"

enum { LOOK_NANOSECONDS = NANOSECONDS / 20, LATE_TRAP_LOOKS = 4 };

static const char *const hook_names[] = {
    [HOOK_LOADER] = "_dl_debug_state", [HOOK_THROW] = "__cxa_throw", [HOOK_RUNTIME_READY] = "coreclr_execute_assembly"};

void steering_deinit(Steering *steering)
{
    breakpoints_deinit(&steering->breakpoints);
    breakpoint_deinit(&steering->dispatcher);
    overlay_clear(&steering->overlay);
    free(steering->hooks.items);
    free(steering->thrown);
}

static void note_failure(Steering *steering, Error *error)
{
    if (error)
        text_list_add_once(&steering->subject->notes, format_text("a breakpoint may be missed: %s", error->message));
    error_destroy(error);
}

static bool is_breakpoint(void *steering, Address address)
{
    const Replaced *byte = overlay_at(&((Steering *)steering)->overlay, address);
    return byte && byte->replacement == TRAP_INSTRUCTION && byte->original != TRAP_INSTRUCTION;
}

/* Places come from a module's file, so a patch may have put the middle of an instruction at one. */
static bool is_within_patch(const Scene *scene, Address address)
{
    const RecordModule *module = scene_module_at(scene, address);
    uint8_t now[MAX_INSTRUCTION_BYTES];
    Address start = address + 1 - sizeof now;
    const uint8_t *original =
        module ? symbolizer_contents(scene->symbolizer, module, scene->view, start - module->bias, sizeof now) : NULL;
    if (!original || target_read(scene->target, start, now, sizeof now) != sizeof now ||
        memcmp(now, original, sizeof now) == 0)
        return false;
    const char *symbol;
    CLEANUP(body_deinit) Body body = {0};
    error_destroy(body_add(&body, scene, function_part_at(scene, address, &symbol)));
    return body.steps.count > 0 && body_find(&body, address) == NOT_INDEXED;
}

static void set_trap(Steering *steering, Address address)
{
    const Scene *scene = &steering->subject->scene;
    note_failure(steering, is_within_patch(scene, address)
                               ? error_create(0, "a patch has replaced the instruction at 0x%lx", address)
                               : overlay_write(&steering->overlay, scene, address, &(uint8_t){TRAP_INSTRUCTION}, 1));
}

static void find_hooks(Steering *steering)
{
    const Scene *scene = &steering->subject->scene;
    if (steering->hooks_generation == scene->generation)
        return;
    steering->hooks_generation = scene->generation;
    steering->hooks.count = 0;
    VECTOR_EACH (module, &scene->modules.records) {
        Image *image = symbolizer_image(scene->symbolizer, module, scene->view);
        Address address;
        for (HookKind kind = 0; kind < COUNT_OF(hook_names); kind++)
            if (image_find_function(image, hook_names[kind], &address))
                *VECTOR_ADD(&steering->hooks) = (Hook){module->bias + address, kind};
    }
}

static bool wants_notices(const Steering *steering)
{
    return breakpoints_have(&steering->breakpoints, BREAK_METHOD) ||
           breakpoints_have(&steering->breakpoints, BREAK_EXCEPTION);
}

static bool write_for_runtime(void *context, Address address, const void *bytes, size_t size)
{
    Steering *steering = context;
    const Mapping *mapping = mappings_find(&steering->subject->scene.mappings, address);
    Error *error = mapping && mapping->writable
                       ? overlay_write(&steering->overlay, &steering->subject->scene, address, bytes, size)
                       : NULL;
    note_failure(steering, error);
    return mapping && mapping->writable && !error;
}

static void set_traps_of(Steering *steering, Breakpoint *breakpoint)
{
    breakpoint_locate(breakpoint, steering->subject);
    VECTOR_EACH (place, &breakpoint->places)
        set_trap(steering, place->address);
}

static void add_keys(MethodKeys *keys, const Breakpoint *breakpoint)
{
    VECTOR_EACH (method, &breakpoint->methods)
        *VECTOR_ADD(keys) = *method;
}

/* A runtime that is not ready yet is asked again at HOOK_RUNTIME_READY. */
static void request_notices(Steering *steering)
{
    Subject *subject = steering->subject;
    Runtime *runtime;
    Error *unready = subject_runtime(subject, &runtime);
    if (unready) {
        error_destroy(unready);
        return;
    }
    MethodKeys methods = {0};
    if (breakpoints_have(&steering->breakpoints, BREAK_EXCEPTION) && runtime->major >= FIRST_WITH_DISPATCHER) {
        if (!steering->dispatcher.text)
            steering->dispatcher =
                (Breakpoint){BREAK_METHOD, copy_text(DISPATCHER), copy_text(DISPATCHER_MODULE), .is_at_entry = true};
        set_traps_of(steering, &steering->dispatcher);
        add_keys(&methods, &steering->dispatcher);
    }
    VECTOR_EACH (breakpoint, &steering->breakpoints.all)
        add_keys(&methods, breakpoint);
    if (methods.count == 0 && !breakpoints_have(&steering->breakpoints, BREAK_METHOD))
        return;
    note_failure(steering, notices_request(runtime, &methods, write_for_runtime, steering));
    free(methods.items);
    if (proc_inner_id(subject->scene.view))
        note_failure(steering, error_create(0, ".NET tells of new code only to a tracer in its own PID namespace"));
}

static void set_traps(Steering *steering)
{
    Subject *subject = steering->subject;
    bool has_code = steering->awaits_start;
    VECTOR_EACH (breakpoint, &steering->breakpoints.all) {
        set_traps_of(steering, breakpoint);
        has_code |= breakpoint->kind != BREAK_SIGNAL;
    }
    if (steering->goal.tid)
        set_trap(steering, steering->goal.pc);
    if (!has_code)
        return;
    find_hooks(steering);
    VECTOR_EACH (hook, &steering->hooks)
        if (hook->kind == HOOK_LOADER || wants_notices(steering))
            set_trap(steering, hook->address);
    if (subject->scene.runtime && wants_notices(steering))
        request_notices(steering);
}

static void step_past(Steering *steering)
{
    Subject *subject = steering->subject;
    Tracee *tracee = stop_tracee(subject->stop, steering->passing.tid);
    TargetThread thread;
    if (tracee && tracee_event(tracee) == PTRACE_EVENT_STOP && thread_capture(tracee->tid, false, &thread) &&
        thread.registers.values[REGISTER_PC] == steering->passing.pc)
        trap_step(subject->target, tracee);
    steering->passing.tid = 0;
}

void steering_arm(Steering *steering)
{
    Interests interests = steering->interests;
    interests.is_breakpoint = is_breakpoint;
    interests.context = steering;
    VECTOR_EACH (breakpoint, &steering->breakpoints.all)
        interests.signals |= breakpoint->kind == BREAK_SIGNAL ? 1UL << (breakpoint->value - 1) : 0;
    guard_raise();
    overlay_clear(&steering->overlay);
    steering->subject->follows_exec = true;
    steering->incarnation = steering->subject->incarnation;
    stop_set_interests(steering->subject->stop, interests);
    step_past(steering);
    if (!steering->late_parent)
        set_traps(steering);
}

static void clean_child(void *overlay, const Target *child)
{
    overlay_restore(overlay, child);
}

void steering_lift(Steering *steering)
{
    if (steering->incarnation != steering->subject->incarnation) {
        overlay_clear(&steering->overlay);
        steering->passing.tid = steering->goal.tid = 0;
    }
    overlay_lift(&steering->overlay, steering->subject->target);
}

void steering_put_back(Steering *steering)
{
    overlay_put_back(&steering->overlay, &steering->subject->scene);
}

static void withdraw(Steering *steering)
{
    steering_lift(steering);
    steering->late_parent = offspring_release(steering->subject->stop, clean_child, &steering->overlay);
}

void steering_disarm(Steering *steering)
{
    withdraw(steering);
    guard_lower();
}

static Error *arm_anew(Subject *subject, void *steering)
{
    (void)subject;
    withdraw(steering);
    steering_arm(steering);
    return NULL;
}

Error *steering_arm_running(Steering *steering, Tracer *tracer)
{
    return subject_hold_within(steering->subject, tracer, arm_anew, steering);
}

static Error *withdraw_held(Subject *subject, void *steering)
{
    (void)subject;
    withdraw(steering);
    return NULL;
}

/* If it cannot be stopped, the threads that have met a breakpoint already get some time to say so. */
void steering_disarm_running(Steering *steering, Tracer *tracer)
{
    steering_lift(steering);
    Error *error = tracer->gone ? NULL : subject_hold_within(steering->subject, tracer, withdraw_held, steering);
    for (int looks = 0; error && !tracer->gone && looks < LATE_TRAP_LOOKS; looks++)
        looks = tracer_next(tracer, LOOK_NANOSECONDS).kind == EVENT_BREAKPOINT ? 0 : looks;
    error_destroy(error);
    offspring_release_orphan(tracer, clean_child, &steering->overlay);
    guard_lower();
}

typedef enum { PASS_ON, ARM_ANEW, REPORT } Verdict;

static Verdict count_hit(Steering *steering, Breakpoint *breakpoint)
{
    breakpoint->hits++;
    steering->hit = steering->hit ? steering->hit : breakpoint->number;
    return REPORT;
}

static Verdict judge_exception(Steering *steering, Thrown thrown)
{
    Verdict verdict = PASS_ON;
    VECTOR_EACH (breakpoint, &steering->breakpoints.all)
        if (breakpoint->kind == BREAK_EXCEPTION && thrown_is(&thrown, breakpoint->text))
            verdict = count_hit(steering, breakpoint);
    if (verdict == REPORT)
        steering->thrown = copy_text(thrown.names.count ? thrown.names.items[0] : "an exception of an unknown type");
    thrown_deinit(&thrown);
    return verdict;
}

/* NULL if it cannot be asked. */
static Runtime *runtime_as_of_now(Steering *steering)
{
    Runtime *runtime = steering->subject->scene.runtime;
    runtime_forget(runtime);
    Error *error = runtime_ready(runtime);
    runtime = error ? NULL : runtime;
    note_failure(steering, error);
    return runtime;
}

static Verdict judge_notice(Steering *steering, int tid, Notice notice)
{
    bool is_news = notice.kind == NOTICE_EXCEPTION ? steering->subject->scene.runtime->major < FIRST_WITH_DISPATCHER
                                                   : notice.kind != NOTICE_NONE;
    Runtime *runtime = is_news ? runtime_as_of_now(steering) : NULL;
    if (!runtime)
        return PASS_ON;
    if (notice.kind == NOTICE_EXCEPTION)
        return judge_exception(steering, thrown_by_thread(runtime, proc_inner_id(tid) ? proc_inner_id(tid) : tid));
    VECTOR_EACH (breakpoint, &steering->breakpoints.all)
        breakpoint_take_notice(breakpoint, runtime, &notice);
    breakpoint_take_notice(&steering->dispatcher, runtime, &notice);
    return ARM_ANEW;
}

/* The runtime's own C++ exceptions are of no interest, unless they are notices. */
static Verdict judge_throw(Steering *steering, const TargetThread *thread)
{
    const Scene *scene = &steering->subject->scene;
    const uint64_t *values = thread->registers.values;
    const RecordModule *caller = scene_module_at(scene, code_read_word(scene, values[REGISTER_SP]));
    if (scene->runtime && caller && is_part_of_dotnet(caller->path))
        return judge_notice(steering, thread->tid, notice_in(scene->target, values[REGISTER_FIRST_ARGUMENT]));
    return judge_exception(steering, thrown_by_type_info(scene->target, values[REGISTER_SECOND_ARGUMENT]));
}

static bool loader_is_done(const Scene *scene)
{
    Address address;
    struct r_debug state;
    return !scene_find_symbol(scene, "_r_debug", &address) ||
           target_read(scene->target, address, &state, sizeof state) != sizeof state || state.r_state == RT_CONSISTENT;
}

static Verdict judge_hook(Steering *steering, HookKind kind, const TargetThread *thread)
{
    const Scene *scene = &steering->subject->scene;
    if (kind == HOOK_THROW)
        return judge_throw(steering, thread);
    if (kind == HOOK_RUNTIME_READY && scene->runtime)
        runtime_start_over(scene->runtime);
    if (kind != HOOK_LOADER || !steering->awaits_start || !loader_is_done(scene))
        return ARM_ANEW;
    steering->awaits_start = false;
    return REPORT;
}

static Verdict judge(Steering *steering, const TargetThread *thread)
{
    const Waypoint *goal = &steering->goal;
    Address pc = thread->registers.values[REGISTER_PC];
    Verdict verdict = PASS_ON;
    VECTOR_EACH (hook, &steering->hooks)
        if (hook->address == pc)
            verdict = judge_hook(steering, hook->kind, thread);
    Runtime *runtime = breakpoint_is_at(&steering->dispatcher, pc) ? runtime_as_of_now(steering) : NULL;
    if (runtime)
        verdict = judge_exception(steering,
                                  thrown_by_dispatcher(runtime, thread->registers.values[REGISTER_SECOND_ARGUMENT]));
    if (goal->tid == thread->tid && goal->pc == pc && thread->registers.values[REGISTER_SP] >= goal->least_sp)
        return REPORT;
    VECTOR_EACH (breakpoint, &steering->breakpoints.all)
        if (!steering->awaits_start && breakpoint_is_at(breakpoint, pc))
            verdict = count_hit(steering, breakpoint);
    return verdict;
}

/* That spares the other threads a stop. */
static bool imitate(Steering *steering, int tid, Address pc)
{
    uint8_t code[MAX_IMITATED_BYTES] = {0};
    target_read(steering->subject->target, pc, code, sizeof code);
    for (size_t i = 0; i < sizeof code; i++)
        code[i] = overlay_at(&steering->overlay, pc + i) ? overlay_at(&steering->overlay, pc + i)->original : code[i];
    return trap_imitate(tid, code);
}

static Verdict meet_breakpoint(Steering *steering, int tid)
{
    TargetThread thread;
    if (steering->overlay.is_lifted || !thread_capture(tid, false, &thread))
        return PASS_ON;
    Address pc = thread.registers.values[REGISTER_PC];
    Verdict verdict = judge(steering, &thread);
    if ((verdict == PASS_ON || steering->thrown) && imitate(steering, tid, pc))
        return verdict;
    steering->passing = (Waypoint){tid, pc, 0};
    return verdict == PASS_ON ? ARM_ANEW : verdict;
}

static Verdict meet_signal(Steering *steering, int number)
{
    VECTOR_EACH (breakpoint, &steering->breakpoints.all)
        if (breakpoint->kind == BREAK_SIGNAL && breakpoint->value == (uint64_t)number)
            count_hit(steering, breakpoint);
    return REPORT;
}

/* A program without a loader has all that it needs at once. */
static Verdict meet_program(Steering *steering)
{
    if (!steering->awaits_start || target_auxiliary(steering->subject->target, AT_BASE))
        return ARM_ANEW;
    steering->awaits_start = false;
    return REPORT;
}

static bool has_late_parent_woken(const Steering *steering)
{
    AUTO_FREE char *state = steering->late_parent ? proc_status(steering->late_parent, "State") : NULL;
    return steering->late_parent && (!state || *state != 'D');
}

/* If we have a child of our own, the end of a process whose threads have been let go is told by nothing else. */
static bool is_gone(Tracer *tracer)
{
    int pid = target_pid(tracer->target);
    return tracer->gone |= tracer->ending && !proc_is_alive(proc_live_thread(pid));
}

Event steering_next(Steering *steering, Tracer *tracer, uint64_t timeout)
{
    free(steering->thrown);
    steering->thrown = NULL;
    steering->hit = 0;
    if (guard_is_hit() || is_gone(tracer))
        return (Event){.kind = EVENT_GONE};
    bool is_due = steering->passing.tid || has_late_parent_woken(steering);
    Event event = is_due ? (Event){.kind = EVENT_NONE} : tracer_next(tracer, min_u64(timeout, LOOK_NANOSECONDS));
    Verdict verdict = is_due || event.kind == EVENT_CHILD ? ARM_ANEW
                      : event.kind == EVENT_EXEC          ? meet_program(steering)
                      : event.kind == EVENT_BREAKPOINT    ? meet_breakpoint(steering, event.tid)
                                                          : meet_signal(steering, event.signal.si_signo);
    if (verdict == ARM_ANEW) {
        error_destroy(steering_arm_running(steering, tracer)); /* a thread then meets its breakpoint again */
        offspring_release_orphan(tracer, clean_child, &steering->overlay);
        steering->passing.tid = 0;
    }
    return verdict == REPORT ? event : (Event){.kind = EVENT_NONE};
}
