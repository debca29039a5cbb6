/* Maps memory of our own into a process, within a moment of moment_hold. */
#pragma once

#include "stacks/subject.h"

/* All that is within reach of LOW_ROOM has an address of 31 bits. */
enum { ROOM_ALIGNMENT = 64 * KIB, LOW_ROOM = 16 * MIB };

/* Whether code at one address can refer to a few megabytes from the other on, by their distance. */
bool room_reaches(Address code, Address room);

/* Free addresses that neither the heap nor the stack would grow into; within reach of `near`, unless that is 0. */
Error *room_find(const Subject *subject, Address near, size_t size, Address *address);

/* The first needs free addresses. The others replace a part of that. */
typedef enum { ROOM_CONSTANT, ROOM_WRITABLE, ROOM_CODE } RoomKind;

/* Refreshes the scene. A seccomp filter may kill for the call, so one is a refusal unless `ignores_filter`. */
Error *room_map(Subject *subject, Address address, size_t size, RoomKind kind, bool ignores_filter);
