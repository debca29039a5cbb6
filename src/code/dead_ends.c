#include "code/dead_ends.h"

#include <string.h>

#include "base/text.h"
#include "dotnet/method_code.h"

enum { MAX_VISITED = 8 };

typedef struct {
    Namer *namer;
    Address visited[MAX_VISITED];
    size_t count;
} Inquiry;

static bool is_standard_dead_end(const char *symbol)
{
    static const char names[] =
        " abort exit _exit _Exit quick_exit thrd_exit pthread_exit longjmp _longjmp siglongjmp __longjmp_chk err errx "
        "verr verrx __assert __assert_fail __assert_perror_fail __stack_chk_fail __chk_fail __fortify_fail "
        "__libc_start_main __pthread_unwind_next _Unwind_Resume __cxa_throw __cxa_rethrow __cxa_bad_cast "
        "__cxa_bad_typeid __cxa_call_unexpected __cxa_call_terminate __cxa_throw_bad_array_new_length _ZSt9terminatev "
        "_ZSt17rethrow_exceptionNSt15__exception_ptr13exception_ptrE ";
    AUTO_FREE char *word = format_text(" %s ", symbol);
    const char *in_std = text_after(symbol, "_ZSt");
    return strstr(names, word) || (in_std && text_after(in_std + strspn(in_std, "0123456789"), "__throw_"));
}

static Range part_at(const Scene *scene, Address address)
{
    const char *symbol;
    return scene_module_at(scene, address) || !scene->runtime || !scene->runtime->dac
               ? function_part_at(scene, address, &symbol)
               : method_code_at(scene->runtime, address).range;
}

static bool may_return(Inquiry *inquiry, const Instruction *transfer);

/* Compiled code ends in a call only if that does not return. */
static bool part_may_return(Inquiry *inquiry, Range part)
{
    CLEANUP(body_deinit) Body body = {0};
    Error *error = body_add(&body, &inquiry->namer->subject->scene, part);
    bool runs_off = true;
    error_destroy(error);
    VECTOR_EACH (step, &body.steps)
        if (step->is_changed || step->instruction.flow == FLOW_RETURN || step->instruction.flow == FLOW_INVALID)
            return true;
    VECTOR_EACH (step, &body.steps) {
        const Instruction *instruction = &step->instruction;
        bool jumps = instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH;
        if (jumps && !range_holds(part, instruction_target(instruction)) && may_return(inquiry, instruction))
            return true;
        if (!instruction->is_idle)
            runs_off = instruction->flow == FLOW_ON || instruction->flow == FLOW_BRANCH;
    }
    return runs_off;
}

static bool may_return(Inquiry *inquiry, const Instruction *transfer)
{
    const Scene *scene = &inquiry->namer->subject->scene;
    CLEANUP(referent_deinit) Referent callee = referent_of(inquiry->namer, transfer->references);
    if (callee.kind != REFERENT_FUNCTION && callee.kind != REFERENT_LABEL)
        return true;
    if (callee.symbol && is_standard_dead_end(callee.symbol))
        return false;
    Range part = callee.address ? part_at(scene, callee.address) : (Range){0};
    for (size_t i = 0; i < inquiry->count; i++)
        if (inquiry->visited[i] == part.start)
            return false;
    if (part.start == part.end || inquiry->count == MAX_VISITED)
        return true;
    inquiry->visited[inquiry->count++] = part.start;
    return part_may_return(inquiry, part);
}

bool function_may_return(Namer *namer)
{
    Range part = *namer->function->ranges.items;
    return part_may_return(&(Inquiry){namer, {part.start}, 1}, part);
}

bool *dead_ends_find(Namer *namer, const Body *body)
{
    bool *dead_ends = allocate(body->steps.count + 1, sizeof *dead_ends);
    CLEANUP(index_deinit) Index first_calls = {0};
    for (size_t i = 0; i < body->steps.count; i++) {
        const Instruction *call = &body->steps.items[i].instruction;
        if (call->flow != FLOW_CALL || !call->references->kind)
            continue;
        size_t first = index_intern(&first_calls, call->references->address, i);
        dead_ends[i] = first < i ? dead_ends[first] : !may_return(&(Inquiry){.namer = namer}, call);
    }
    for (size_t i = 0; i < body->steps.count; i++) {
        const Instruction *call = &body->steps.items[i].instruction;
        size_t next = call->flow == FLOW_CALL ? body_find(body, instruction_end(call)) : 0;
        dead_ends[i] |= next == NOT_INDEXED ||
                        (next && namer->function->descriptor && body->steps.items[next].instruction.flow == FLOW_TRAP);
    }
    return dead_ends;
}
