#include "layout/crash.h"

#include <signal.h>

const char *const mapped_names[] = {"unknown", "nothing", "something", NULL};
const char *const register_names[] = {REGISTER_NAMES, NULL};

/* The kernel gives no address for a non-canonical one. */
bool signal_has_address(int number, int code)
{
    return (number == SIGSEGV || number == SIGBUS) && code > 0 && code != SI_KERNEL;
}

bool fault_is_in_frame(Address address, Address sp, Address top)
{
    return address + PROBE_REACH >= sp && address < top && top > sp;
}

void crash_set_mapping(CrashFacts *crash, const Mapping *mapping, char permissions[sizeof "rw-p"])
{
    permissions[0] = mapping->readable ? 'r' : '-';
    permissions[1] = mapping->writable ? 'w' : '-';
    permissions[2] = mapping->executable ? 'x' : '-';
    permissions[3] = mapping->shared ? 's' : 'p';
    permissions[4] = '\0';
    crash->mapped = MAPPED_SOMETHING;
    crash->mapping = mapping->range;
    crash->permissions = permissions;
    crash->path = mapping->path;
}

static void write_mapping(Writer *writer, const CrashFacts *crash)
{
    writer_format(writer, " (%s, %s)", crash->path && *crash->path ? crash->path : "anonymous",
                  crash->permissions ? crash->permissions : "");
}

static void write_bad_address(Writer *writer, const Incident *incident, const CrashFacts *crash)
{
    bool call = incident->access == ACCESS_CALL;
    const char *permissions = crash->mapped == MAPPED_SOMETHING && crash->permissions ? crash->permissions : "";
    if (incident->address < NULL_REACH && crash->mapped != MAPPED_SOMETHING) {
        writer_text(writer,
                    call ? "it called, jumped or returned through a null pointer" : "it followed a null pointer");
        if (incident->address)
            writer_format(writer, ", or one near null (%lu byte%s in)", incident->address,
                          incident->address == 1 ? "" : "s");
    } else if (crash->mapped == MAPPED_NOTHING || (crash->mapped == MAPPED_UNKNOWN && crash->code == SEGV_MAPERR)) {
        writer_text(writer,
                    call ? "it called, jumped or returned to an address where nothing is mapped"
                         : "nothing is mapped at that address, so the pointer is wild or its memory was unmapped");
    } else {
        writer_text(writer, permissions[0] == '-' ? "that memory is reserved or a guard, and allows no access"
                            : call                ? "it called, jumped or returned to memory that is not code"
                            : incident->access == ACCESS_WRITE && permissions[0] && permissions[1] == '-'
                                ? "that memory is read-only"
                            : crash->code == SEGV_MAPERR ? "that page is a guard within its mapping"
                                                         : "that memory does not allow the access");
        if (permissions[0])
            write_mapping(writer, crash);
    }
}

static void write_memory_fault(Writer *writer, const Incident *incident, const CrashFacts *crash)
{
    if (incident->kind == KIND_STACK_OVERFLOW) {
        writer_text(writer, "the thread ran out of stack");
    } else if (!incident->has_address) {
        writer_text(writer,
                    crash->has_instruction && instruction_is_return(crash->instruction)
                        ? "the return address is no address at all, so the stack has been overwritten"
                        : "it used a pointer that is no address at all, or a misaligned or privileged instruction");
    } else if (incident->signal == SIGSEGV) {
        write_bad_address(writer, incident, crash);
    } else {
        writer_text(writer, crash->code == BUS_ADRERR
                                ? "that page lies beyond the end of its file, or there was no room or I/O for it"
                            : crash->code == BUS_ADRALN ? "the access is misaligned"
                                                        : "the hardware reported an error in that memory");
        if (crash->mapped == MAPPED_SOMETHING)
            write_mapping(writer, crash);
    }
}

static void write_sent(Writer *writer, const Incident *incident, const CrashFacts *crash)
{
    if (crash->sender)
        writer_format(writer, "process %d sent the signal", crash->sender);
    else if (incident->kind == KIND_UNHANDLED_EXCEPTION)
        writer_text(writer, "nothing caught it, so the .NET runtime ended the process with SIGABRT");
    else if (incident->kind == KIND_STACK_OVERFLOW)
        writer_text(writer, "the thread ran out of stack, so the .NET runtime ended the process with SIGABRT");
    else if (crash->exception)
        writer_format(writer, "nothing caught a C++ exception of type %s", crash->exception);
    else if (crash->message)
        writer_format(writer, "it aborted: %s", crash->message);
    else if (crash->code == CODE_UNKNOWN)
        writer_text(writer, "the core has only the number of the signal, and not what raised it");
    else
        writer_text(writer, crash->code != SI_TKILL       ? "the signal was sent, and is no fault"
                            : incident->signal == SIGABRT ? "it called abort, or raised the signal itself"
                                                          : "it raised the signal itself");
}

void crash_write_cause(Writer *writer, const Incident *incident, const CrashFacts *crash)
{
    if (!crash->sender && (incident->signal == SIGXCPU || incident->signal == SIGXFSZ) && crash->code != SI_TKILL)
        writer_format(writer, "it passed its limit on %s",
                      incident->signal == SIGXCPU ? "processor time" : "file size");
    else if (crash->code <= 0 || incident->signal == SIGABRT || incident->signal == SIGQUIT)
        write_sent(writer, incident, crash);
    else if (incident->signal == SIGSEGV || incident->signal == SIGBUS)
        write_memory_fault(writer, incident, crash);
    else if (incident->signal == SIGFPE)
        writer_text(writer, crash->code == FPE_INTDIV ? "it divided an integer by zero, or the most negative one by -1"
                                                      : "a floating-point exception was set to trap");
    else if (incident->signal == SIGILL)
        writer_text(
            writer,
            crash->has_instruction && instruction_is_trap(crash->instruction)
                ? "it reached a trap that the compiler placed, for a failed check or code that should be unreachable"
                : "this processor does not have that instruction, or it is not code");
    else if (incident->signal == SIGSYS)
        writer_format(writer, "a seccomp filter forbids system call %d", crash->system_call);
    else
        writer_text(writer, "it reached a breakpoint, and no debugger is attached");
}
