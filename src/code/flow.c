#include "code/flow.h"

#include <stdlib.h>

#include "code/dead_ends.h"

const char *const flow_exit_names[] = {NULL, "returns", "tail call", "never returns", "trap", "unknown target"};
const char *const flow_edge_names[] = {"next", "jump", "taken", "not taken", "table", "exception"};

typedef struct {
    bool is_target;
    bool is_handler;
    Address landing; /* of an exception from here */
    size_t block;
} Mark;

typedef struct {
    Namer *namer;
    FlowGraph *graph;
    bool *dead_ends;
    Mark *marks; /* by step, and a spare one for all addresses outside */
} Builder;

/* glibc jumps over a lock prefix while it has only one thread. */
static size_t step_at(const Body *body, Address address)
{
    size_t step = body_find(body, address), before = step == NOT_INDEXED ? body_find(body, address - 1) : NOT_INDEXED;
    return before != NOT_INDEXED && body->steps.items[before].instruction.bytes[0] == LOCK_PREFIX ? before : step;
}

static Mark *mark_at(const Builder *builder, Address address)
{
    const Body *body = &builder->graph->body;
    return &builder->marks[min_u64(step_at(body, address), body->steps.count)];
}

static void mark_landing(void *context, Range calls, Address landing)
{
    const Builder *builder = context;
    const Body *body = &builder->graph->body;
    mark_at(builder, landing)->is_handler = true;
    for (size_t i = body_find(body, calls.start);
         i < body->steps.count && range_holds(calls, body->steps.items[i].instruction.address); i++)
        builder->marks[i].landing = body->steps.items[i].instruction.flow == FLOW_CALL ? landing : 0;
}

static void mark_managed_handlers(const Builder *builder)
{
    const Function *function = builder->namer->function;
    const MethodParts *parts = managed_code_parts(builder->namer->subject->scene.managed, function->entry);
    VECTOR_EACH (part, parts)
        mark_at(builder, part->code.start)->is_handler |= part->code.start != function->entry;
}

static void mark_targets(Builder *builder)
{
    const Function *function = builder->namer->function;
    VECTOR_EACH (step, &builder->graph->body.steps)
        if (step->instruction.flow != FLOW_CALL && instruction_target(&step->instruction))
            mark_at(builder, instruction_target(&step->instruction))->is_target = true;
    VECTOR_EACH (table, &builder->graph->tables)
        VECTOR_EACH (target, &table->targets)
            mark_at(builder, *target)->is_target = true;
    VECTOR_EACH (range, &function->ranges) {
        mark_at(builder, range->start)->is_target = true;
        cfi_each_landing(unwinder_table_at(builder->namer->subject->scene.unwinder, range->start), range->start,
                         mark_landing, builder);
    }
    if (function->descriptor)
        mark_managed_handlers(builder);
}

static bool is_padding(const Instruction *instruction)
{
    return instruction->is_idle || instruction->flow == FLOW_INVALID || instruction->bytes[0] == BREAKPOINT_BYTE;
}

static void cut_blocks(const Builder *builder)
{
    FlowGraph *graph = builder->graph;
    bool is_open = false, is_entered = false;
    for (size_t i = 0; i < graph->body.steps.count; i++) {
        const Instruction *instruction = &graph->body.steps.items[i].instruction;
        Mark *mark = &builder->marks[i];
        bool is_led_to = mark->is_target || mark->is_handler;
        if (!is_led_to && !is_entered && is_padding(instruction))
            continue;
        if (is_led_to || !is_open)
            *VECTOR_ADD(&graph->blocks) =
                (FlowBlock){i, .is_cold = !range_holds(builder->namer->function->ranges.items[0], instruction->address),
                            .is_handler = mark->is_handler, .has_way_in = i == 0 || mark->is_handler};
        mark->block = graph->blocks.count - 1;
        graph->blocks.items[mark->block].count++;
        is_entered = instruction_goes_on(instruction) && !builder->dead_ends[i];
        is_open = is_entered && instruction->flow != FLOW_BRANCH;
    }
}

/* NULL if the address is outside. An edge is there once. */
static FlowEdge *link_to(const Builder *builder, FlowBlock *block, Address address, EdgeKind kind)
{
    if (step_at(&builder->graph->body, address) == NOT_INDEXED)
        return NULL;
    size_t to = mark_at(builder, address)->block;
    builder->graph->blocks.items[to].has_way_in = true;
    VECTOR_EACH (edge, &block->edges)
        if (edge->to == to && edge->kind == kind)
            return edge;
    FlowEdge *edge = VECTOR_ADD(&block->edges);
    *edge = (FlowEdge){to, kind, NULL};
    return edge;
}

