/* What an allocator's heap has to tell of itself. All else is worked out from this, alike for every heap. Whatever is
 * read from the target may be damaged. */
#pragma once

#include "mark/marker.h"
#include "model/blocks.h"
#include "stacks/subject.h"

typedef struct HeapProvider HeapProvider;

/* `slot` is where the reference is kept, or 0. */
typedef void ReferenceVisitor(void *context, Address slot, Address value);

/* `root` holds only during the call. */
typedef void RootVisitor(void *context, const HeapRoot *root, Address value);

typedef struct {
    uint32_t from;
    uint32_t to;
} BlockEdge;

typedef void EdgeVisitor(void *context, const BlockEdge *edges, size_t count);
typedef void SortVisitor(void *context, const GraphEntry *first, uint64_t count);

/* A provider begins with one of these. Once it is open, its graph, its labels and `explain` do without the target's
 * heap, so that a process may be let go. One that has `each_reference` may go on reading its areas, which are then
 * copied; it must have learnt all else that can change by the end of its first `each_root`. The WordSource keeps only
 * the latest pages: read in order of address. */
struct HeapProvider {
    const char *name; /* such as "glibc malloc" */

    /* The blocks in use, each with the range that the program may use. An entry's label is 0 if the provider has
     * nothing to group it by. */
    const HeapGraph *graph;
    uint64_t free_label; /* if not 0, `each` also gives the gaps between blocks, with this label */

    /* The name of a label's group, for the caller to free, and the stack that it stands for. Either may be NULL. */
    char *(*label_name)(HeapProvider *provider, uint64_t label);
    CallStack (*label_stack)(HeapProvider *provider, uint64_t label);

    /* Both are NULL if any aligned word may be a pointer. Otherwise labels are types, and only what these give counts.
     */
    void (*each_reference)(HeapProvider *provider, const GraphBlock *block, ReferenceVisitor *visit, void *context);
    void (*each_root)(HeapProvider *provider, RootVisitor *visit, void *context);

    /* Where in a block a reference is kept, in the program's own words; for the caller to free. Either may be NULL. */
    char *(*slot_name)(HeapProvider *provider, Address block, Address slot);

    /* Three short cuts, which a provider has all or none of. The first visits the references that a range of blocks
     * hold, some at a time, in order; once the roots have been visited, several threads may call it, each with words of
     * its own. The second visits the first block of each label and size, with how many there are. The third gives a
     * block by its number. */
    void (*each_edge)(const HeapProvider *provider, Range numbers, WordSource words, EdgeVisitor *visit, void *context);
    void (*each_sort)(HeapProvider *provider, SortVisitor *visit, void *context);
    GraphEntry (*numbered)(const HeapProvider *provider, size_t number);

    /* Any address in the heap's memory, also in a free block, a header or a guard. False for others. */
    bool (*explain)(HeapProvider *provider, Address address, BlockReport *report);

    /* Adds what else is wrong to `damage`, by checks that take time. The subject is still. It may be NULL. */
    void (*verify)(HeapProvider *provider);
    const char *checks; /* static: what opening and verifying look at, for the user to read */

    void (*close)(HeapProvider *provider);

    VECTOR(HeapArea) areas;    /* in order of address */
    VECTOR(Range) own_memory;  /* in order: the areas, and whatever else is the allocator's and holds no roots */
    VECTOR(HeapDamage) damage; /* that was met while opening it */
    TextList notes;
    const char *why_unjudged; /* static: why blocks that seem lost may not be; or NULL */
    const char *why_partial;  /* static: why damage may go unseen too; or NULL */
};

/* Each is called while the subject is still. It leaves `*provider` NULL, without an error, if that heap is not there.
 * The source must outlive the provider. */
typedef Error *HeapOpener(Subject *subject, WordSource words, HeapProvider **provider);
HeapOpener guarded_provider_open, glibc_provider_open, managed_provider_open;

/* A quick look at whether some thread runs within malloc or free, so that another moment would be better. */
bool glibc_seems_busy(const Subject *subject);

/* Notes that some blocks were not seen, or not as they are. `why` is static, and the first one stays. */
void heap_provider_falls_short(HeapProvider *provider, const char *why);

/* For a provider's `close`: frees the four lists. */
void heap_provider_deinit(HeapProvider *provider);
