/* What is known of a crash beyond its signal and stack, and the words for it. */
#pragma once

#include "base/maps.h"
#include "base/syscall_x86_64.h"
#include "layout/incident.h"
#include "layout/processor_x86_64.h"

/* The kernel maps nothing below this, by default. */
enum { NULL_REACH = 64 * KIB };

/* Stack probes reach below the stack pointer. The frames that have asked for too much are the innermost few. */
enum { PROBE_REACH = 2 * PAGE_BYTES, GROWING_FRAMES = 2 };

/* In place of si_code, for a core that has only the signal's number. */
enum { CODE_UNKNOWN = -1000 };

#define ABORT_MESSAGE_SYMBOL "__abort_msg"

/* That variable of glibc's points to one. */
typedef struct {
    unsigned size;
    char text[];
} AbortMessage;

typedef enum { MAPPED_UNKNOWN, MAPPED_NOTHING, MAPPED_SOMETHING } Mapped;

/* Strings are NULL where unknown. */
typedef struct {
    int code;              /* si_code */
    int sender;            /* the process that sent the signal, if it was another */
    int system_call;       /* for SIGSYS */
    bool handled;          /* a handler of the program's saw it, and then ended the process */
    const char *message;   /* glibc's last words */
    const char *exception; /* the type of an uncaught exception; C++'s is mangled in a record */
    uint8_t instruction[INSTRUCTION_BYTES];
    bool has_instruction;

    /* At the address of the fault. */
    Mapped mapped;
    Range mapping;
    const char *permissions; /* as "rw-p" */
    const char *path;
} CrashFacts;

/* Each ends with NULL. */
extern const char *const mapped_names[], *const register_names[];

bool signal_has_address(int number, int code);

/* Whether a fault is one of a stack that has run out, given the top of one of the growing frames. The address must lie
 * among frames that can be unwound, so that the stack pointer is not just wild. */
bool fault_is_in_frame(Address address, Address sp, Address top);

/* The facts point to the mapping's path, and to `permissions`, which this fills. */
void crash_set_mapping(CrashFacts *crash, const Mapping *mapping, char permissions[sizeof "rw-p"]);

/* Why it crashed, in one sentence. It is text from the target. */
void crash_write_cause(Writer *writer, const Incident *incident, const CrashFacts *crash);
