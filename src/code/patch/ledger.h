/* What has been patched, kept in the process itself, so that any later inquest can list and undo it. It lies in areas
 * that are mapped for the purpose and never given back, with the strings that patches point to. docs/formats.md has the
 * format. What is read from there is untrusted. */
#pragma once

#include "stacks/subject.h"

enum { MAX_EDIT_BYTES = 16, LEDGER_PART_BYTES = 256 * KIB };

typedef enum { EDIT_POINTER = 1, EDIT_LENGTH, EDIT_ENTRY } EditRole;

/* One stretch of replaced code, as the ledger has it. */
typedef struct {
    Address address;
    Range guard;   /* no thread may stand here, or return to here, when it is made or undone */
    uint64_t from; /* the pointer or length that the code gave, and the one that it gives now */
    uint64_t to;
    uint32_t role;
    uint32_t size;
    uint8_t before[MAX_EDIT_BYTES];
    uint8_t after[MAX_EDIT_BYTES];
} Edit;

typedef VECTOR(Edit) EditList;

/* It owns all that it points to. */
typedef struct {
    uint32_t number;
    char *function;
    char *change;   /* in words */
    EditList edits; /* in an order in which the code is sound after each */
    Address record; /* 0 until it is in the ledger */
    uint32_t record_size;
} Patch;

void patch_deinit(Patch *patch);

typedef enum { PART_RECORDS, PART_CONSTANTS, PART_OBJECTS, PART_CODE, PART_COUNT } LedgerPart;

typedef struct {
    char magic[16];
    uint32_t version;
    uint32_t unused;
    Address address;
    uint32_t used[PART_COUNT];
} LedgerArea;

typedef struct {
    Subject *subject;
    bool is_forced;     /* the user takes the risks, such as that of a seccomp filter */
    Address mapped;     /* the area that was last mapped through this, or 0 */
    bool may_lack_some; /* a core leaves out memory that could be an area */
    VECTOR(LedgerArea) areas;
    VECTOR(Patch) patches; /* by number */
} PatchLedger;

/* The subject must be still while a ledger is in use. It must be deinitialized even after an error. */
Error *patch_ledger_read(Subject *subject, PatchLedger *ledger);
void patch_ledger_deinit(PatchLedger *ledger);

/* Whether the address is among the objects that patches have made. */
bool patch_ledger_has_object(const Target *target, Address address);

/* The rest needs a moment of moment_hold, and may refresh the scene. */

/* Whether anything can be stored where the code at that address reaches it. */
bool patch_ledger_reaches(const PatchLedger *ledger, Address near);

/* Puts bytes into the process for good, at a multiple of 16, or finds the same ones from before. Unless `near` is 0,
 * code at that address can reach them. */
Error *patch_ledger_store(PatchLedger *ledger, LedgerPart part, Address near, const void *bytes, size_t size,
                          Address *address);

/* Maps what patch_ledger_add will need. That may move a thread, so it comes before the threads are looked at. */
Error *patch_ledger_reserve(PatchLedger *ledger, const Patch *patch);

/* Gives the patch its number and record. It stays the caller's. */
Error *patch_ledger_add(PatchLedger *ledger, Patch *patch);

/* For one of the ledger's own. Its `record` becomes 0. */
Error *patch_ledger_remove(PatchLedger *ledger, Patch *patch);
