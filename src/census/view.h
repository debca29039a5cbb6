/* The agent's tables, as seen from inside its process or from outside. They may be changing, or damaged, so nothing
 * that is read from them is trusted. */
#pragma once

#include "layout/directory.h"

typedef struct {
    /* The bytes, readable here, or NULL. With `keep` they last as long as the view. Otherwise they hold until the next
     * call, though a span's slots outlast the reading of a Span. */
    const void *(*fetch)(void *context, Address address, size_t size, bool keep);
    /* Zeros that last as long as the view and are no roots, or NULL. */
    void *(*take)(void *context, size_t size);
    void *context;
    Address directory;
} HeapView;

typedef struct {
    Span span;
    size_t count; /* of its own slots */
    const SpanSlots *slots;
} SpanView;

typedef struct {
    Range range;
    StackId stack;
    Source source;
} LiveBlock;

typedef void LiveVisitor(void *context, const LiveBlock *block);

/* Each of these returns false if something cannot be read. */

/* Also fills `zones`, unless that is NULL. */
bool view_directory(const HeapView *view, Directory *directory, Zone zones[2]);

bool view_span(const HeapView *view, const Zone *zone, size_t index, bool keep, SpanView *span);

/* An empty table yields NULL. */
bool view_table(const HeapView *view, const Table *table, size_t item_size, const void **items);

/* Visits every block in use: of the heap, mapped, and in pools. It takes no lock, so a block that comes or goes
 * meanwhile may be missed. */
bool view_each_block(const HeapView *view, LiveVisitor *visit, void *context);

bool view_each_declared(const HeapView *view, const Table *table, Source source, LiveVisitor *visit, void *context);

/* The stacks and modules. Read them after the blocks, so that they cover all of those. */
typedef struct {
    Directory directory;
    const char *depot;
    const char *modules;
    const char *paths;
    Exports replaced;
} StackTables;

bool view_stacks(const HeapView *view, StackTables *store);

/* Fills only what store_module needs. */
bool view_modules(const HeapView *view, StackTables *store);

/* NULL if there is no such stack. */
const Stack *store_stack(const StackTables *store, StackId id);

/* One without frames if there is no such stack. */
TraceView store_trace(const StackTables *store, StackId id);

/* False for MODULE_NONE, and if there is no such module. */
bool store_module(const StackTables *store, size_t id, RecordModule *module);
