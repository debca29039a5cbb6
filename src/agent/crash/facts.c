#include "agent/crash/facts.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "agent/peek_x86_64.h"
#include "agent/signals/context_x86_64.h"
#include "base/maps.h"
#include "base/system.h"

enum { MAX_TEXT_BYTES = 1024 };

static AbortMessage *const *abort_message;

void facts_init(void)
{
    abort_message = dynamic_search(module_get(MODULE_LIBC)->map, ABORT_MESSAGE_SYMBOL, NULL);
}

static bool overflows_stack(const ucontext_t *context, Address address)
{
    Walker walker = walker_at(context);
    Address sp = walker.registers.values[REGISTER_SP];
    for (unsigned i = 0; i < GROWING_FRAMES && walker_step(&walker); i++)
        if (fault_is_in_frame(address, sp, walker.registers.values[REGISTER_SP]))
            return true;
    return false;
}

void facts_of_signal(Record *record, const Fault *fault)
{
    Incident *incident = &record->incident;
    CrashFacts *crash = &record->crash;
    crash->code = fault->code;
    crash->handled = fault->handled;
    crash->sender = fault->code <= 0 && fault->detail != record->pid ? fault->detail : 0;
    crash->system_call = fault->code > 0 && fault->number == SIGSYS ? fault->detail : 0;
    uint64_t code;
    if ((crash->has_instruction = peek_word(fault->pc, &code)))
        memcpy(crash->instruction, &code, sizeof crash->instruction);
    if (signal_has_address(fault->number, fault->code)) {
        incident->has_address = true;
        incident->address = fault->address;
        incident->access = context_access(fault->context);
        if (fault->number == SIGSEGV && incident->access != ACCESS_CALL &&
            overflows_stack(fault->context, fault->address))
            incident->kind = KIND_STACK_OVERFLOW;
    }
}

static const char *copy_into(char *buffer, size_t capacity, const char *text)
{
    Writer writer = writer_over(buffer, capacity);
    for (; *text && !writer.overflowed; text++)
        writer_char(&writer, *text);
    while (writer.length > 0 && buffer[writer.length - 1] == '\n')
        writer_truncate(&writer, writer.length - 1);
    return buffer;
}

void facts_of_mapping(Record *record)
{
    static MapsReader maps;
    static char path[PATH_MAX], permissions[5];
    if (!record->incident.has_address)
        return;
    CLEANUP(system_close) int fd = maps.fd = system_open("/proc/thread-self/maps", O_RDONLY, 0);
    maps.at = maps.size = 0;
    Mapping mapping;
    bool found = false;
    while (fd >= 0 && (found = maps_next(&maps, &mapping)) && mapping.range.end <= record->incident.address)
        continue;
    CrashFacts *crash = &record->crash;
    if (!found || !range_holds(mapping.range, record->incident.address)) {
        crash->mapped = fd >= 0 && !maps.failed ? MAPPED_NOTHING : MAPPED_UNKNOWN;
        return;
    }
    crash_set_mapping(crash, &mapping, permissions);
    crash->path = copy_into(path, sizeof path, mapping.path);
}

/* The C++ runtime, if it is ending the process. Then the exception at hand is the uncaught one, and asking for it
 * touches only thread-local storage that the runtime has set up already. */
static const LinkMap *terminating_runtime(const TraceView *trace)
{
    static const char *const callers[] = {"_ZSt9terminatev", "__gxx_personality_v0"};
    for (size_t i = 0; i < trace->depth; i++) {
        const LinkMap *map = trace->modules[i] == MODULE_NONE ? NULL : module_get(trace->modules[i])->map;
        for (size_t k = 0; map && k < COUNT_OF(callers); k++)
            if (dynamic_holds(map, callers[k], pc_instruction(trace->pcs[i])))
                return map;
    }
    return NULL;
}

void facts_of_abort(Record *record, const TraceView *trace)
{
    static char message[MAX_TEXT_BYTES], exception[MAX_TEXT_BYTES];
    if (record->incident.signal != SIGABRT || record->crash.sender)
        return;
    if (abort_message && *abort_message)
        record->crash.message = copy_into(message, sizeof message, (*abort_message)->text);
    const LinkMap *runtime = terminating_runtime(trace);
    const Elf64_Sym *symbol = runtime ? dynamic_find(runtime, "__cxa_current_exception_type") : NULL;
    const char *const *type_info = symbol ? ((const char *const *(*)(void))dynamic_address(runtime, symbol))() : NULL;
    if (type_info) /* its name follows its vtable; a star marks a type of internal linkage */
        record->crash.exception = copy_into(exception, sizeof exception, type_info[1] + (type_info[1][0] == '*'));
}
