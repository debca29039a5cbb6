/* --check loader. The addresses of an unloaded library are kept from reuse for a while, so that a late use faults. */
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "agent/checks/checks.h"
#include "agent/checks/loads.h"
#include "agent/lock.h"
#include "agent/peek_x86_64.h"
#include "agent/record_builder.h"
#include "agent/signals/context_x86_64.h"
#include "agent/signals/signals.h"
#include "agent/stacks/depot.h"
#include "agent/threads.h"
#include "base/hash.h"
#include "base/system.h"
#include "base/text.h"

enum { KEPT_LIBRARIES = 64, MAX_MODULES = UINT16_MAX + 1, LAST_SIGNAL = 64, MAX_SLEEPER_FRAMES = 32 };
enum { UNLOADING_SECONDS = 5, MAX_WALKED_FRAMES = 4096 };

typedef struct {
    Range range; /* empty: an unused entry */
    ModuleId module;
    bool is_reserved;
    bool is_examined;
    Actor loader;
    Actor unloader;
} Unloaded;

typedef struct {
    bool is_known;
    StackId stack; /* 0: the program started with it, or libc loaded it */
    uint32_t thread;
} Arrival;

static Unloaded unloaded[KEPT_LIBRARIES];
static size_t unloaded_count;
static Arrival arrivals[MAX_MODULES];
static __thread const Stack *closing;
static _Atomic unsigned closing_threads;

static Actor loader_of(ModuleId id)
{
    return (Actor){arrivals[id].stack ? depot_get(arrivals[id].stack) : NULL, arrivals[id].thread};
}

static Report report_about(Problem problem, const Unloaded *library)
{
    Report report = report_of_problem(problem);
    report.actors[ROLE_LOADED] = library->loader;
    return report;
}

static const char *path_of(ModuleId id)
{
    return module_get(id)->record.path;
}

/* Copies. */

typedef struct {
    const Stack *stack;
    ModuleId copy;
    ModuleId original;
} Survey;

static bool is_same_library(const Module *a, const Module *b)
{
    const char *name = dynamic_soname(a->map), *other = dynamic_soname(b->map);
    return (a->record.build_id_size && a->identity == b->identity) || (name && other && text_equal(name, other));
}

/* Runs under the loader's lock, so the list holds still. A copy in a namespace of dlmopen is meant. */
static int survey_modules(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)info, (void)size;
    Survey *survey = context;
    for (const LinkMap *map = dynamic_first(); map && !survey->copy; map = map->l_next) {
        ModuleId id = modules_find((Address)map->l_ld);
        if (id == MODULE_NONE || arrivals[id].is_known)
            continue;
        arrivals[id] = (Arrival){true, survey->stack ? survey->stack->id : 0, self.number};
        for (const LinkMap *earlier = dynamic_first(); earlier != map && !survey->copy; earlier = earlier->l_next) {
            survey->original = modules_find((Address)earlier->l_ld);
            if (survey->original != MODULE_NONE && is_same_library(module_get(id), module_get(survey->original)))
                survey->copy = id;
        }
    }
    return 1;
}

static void describe_copies(Record *record, Writer *verdict, const void *facts)
{
    const Survey *survey = facts;
    writer_format(verdict, "%s is a second copy of %s", path_of(survey->copy), path_of(survey->original));
    record->stacks[ROLE_ACCESS].present = survey->stack != NULL;
    Writer text = record_add_evidence(record, loader_of(survey->original));
    writer_text(&text, arrivals[survey->original].stack ? "the first copy was loaded"
                                                        : "the first copy did not come from the program's dlopen");
}

/* Also makes every module known to modules.h, which can then tell of its end. */
static void survey(const Stack *stack)
{
    for (Survey survey; survey = (Survey){.stack = stack}, dl_iterate_phdr(survey_modules, &survey), survey.copy;) {
        Report report = report_of_problem(PROBLEM_DUPLICATE_LIBRARY);
        report.access = stack;
        report.identity = hash_text(hash_text(0, path_of(survey.copy)), path_of(survey.original));
        report.describe = describe_copies;
        report.facts = &survey;
        report_error(&report);
    }
}

/* Failures. */

typedef struct {
    const char *name;
    const char *reason;
} Failure;

static void describe_failure(Record *record, Writer *verdict, const void *facts)
{
    (void)record;
    const Failure *failure = facts;
    writer_format(verdict, "%s could not be loaded: %s", failure->name, load_reason(failure->name, failure->reason));
}