static void connect_table(const Builder *builder, FlowBlock *block)
{
    const AddressList *targets = &block->table->targets;
    for (size_t first = 0, last; first < targets->count; first = last + 1) {
        for (last = first; last + 1 < targets->count && targets->items[last + 1] == targets->items[first];)
            last++;
        FlowEdge *edge = link_to(builder, block, targets->items[first], EDGE_TABLE);
        if (!edge) {
            block->exit = targets->items[first] ? EXIT_UNKNOWN : block->exit;
            continue;
        }
        AUTO_FREE char *before = edge->indexes,
                       *run = last > first ? format_text("%zu-%zu", first, last) : format_text("%zu", first);
        edge->indexes = before ? format_text("%s, %s", before, run) : copy_text(run);
    }
}

static void connect_jump(const Builder *builder, FlowBlock *block, const Instruction *jump)
{
    Address target = instruction_target(jump);
    if (block->table)
        connect_table(builder, block);
    else if (!target)
        block->exit = jump->references->kind == REFERS_TO_MEMORY ? EXIT_TAIL_CALL : EXIT_UNKNOWN;
    else if (!link_to(builder, block, target, jump->flow == FLOW_JUMP ? EDGE_JUMP : EDGE_TAKEN))
        block->exit = function_holds(builder->namer->function, target) ? EXIT_UNKNOWN : EXIT_TAIL_CALL;
}

static void connect_block(const Builder *builder, FlowBlock *block)
{
    size_t last = block->first + block->count - 1;
    const Instruction *end = &builder->graph->body.steps.items[last].instruction;
    block->table = end->flow == FLOW_JUMP ? jump_table_of(&builder->graph->tables, last) : NULL;
    if (end->flow == FLOW_JUMP || end->flow == FLOW_BRANCH)
        connect_jump(builder, block, end);
    else if (builder->dead_ends[last])
        block->exit = EXIT_DEAD_END;
    else if (!instruction_goes_on(end))
        block->exit = end->flow == FLOW_RETURN ? EXIT_RETURN : end->flow == FLOW_TRAP ? EXIT_TRAP : EXIT_UNKNOWN;
    if (instruction_goes_on(end) && !builder->dead_ends[last] &&
        !link_to(builder, block, instruction_end(end), end->flow == FLOW_BRANCH ? EDGE_NOT_TAKEN : EDGE_NEXT))
        block->exit = EXIT_UNKNOWN;
    for (size_t i = block->first; i <= last; i++)
        if (builder->marks[i].landing)
            link_to(builder, block, builder->marks[i].landing, EDGE_EXCEPTION);
}

Error *flow_graph_build(Namer *namer, FlowGraph *graph)
{
    const Scene *scene = &namer->subject->scene;
    *graph = (FlowGraph){0};
    Error *error = body_read(&graph->body, scene, &namer->function->ranges);
    if (error)
        return error;
    AUTO_FREE bool *dead_ends = dead_ends_find(namer, &graph->body);
    AUTO_FREE Mark *marks = allocate(graph->body.steps.count + 1, sizeof *marks);
    Builder builder = {namer, graph, dead_ends, marks};
    graph->tables = jump_tables_find(scene, &graph->body, dead_ends);
    mark_targets(&builder);
    cut_blocks(&builder);
    VECTOR_EACH (block, &graph->blocks)
        connect_block(&builder, block);
    return NULL;
}

void flow_graph_deinit(FlowGraph *graph)
{
    VECTOR_EACH (block, &graph->blocks) {
        VECTOR_EACH (edge, &block->edges)
            free(edge->indexes);
        free(block->edges.items);
    }
    free(graph->blocks.items);
    jump_tables_deinit(&graph->tables);
    body_deinit(&graph->body);
}

char *flow_block_remarks(const FlowGraph *graph, const FlowBlock *block)
{
    const char *remarks[] = {block == graph->blocks.items ? "entry" : NULL, block->is_handler ? "handler" : NULL,
                             block->has_way_in ? NULL : "no known way in",
                             !block->table              ? NULL
                             : block->table->is_checked ? "jump table"
                                                        : "jump table of inferred length",
                             flow_exit_names[block->exit]};
    char text[128];
    Writer writer = WRITER_OVER(text);
    for (size_t i = 0; i < COUNT_OF(remarks); i++)
        if (remarks[i])
            writer_format(&writer, "%s%s", writer.length ? ", " : "", remarks[i]);
    return copy_text(text);
}
