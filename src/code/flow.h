/* A function's basic blocks, and the edges between them. */
#pragma once

#include "code/jump_tables.h"
#include "code/referent.h"

/* How control can leave the function at the end of a block. */
typedef enum { EXIT_NONE, EXIT_RETURN, EXIT_TAIL_CALL, EXIT_DEAD_END, EXIT_TRAP, EXIT_UNKNOWN } ExitKind;

typedef enum { EDGE_NEXT, EDGE_JUMP, EDGE_TAKEN, EDGE_NOT_TAKEN, EDGE_TABLE, EDGE_EXCEPTION } EdgeKind;

/* NULL for EXIT_NONE. */
extern const char *const flow_exit_names[EXIT_UNKNOWN + 1], *const flow_edge_names[EDGE_EXCEPTION + 1];

typedef struct {
    size_t to;
    EdgeKind kind;
    char *indexes; /* of a table that lead there, as "0, 3-5"; otherwise NULL */
} FlowEdge;

typedef struct {
    size_t first; /* of its steps */
    size_t count;
    ExitKind exit;
    bool is_cold;
    bool is_handler; /* an exception leads here */
    bool has_way_in;
    const JumpTable *table; /* that it ends in, or NULL */
    VECTOR(FlowEdge) edges;
} FlowBlock;

/* The first block is the entry. Padding that nothing leads to is in none. */
typedef struct {
    Body body;
    JumpTables tables;
    VECTOR(FlowBlock) blocks;
} FlowGraph;

/* Of the namer's function. It must be deinitialized even after an error. */
Error *flow_graph_build(Namer *namer, FlowGraph *graph);
void flow_graph_deinit(FlowGraph *graph);

/* Such as "handler, never returns"; it may be empty. The caller frees it. */
char *flow_block_remarks(const FlowGraph *graph, const FlowBlock *block);

static inline Address flow_block_address(const FlowGraph *graph, const FlowBlock *block)
{
    return graph->body.steps.items[block->first].instruction.address;
}
