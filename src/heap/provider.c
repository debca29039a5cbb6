#include "heap/provider.h"

#include <stdlib.h>

void heap_provider_falls_short(HeapProvider *provider, const char *why)
{
    provider->why_partial = provider->why_partial ? provider->why_partial : why;
    provider->why_unjudged = provider->why_unjudged ? provider->why_unjudged : why;
}

void heap_provider_deinit(HeapProvider *provider)
{
    VECTOR_EACH (area, &provider->areas)
        free(area->name);
    VECTOR_EACH (damage, &provider->damage)
        heap_damage_deinit(damage);
    free(provider->areas.items);
    free(provider->own_memory.items);
    free(provider->damage.items);
    text_list_deinit(&provider->notes);
}
