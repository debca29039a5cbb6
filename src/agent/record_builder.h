/* Fills the one record that the reporting thread may use. */
#pragma once

#include "agent/report.h"
#include "agent/stacks/frames.h"

Record *record_begin(RecordType type, const char *program);

/* Sets all but the thread, and lists the modules. */
void record_fill_stack(Record *record, RecordStack *stack, const TraceView *trace, size_t limit);

/* Adds the access stack, as that of the calling thread. */
void record_add_own_stack(Record *record, const TraceView *trace);

/* Does nothing for an actor who is nobody. */
void record_add_stack(Record *record, StackRole role, Actor actor);

/* Returns the place for its text. An actor who is nobody gives it no stack. Beyond MAX_EVIDENCE it is dropped. */
Writer record_add_evidence(Record *record, Actor actor);

/* Writes an address into one of the record's texts, so that the launcher can name it. With MODULE_NONE, the module is
 * the one that is there now. */
void record_mention(Record *record, Writer *text, Address address, ModuleId module);

void record_name_thread(Writer *text, uint32_t number);
