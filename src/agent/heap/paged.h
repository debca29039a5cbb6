/* Blocks with pages of their own: slots between guards, and runs of spans for large blocks. */
#pragma once

#include "agent/heap/request.h"

/* NULL if guards or memory have run out. */
void *paged_allocate(const Request *request, bool focused);

/* A large block that has to do with canaries and poison. */
void *unguarded_allocate(const Request *request);

/* Revokes or poisons the pages of a claimed block. */
void paged_retire(Block *block);

/* Makes the slot or run of a block that leaves the quarantine available. */
void paged_recycle(Block *block);

/* Unmaps the runs that are kept for reuse. */
void paged_drop_spares(void);

/* The program has changed the protection of a paged block, so from now on runs are mapped afresh. */
void paged_note_protection(void);
