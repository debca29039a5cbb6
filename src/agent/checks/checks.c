#include "agent/checks/checks.h"

#include "agent/agent.h"
#include "agent/checks/hook.h"
#include "agent/modules.h"
#include "agent/uplink.h"
#include "base/text.h"

extern HIDDEN const Check locks_check, fds_check, loader_check, interop_check;

static const Check *const table[CHECK_COUNT] = {
    [CHECK_LOCKS] = &locks_check,
    [CHECK_FDS] = &fds_check,
    [CHECK_LOADER] = &loader_check,
    [CHECK_INTEROP] = &interop_check,
};

void checks_start(void)
{
    if (agent.options.checks)
        hooks_install(agent.options.checks);
    for (CheckId id = 0; id < CHECK_COUNT; id++)
        uplink_count(COUNTER_CHECKS + id, options_check(&agent.options, id));
    checks_tell(CHECK_START);
}

void checks_tell(CheckEvent event)
{
    for (CheckId id = 0; id < CHECK_COUNT; id++)
        if (options_check(&agent.options, id) && table[id]->on[event])
            table[id]->on[event]();
}

void checks_block_ends(Range block, const Stack *stack)
{
    for (CheckId id = 0; id < CHECK_COUNT; id++)
        if (options_check(&agent.options, id) && table[id]->block_ends)
            table[id]->block_ends(block, stack);
}

bool checks_claim_fault(int number, const siginfo_t *info, ucontext_t *context)
{
    for (CheckId id = 0; number == SIGSEGV && id < CHECK_COUNT; id++)
        if (options_check(&agent.options, id) && table[id]->claim_fault && table[id]->claim_fault(info, context))
            return true;
    return false;
}

bool checks_caller_is_dotnet(const Stack *stack)
{
    size_t first = 0;
    while (first < stack->depth && stack_modules(stack)[first] == MODULE_AGENT)
        first++;
    ModuleId caller = first < stack->depth ? stack_modules(stack)[first] : MODULE_NONE;
    return caller != MODULE_NONE && text_equal(path_basename(module_get(caller)->record.path), RUNTIME_FILE_NAME);
}
