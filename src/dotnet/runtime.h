/* The .NET runtime in a target. Its DAC is started when it is first needed. */
#pragma once

#include "base/index.h"
#include "dotnet/dac/dac.h"
#include "symbols/symbolizer.h"
#include "target/modules.h"

typedef struct {
    int inner_tid;
    Registers registers;
} KnownThread;

/* Only the files of dotnet/ change it. */
typedef struct Runtime {
    const Target *target;
    const MappingList *mappings;
    const ModuleList *modules;
    Symbolizer *symbolizer;
    TextList notes; /* whoever reports takes them out */

    RangeList *touched; /* if set, it gets the pages that are read */
    struct {
        Range range;
        const uint8_t *bytes;
    } copy; /* if set, reads that lie within it come from here; whoever sets it clears it */

    /* Once it is ready. */
    char *version; /* as "10.0.1226.42308 @Commit: 95017c71..." */
    int major;
    Dac *dac;
    DacObject process;
    DacObject sos[SOS_INTERFACE_COUNT]; /* by number; 0 where this DAC lacks it */
    SosGlobals globals;

    char *refusal;         /* why it cannot be made ready */
    bool has_told_failure; /* of this DAC */
    bool is_stale;
    bool keeps_types;
    VECTOR(KnownThread) threads;
    struct KeptPage *pages; /* see runtime_keep_pages */
    struct MappedFiles *files;
    struct Loader *loader;
    struct Types *types;
} Runtime;

/* The runtime's module, or NULL. */
const RecordModule *runtime_module(const ModuleList *modules);

/* All four must outlive it; the two lists may change. */
Runtime *runtime_create(const Target *target, const MappingList *mappings, const ModuleList *modules,
                        Symbolizer *symbolizer);
void runtime_destroy(Runtime *runtime);

/* Call it before anything else, and again after runtime_forget. `runtime` may be NULL: the error then says that this is
 * no .NET process, or one of a kind that cannot be read. */
Error *runtime_ready(Runtime *runtime);

/* Whether its DAC has failed since it was last made ready. What is asked meanwhile has no answer, and is not kept. */
bool runtime_has_failed(const Runtime *runtime);

/* That failure, the first time that it is asked for; otherwise NULL. For both, `runtime` may be NULL. */
Error *runtime_take_failure(Runtime *runtime);

/* The target has run, so all that was learnt of it is dropped, and every pointer that was given out. */
void runtime_forget(Runtime *runtime);

/* For a runtime that has only now started: nothing that was found out earlier holds. */
void runtime_start_over(Runtime *runtime);

/* The next runtime_forget spares the types. None of those that are known may be collectible. */
void runtime_keep_types_once(Runtime *runtime);

/* For a target that runs on: the DAC reads it anew, and what was learnt of types and modules stays. */
void runtime_refresh(Runtime *runtime);

/* The DAC needs these to walk a thread's stack. */
void runtime_add_thread(Runtime *runtime, int inner_tid, const Registers *registers);

/* Calls a method of ISOSDacInterface, or of a later one. True if it succeeds. */
#define SOS_CALL(runtime, slot, ...) SOS_LATER_CALL(runtime, 1, slot, __VA_ARGS__)
#define SOS_LATER_CALL(runtime, number, slot, ...) \
    (DAC_CALL((runtime)->dac, (runtime)->sos[number], slot, __VA_ARGS__) >= 0)

/* For the methods that take an address, and give a name. NULL after a failure. The caller frees it. */
char *runtime_name(Runtime *runtime, unsigned slot, Address address);

/* For those that take an address, or nothing if that is 0, and fill a list of addresses. The caller frees the items. */
AddressList runtime_list(Runtime *runtime, unsigned slot, Address address);

/* Visits the items of one of the DAC's enumerators, and releases it. */
Error *runtime_enumerate(Runtime *runtime, DacObject enumerator, size_t item_size,
                         void (*visit)(void *context, const void *item), void *context);

/* After a call has failed: the DAC's own failure if it has one, or else this message. */
MUST_USE PRINTF_LIKE(2) Error *runtime_error(const Runtime *runtime, const char *format, ...);

/* As target_read, but what a core leaves out of mapped files comes from those files. */
size_t runtime_read(Runtime *runtime, Address address, void *out, size_t size);

/* A little-endian number of up to 8 bytes; 0 if it cannot be read. */
uint64_t runtime_number(Runtime *runtime, Address address, size_t size);

/* Between these two, runtime_number keeps the pages that it reads. The target must stand still. */
void runtime_keep_pages(Runtime *runtime);
void runtime_drop_pages(Runtime *runtime);

typedef struct {
    Address address;
    SosThread data; /* `inner_tid` is 0 for one that is dead or not yet started */
} ManagedThread;

/* `store` may be NULL. The caller frees the items. */
typedef VECTOR(ManagedThread) ManagedThreads;
ManagedThreads runtime_threads(Runtime *runtime, SosThreadStore *store);

/* NULL if the runtime does not know that thread. */
const ManagedThread *managed_thread_of(const ManagedThreads *threads, int inner_tid);

/* A NUL ends it early, and a lone surrogate becomes U+FFFD. The caller frees it. */
char *utf16_to_text(const uint16_t *units, size_t count);
