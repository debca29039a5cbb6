/* --check interop, as far as it can be seen from within: what the .NET runtime loads and binds. The launcher judges the
 * bindings, and explains heap errors and crashes. */
#include <string.h>

#include "agent/agent.h"
#include "agent/checks/checks.h"
#include "agent/checks/hook.h"
#include "agent/checks/loads.h"
#include "agent/lock.h"
#include "agent/modules.h"
#include "agent/uplink.h"
#include "base/hash.h"
#include "base/text.h"

#define HOOKED_FOR (1 << CHECK_INTEROP)

/* The runtime throws a pointer to one of these, which holds the HRESULT of the managed exception. */
#define THROWN_TYPE "P18EEMessageException"
enum { THROWN_RESULT_OFFSET = 28, NO_ENTRY_POINT = (int32_t)0x80131523, NO_LIBRARY = (int32_t)0x80131524 };

enum { REMEMBERED_THREADS = 256 };

/* How much a failure says. */
typedef enum { RANK_NOT_AT_PATH, RANK_NOT_IN_SEARCH, RANK_FOUND_BUT_FAILED } Rank;

/* The most telling of a thread's latest run of probes for one name. */
typedef struct {
    uint32_t thread;
    uint64_t stem;
    Rank rank;
    Load load;
    char text[512];
} Failure;

static Failure failures[REMEMBERED_THREADS];

/* The same for all names that the runtime derives from one, with "lib" and ".so". */
static uint64_t stem_of(const char *path)
{
    const char *name = path_basename(path);
    while (text_after(name, "lib"))
        name += strlen("lib");
    size_t length = 0;
    while (name[length] && !text_after(name + length, ".so"))
        length++;
    return hash_bytes(0, name, length);
}

static Rank rank_of(const Load *load, const char *text)
{
    const char *reason = load_reason(load->name, text);
    if (reason == text || !text_equal(reason, "cannot open shared object file: No such file or directory"))
        return RANK_FOUND_BUT_FAILED;
    return path_basename(load->name) == load->name ? RANK_NOT_IN_SEARCH : RANK_NOT_AT_PATH;
}

static void remember(const Load *load, const char *text)
{
    Failure failure = {self.number, stem_of(load->name), rank_of(load, text), *load, ""};
    Writer writer = WRITER_OVER(failure.text);
    writer_text(&writer, text);
    HOLD_LOCK(LOCK_CHECKS);
    Failure *kept = &failures[self.number % REMEMBERED_THREADS];
    if (load->kind == LOAD_LIBRARY && kept->load.kind == LOAD_LIBRARY && kept->thread == self.number &&
        kept->stem == failure.stem && kept->rank >= failure.rank)
        kept->load.stack = load->stack;
    else
        *kept = failure;
}

static bool take_failure(LoadKind kind, Failure *failure)
{
    HOLD_LOCK(LOCK_CHECKS);
    Failure *kept = &failures[self.number % REMEMBERED_THREADS];
    if (kept->thread != self.number || kept->load.kind != kind)
        return false;
    *failure = *kept;
    kept->load.kind = LOAD_NOTHING;
    return true;
}

static void describe_failure(Record *record, Writer *verdict, const void *facts)
{
    const Failure *failure = facts;
    const char *name = failure->load.name;
    if (record->incident.problem == PROBLEM_ENTRY_NOT_FOUND)
        writer_format(verdict, "EntryPointNotFoundException: %s", failure->text);
    else
        writer_format(verdict, "DllNotFoundException: %s %s: %s", name,
                      failure->rank == RANK_FOUND_BUT_FAILED
                          ? "was found, but could not be loaded"
                          : "was not found, nor under the other names that .NET tries",
                      load_reason(name, failure->text));
}

static NOINLINE void report_failure(LoadKind kind)
{
    loads_settle();
    Failure failure;
    if (!take_failure(kind, &failure))
        return;
    Report report = report_of_problem(kind == LOAD_LIBRARY ? PROBLEM_LIBRARY_NOT_FOUND : PROBLEM_ENTRY_NOT_FOUND);
    report.access = failure.load.stack;
    report.identity = hash_text(failure.stem, failure.text);
    report.describe = describe_failure;
    report.facts = &failure;
    report_error(&report);
}

/* Probes may fail before one succeeds, and TryLoad may fail for good. Only the throw tells that it matters. */
HOOK_BY_JUMP(void, __cxa_throw, const char *const *thrown, const char *const *type)
{
    enum { TYPE_NAME_WORD = 1 };
    int32_t result = 0;
    if (type && text_equal(type[TYPE_NAME_WORD], THROWN_TYPE) && *thrown)
        result = *(const int32_t *)(*thrown + THROWN_RESULT_OFFSET);
    if (result == NO_LIBRARY || result == NO_ENTRY_POINT)
        report_failure(result == NO_LIBRARY ? LOAD_LIBRARY : LOAD_SYMBOL);
    return REAL(__cxa_throw);
}

/* This comes before the first call, which a mismatch may not survive. The framework's own libraries are passed over. */
static void offer_binding(const Load *load)
{
    Address function = (Address)load_foresee(load);
    ModuleId module = function ? modules_find(function) : MODULE_NONE;
    if (module != MODULE_NONE && !text_after(path_basename(module_get(module)->record.path), "libSystem."))
        report_binding(load->name, function, load->stack);
}

static void watch(const Load *load, const char *failure)
{
    if (failure && checks_caller_is_dotnet(load->stack))
        remember(load, failure);
    else if (load->kind == LOAD_SEEKING && uplink_is_served() && checks_caller_is_dotnet(load->stack))
        offer_binding(load);
}

static void start(void)
{
    loads_watch(watch);
}

const Check interop_check = {.on = {[CHECK_START] = start}};
