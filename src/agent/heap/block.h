/* The slots of the agent's own heap, and reports about them. */
#pragma once

#include "agent/heap/zones.h"
#include "agent/report.h"
#include "layout/block.h"

/* A thread may be stopped anywhere by a check for leaks. This makes the compiler keep the pointer itself, and not
 * something that it could be worked out from, on the way to here and from here on. */
#define HOLD_POINTER(address) __asm__ volatile("" : "+r"(address) : : "memory")

/* The slot that holds `address`, or the nearest in its span. False if that span holds no slots. */
bool block_at(Address address, Block *block);

Block block_in_span(Zone *zone, uint32_t span, uint32_t index);

/* The block that a stray access to `address` most likely missed. */
bool block_nearest(Address address, Block *block);

/* A report about a block, with its facts and stacks. `block` may be NULL. */
Report block_report(const Block *block, Kind kind, Address address);

/* The same for a bad access, whose kind follows from where it lands. */
Report block_access_report(const Block *block, Address address, Access access, Noticed noticed);

void report_add_neighbour(Report *report, const Block *neighbour);
