/* What is known of a crash beyond its signal and stack, and the words for it. */
#pragma once

#include "layout/incident.h"
#include "layout/processor_x86_64.h"

/* The kernel maps nothing below this, by default. */
enum { NULL_REACH = 64 * KIB };

typedef enum { MAPPED_UNKNOWN, MAPPED_NOTHING, MAPPED_SOMETHING } Mapped;

/* Strings are NULL where unknown. */
typedef struct {
    int code;              /* si_code */
    int sender;            /* the process that sent the signal, if it was another */
    int system_call;       /* for SIGSYS */
    bool handled;          /* a handler of the program's saw it, and then ended the process */
    const char *message;   /* glibc's last words */
    const char *exception; /* the type of an uncaught C++ exception; mangled, in a record */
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

/* Why it crashed, in one sentence. It is text from the target. */
void crash_write_cause(Writer *writer, const Incident *incident, const CrashFacts *crash);
