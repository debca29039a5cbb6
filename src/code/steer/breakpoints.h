/* What a process is to stop for, and where its code for that is. A breakpoint outlasts libraries, and even processes.
 */
#pragma once

#include "dotnet/notices.h"
#include "stacks/subject.h"

typedef enum { BREAK_FUNCTION, BREAK_LINE, BREAK_ADDRESS, BREAK_METHOD, BREAK_EXCEPTION, BREAK_SIGNAL } BreakKind;

extern const char *const break_kind_names[];

typedef struct {
    Address address;
    uint64_t module; /* tells one loading of a module from all others; 0 for code that is in none */
    bool is_inlined;
} BreakPlace;

/* Set the first four members, and the rest to zero. It owns the texts. */
typedef struct {
    BreakKind kind;
    char *text;     /* the function, method or type; or all as it was typed */
    char *file;     /* of a line; the module of an address or a method; or NULL */
    uint64_t value; /* the line or signal; the address, from the start of its module if it has one */

    bool is_at_entry; /* of a method, before its prologue */
    unsigned number;
    uint64_t hits;
    VECTOR(BreakPlace) places;
    Index searched; /* modules, native or managed */
    MethodKeys methods;
    unsigned next_line; /* that has code, if its own has none */
    uint64_t incarnation;
    uint64_t generation; /* of the scene whose symbols have been searched */
} Breakpoint;

typedef struct {
    VECTOR(Breakpoint) all;
    unsigned latest_number;
} Breakpoints;

/* Brings its places up to date with the scene. For a method the subject must be still. */
void breakpoint_locate(Breakpoint *breakpoint, Subject *subject);

/* The runtime has told of a module, or of new code. */
void breakpoint_take_notice(Breakpoint *breakpoint, Runtime *runtime, const Notice *notice);

bool breakpoint_is_at(const Breakpoint *breakpoint, Address address);
void breakpoint_deinit(Breakpoint *breakpoint);

/* Takes it over, and numbers it. */
Breakpoint *breakpoints_add(Breakpoints *breakpoints, Breakpoint *breakpoint);

/* False if none has this number. */
bool breakpoints_remove(Breakpoints *breakpoints, uint64_t number);

void breakpoints_clear(Breakpoints *breakpoints);
bool breakpoints_have(const Breakpoints *breakpoints, BreakKind kind);
void breakpoints_deinit(Breakpoints *breakpoints);
