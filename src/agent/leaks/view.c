#include "agent/leaks/view.h"

#include "agent/agent.h"
#include "agent/region.h"

static const void *fetch(void *context, Address address, size_t size, bool keep)
{
    (void)context, (void)size, (void)keep;
    return (const void *)address;
}

static void *take(void *context, size_t size)
{
    (void)context;
    return region_take(REGION_LEAKS, align_up(size + 1, BLOCK_ALIGNMENT));
}

HeapView own_view(void)
{
    return (HeapView){fetch, take, NULL, (Address)&directory};
}
