#include "code/jump_tables.h"

#include <stdlib.h>

#include "base/cursor.h"
#include "base/progress.h"
#include "code/function.h"
#include "code/knowledge_x86_64.h"

enum { MAX_INFERRED_ENTRIES = 4096, MAX_PASSES = 200 };

typedef struct {
    Knowledge knowledge; /* before the step */
    unsigned round;      /* in which it was reached; 0 if it has not been */
    bool is_pending;
} State;

typedef struct {
    const Scene *scene;
    const Body *body;
    const bool *dead_ends;
    State *states;
    unsigned round;
    size_t first_pending;
    Index mentioned; /* addresses that instructions hold: another table may start at one */
    JumpTables tables;
} Search;

const JumpTable *jump_table_of(const JumpTables *tables, size_t step)
{
    VECTOR_EACH (table, tables)
        if (table->step == step && table->targets.count > 0)
            return table;
    return NULL;
}

/* Code that only an exception leads to has the same tables where it joins the rest, so it takes nothing away there. */
static void reach(Search *search, Address address, const Knowledge *knowledge)
{
    size_t step = body_find(search->body, address);
    State *state = step == NOT_INDEXED ? NULL : &search->states[step];
    if (!state || (state->round && (state->round != search->round || !knowledge_join(&state->knowledge, knowledge))))
        return;
    if (!state->round)
        *state = (State){*knowledge, .round = search->round};
    state->is_pending = true;
    search->first_pending = min_u64(search->first_pending, step);
}

static bool follows_last_step(const Body *body, Address address)
{
    VECTOR_EACH (step, &body->steps)
        if (instruction_end(&step->instruction) == address)
            return true;
    return false;
}

static void read_table(Search *search, Known entry, JumpTable *table)
{
    size_t most = entry.count ? entry.count : MAX_INFERRED_ENTRIES, inside = 0;
    AUTO_FREE uint8_t *bytes = allocate(most, entry.size);
    Cursor cursor = cursor_over(bytes, code_read(search->scene, entry.table, bytes, most * entry.size));
    for (size_t i = 0; cursor_left(&cursor) >= entry.size; i++) {
        Address target = entry.number + (entry.is_signed ? (Address)cursor_signed(&cursor, entry.size)
                                                         : cursor_unsigned(&cursor, entry.size));
        bool is_inside = body_find(search->body, target) != NOT_INDEXED;
        bool is_void = !is_inside && follows_last_step(search->body, target);
        const char *symbol;
        if ((i > 0 && index_find(&search->mentioned, entry.table + i * entry.size) != NOT_INDEXED && !entry.count) ||
            !(is_inside || is_void || (entry.count && function_part_at(search->scene, target, &symbol).end)))
            break;
        inside += is_inside;
        *VECTOR_ADD(&table->targets) = is_void ? 0 : target;
    }
    table->address = entry.table;
    table->is_checked = table->targets.count == entry.count;
    table->targets.count = inside ? table->targets.count : 0; /* or else it is an array of other functions */
}

static void follow_table(Search *search, size_t step, const Knowledge *knowledge)
{
    JumpTable *table = NULL;
    VECTOR_EACH (known, &search->tables)
        table = known->step == step ? known : table;
    table = table ? table : VECTOR_ADD(&search->tables);
    table->step = step;
    table->targets.count = 0;
    Known entry = knowledge_target(knowledge, &search->body->steps.items[step].instruction);
    if (entry.kind == KNOWN_ENTRY)
        read_table(search, entry, table);
    VECTOR_EACH (target, &table->targets)
        reach(search, *target, knowledge);
}

static void visit(Search *search, size_t step)
{
    const Instruction *instruction = &search->body->steps.items[step].instruction;
    Knowledge knowledge = search->states[step].knowledge;
    search->states[step].is_pending = false;
    if (instruction_is_computed_jump(instruction))
        follow_table(search, step, &knowledge);
    knowledge_step(&knowledge, instruction);
    if (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH) {
        Knowledge taken = knowledge;
        knowledge_branch(&taken, instruction, true);
        knowledge_branch(&knowledge, instruction, false);
        reach(search, instruction_target(instruction), &taken);
    }
    if (instruction_goes_on(instruction) && !search->dead_ends[step])
        reach(search, instruction_end(instruction), &knowledge);
}

/* Returns false if it has not come to rest. */
static bool spread(Search *search)
{
    size_t count = search->body->steps.count;
    for (size_t pass = 0; search->first_pending < count; pass++) {
        if (pass == MAX_PASSES || progress_is_cancelled())
            return false;
        size_t step = search->first_pending;
        for (search->first_pending = count; step < count; step++)
            if (search->states[step].is_pending)
                visit(search, step);
    }
    return true;
}

JumpTables jump_tables_find(const Scene *scene, const Body *body, const bool *dead_ends)
{
    bool has_jump = false, is_settled = true;
    VECTOR_EACH (step, &body->steps)
        has_jump |= instruction_is_computed_jump(&step->instruction);
    if (!has_jump)
        return (JumpTables){0};
    AUTO_FREE State *states = allocate(body->steps.count, sizeof *states);
    Search search = {scene, body, dead_ends, states, .first_pending = body->steps.count};
    VECTOR_EACH (step, &body->steps)
        index_intern(&search.mentioned, step->instruction.references->address, 0);
    for (size_t i = 0; i < body->steps.count && is_settled; i++) {
        if (states[i].round || (i > 0 && body->steps.items[i].instruction.is_idle))
            continue;
        search.round++;
        reach(&search, body->steps.items[i].instruction.address, &(Knowledge){0});
        is_settled = spread(&search);
    }
    index_deinit(&search.mentioned);
    VECTOR_EACH (table, &search.tables)
        table->targets.count = is_settled ? table->targets.count : 0;
    return search.tables;
}

void jump_tables_deinit(JumpTables *tables)
{
    VECTOR_EACH (table, tables)
        free(table->targets.items);
    free(tables->items);
}
