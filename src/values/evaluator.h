/* Answers questions about a subject's variables, as seen from one frame of one thread. It only reads.
 *
 * As with a Cursor, a failure sticks: the functions of this folder note the first one, and from then on return values
 * that are harmless and mean nothing. evaluator_finish gives it out. */
#pragma once

#include "stacks/subject.h"
#include "symbols/elf/dwarf/locals.h"
#include "symbols/elf/dwarf/locations.h"
#include "symbols/elf/dwarf/types.h"

/* The frame, and the callers that may know its arguments. */
enum { MAX_ACTIVATIONS = 4 };

typedef struct Evaluator {
    Subject *subject;
    Machine machine;
    Types types;
    Index directories_by_source; /* a module's DWARF, or a unit */
    VECTOR(Directory *) directories;

    /* The rest lasts for one question. */
    Error *error;
    bool may_release; /* a long read of files may let the process go; the answer is then void, but quick to repeat */
    unsigned unevaluated; /* within sizeof and the like: only types count */
    const SubjectThread *thread;
    Activation activations[MAX_ACTIVATIONS];
    EntryRef call; /* the function or inlined call of the frame, if it is known */
    LocalList locals;
    VECTOR(void *) memory;
} Evaluator;

Evaluator *evaluator_create(Subject *subject);
void evaluator_destroy(Evaluator *evaluator);

/* Starts a question. The subject must be still. `frame` counts as subject_frame_states does. */
void evaluator_begin(Evaluator *evaluator, SubjectThread *thread, size_t frame);

/* Ends it, and all values with it. Types last as long as the evaluator. */
Error *evaluator_finish(Evaluator *evaluator);

PRINTF_LIKE(2) void evaluator_fail(Evaluator *evaluator, const char *format, ...);

/* Takes over memory from malloc until the question ends, and returns it. */
void *evaluator_keep(Evaluator *evaluator, void *memory);

/* Returns false unless all of it can be read. */
bool evaluator_read(const Evaluator *evaluator, Address address, void *out, size_t size);

/* These take a module's place in the scene. */
Image *evaluator_image(const Evaluator *evaluator, int module);
Activation evaluator_outside_frames(const Evaluator *evaluator, int module);