static void report_failure(const Load *load, const char *reason)
{
    if (options_check(&agent.options, CHECK_INTEROP) &&
        checks_caller_is_dotnet(load->stack)) /* it may be only a probe */
        return;
    Report report = report_of_problem(PROBLEM_DLOPEN_FAILED);
    report.access = load->stack;
    report.identity = hash_text(hash_text(0, load->name), reason);
    report.describe = describe_failure;
    report.facts = &(Failure){load->name, reason};
    report_error(&report);
}

/* Unloading. */

/* The loader has unmapped the library, and now frees its entry. */
static void block_ends(Range block, const Stack *stack)
{
    ModuleId id = modules_of_map((const void *)block.start);
    if (id == MODULE_NONE || self.locks_held)
        return;
    Range range = module_get(id)->record.range;
    range.end = align_up(range.end, PAGE_BYTES);
    HOLD_LOCK(LOCK_CHECKS);
    Unloaded *entry = &unloaded[unloaded_count++ % KEPT_LIBRARIES];
    if (entry->is_reserved)
        SYSTEM_CALL(SYS_munmap, entry->range.start, entry->range.end - entry->range.start);
    bool is_reserved = SYSTEM_CALL(SYS_mmap, range.start, range.end - range.start, PROT_NONE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0) > 0;
    *entry = (Unloaded){range, id, is_reserved, !closing, loader_of(id), {closing ? closing : stack, self.number}};
    arrivals[id] = (Arrival){0};
}

typedef struct {
    const Unloaded *library;
    Address address;
    int number; /* of a signal or thread */
    Trace trace;
} Dweller;

static void report_dweller(Problem problem, const Dweller *dweller, void (*describe)(Record *, Writer *, const void *))
{
    Report report = report_about(problem, dweller->library);
    report.access = dweller->library->unloader.stack;
    const Module *module = module_get(dweller->library->module);
    report.identity = hash_word(module->identity, dweller->address - module->record.bias);
    report.describe = describe;
    report.facts = dweller;
    report_error(&report);
}

static void describe_handler(Record *record, Writer *verdict, const void *facts)
{
    const Dweller *dweller = facts;
    writer_format(verdict, "%s was unloaded while ", path_of(dweller->library->module));
    record_mention(record, verdict, dweller->address, dweller->library->module);
    writer_text(verdict, " in it is the handler of ");
    signal_name(verdict, dweller->number);
}

static void find_handlers(const Unloaded *library)
{
    for (int number = 1; number <= LAST_SIGNAL; number++) {
        struct sigaction action = {0};
        if (signals_action(number, NULL, &action) == 0 && range_holds(library->range, (Address)action.sa_handler))
            report_dweller(PROBLEM_UNLOAD_HANDLER, &(Dweller){library, (Address)action.sa_handler, .number = number},
                           describe_handler);
    }
}

static void describe_sleeper(Record *record, Writer *verdict, const void *facts)
{
    const Dweller *dweller = facts;
    const Trace *trace = &dweller->trace;
    writer_format(verdict, "%s was unloaded while thread %d is in a call from it", path_of(dweller->library->module),
                  dweller->number);
    Writer text = record_add_evidence(record, (Actor){0});
    writer_format(&text, "thread %d waits here, and will crash when it returns", dweller->number);
    RecordStack *stack = &record->evidence[0].stack;
    record_fill_stack(record, stack, &(TraceView){NULL, trace->pcs, trace->modules, trace->depth, STACK_CUT, NULL},
                      MAX_EVIDENCE_FRAMES);
    stack->tid = dweller->number;
    stack->thread_name[0] = '\0';
}

/* "NUMBER ARGUMENT... SP PC", or "running". */
static bool read_place(int tid, Address *sp, Address *pc)
{
    char path[48], line[192];
    Writer writer = WRITER_OVER(path);
    writer_format(&writer, "/proc/self/task/%d/syscall", tid);
    *sp = *pc = 0;
    system_read_file(path, line, sizeof line);
    for (const char *at = line; *at; at++) {
        if (text_after(at, " 0x")) {
            *sp = *pc;
            text_number(at + 3, 16, pc);
        }
    }
    return *sp != 0;
}

/* A thread that runs in the library faults at once. One that is blocked is read where it is, without being woken. */
static void look_at_thread(int tid, void *context)
{
    const Unloaded *library = context;
    Address pcs[MAX_SLEEPER_FRAMES], sp, pc, later_sp, later_pc;
    ModuleId modules[MAX_SLEEPER_FRAMES];
    if (!read_place(tid, &sp, &pc))
        return;
    size_t depth = walk_blocked(sp, pc, pcs, modules, MAX_SLEEPER_FRAMES);
    if (depth == 0 || !range_holds(library->range, pc_instruction(pcs[depth - 1])) ||
        !read_place(tid, &later_sp, &later_pc) || later_sp != sp || later_pc != pc)
        return;
    modules[depth - 1] = library->module;
    report_dweller(PROBLEM_UNLOAD_RUNNING,
                   &(Dweller){library, pcs[depth - 1] & ~PC_EXACT, tid, {pcs, .modules = modules, .depth = depth}},
                   describe_sleeper);
}

