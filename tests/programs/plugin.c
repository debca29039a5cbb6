/* A library to load. Copies of it differ in PLUGIN, which names the function that allocates. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#ifndef PLUGIN
#define PLUGIN first_plugin
#endif

__attribute__((noinline)) static char *PLUGIN(const char *text)
{
    free(strdup(text));
    return strcpy(malloc(strlen(text) + 1), text); // allocated
}

char *plugin_copy(const char *text)
{
    return PLUGIN(text);
}

void plugin_free(void *block)
{
    free(block);
}

/* Found only through this library's own RUNPATH. */
void *plugin_open(const char *name)
{
    return dlopen(name, RTLD_NOW);
}

void plugin_keep(void)
{
    static __thread void *volatile kept;
    kept = malloc(10);
}

void *plugin_allocate(size_t size)
{
    return malloc(size);
}