static bool take_unexamined(Unloaded *library)
{
    HOLD_LOCK(LOCK_CHECKS);
    for (Unloaded *entry = unloaded; entry < unloaded + KEPT_LIBRARIES; entry++) {
        if (entry->is_reserved && !entry->is_examined && entry->unloader.thread == self.number) {
            entry->is_examined = true;
            *library = *entry;
            return true;
        }
    }
    return false;
}

static void watch(const Load *load, const char *failure)
{
    if (load->kind == LOAD_LIBRARY && failure)
        report_failure(load, failure);
    else if (load->kind == LOAD_LIBRARY || load->kind == LOAD_UNLOADING)
        survey(load->kind == LOAD_LIBRARY ? load->stack : NULL);
    if (load->kind == LOAD_UNLOADING && !closing) {
        closing = load->stack;
        closing_threads++;
    }
    if (load->kind != LOAD_UNLOADED || closing != load->stack) /* a destructor may call dlclose too */
        return;
    closing = NULL;
    closing_threads--;
    for (Unloaded library; take_unexamined(&library);) {
        find_handlers(&library);
        threads_each_other(look_at_thread, &library);
    }
}

typedef struct {
    const Unloaded *library;
    const ucontext_t *context;
} Use;

static bool leads_to_base(const ucontext_t *context)
{
    Walker walker = walker_at(context);
    for (size_t i = 0; i < MAX_WALKED_FRAMES && walker_step(&walker); i++)
        continue;
    return walker.end == STACK_WHOLE;
}

/* Any thread but the unloader may have been amid a function, with a stale return address on top of its stack. */
static void describe_use(Record *record, Writer *verdict, const void *facts)
{
    const Use *use = facts;
    const Unloaded *library = use->library;
    RecordStack *stack = &record->stacks[ROLE_ACCESS];
    Address address = record->incident.address;
    bool is_code = record->incident.access == ACCESS_CALL, is_unloader = library->unloader.thread == self.number;
    bool has_callers = stack->count > 0 && !stack->frames[0].exact && (is_unloader || leads_to_base(use->context));
    writer_text(verdict, is_code && has_callers && is_unloader    ? "call to "
                         : is_code                                ? "the thread has come to "
                         : record->incident.access == ACCESS_READ ? "read of "
                                                                  : "write to ");
    record_mention(record, verdict, address, library->module);
    writer_format(verdict, " in %s, which has been unloaded", path_of(library->module));
    if (is_code && !has_callers)
        record_fill_stack(record, stack,
                          &(TraceView){NULL, &(Address){address | PC_EXACT}, &library->module, 1, STACK_CUT, NULL}, 1);
}

static bool is_another_thread_closing(void)
{
    return closing_threads > (closing != NULL);
}

/* The loader unmaps a library a moment before it frees its entry, and a thread that runs in it faults in between. */
static void await_unloading(Address address)
{
    if (!is_another_thread_closing() || peek_is_readable(address))
        return;
    uint64_t deadline = system_nanoseconds(CLOCK_MONOTONIC) + UNLOADING_SECONDS * (uint64_t)NANOSECONDS;
    for (size_t id = 1; id < directory.modules.count; id++) {
        const Module *module = module_get((ModuleId)id);
        while (module->map && range_holds(module->record.range, address) && is_another_thread_closing() &&
               system_nanoseconds(CLOCK_MONOTONIC) < deadline)
            SYSTEM_CALL(SYS_sched_yield);
    }
}

static bool claim_fault(const siginfo_t *info, ucontext_t *context)
{
    await_unloading((Address)info->si_addr);
    for (const Unloaded *entry = unloaded; entry < unloaded + KEPT_LIBRARIES; entry++) {
        if (!entry->is_reserved || !range_holds(entry->range, (Address)info->si_addr))
            continue;
        Report report = report_about(PROBLEM_USE_AFTER_UNLOAD, entry);
        report.incident.address = (Address)info->si_addr;
        report.incident.has_address = true;
        report.incident.access = context_access(context);
        report.actors[ROLE_UNLOADED] = entry->unloader;
        report.context = context;
        report.describe = describe_use;
        report.facts = &(Use){entry, context};
        report_finding(&report);
        return report_die_at_fault(info, context);
    }
    return false;
}

static void start(void)
{
    loads_watch(watch);
    survey(NULL);
}

const Check loader_check = {{[CHECK_START] = start, [CHECK_SETTLE] = loads_settle}, block_ends, claim_fault};
