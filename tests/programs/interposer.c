/* Another preloaded library, of the kind that finds the real function on first use. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

int puts(const char *string)
{
    int (*real)(const char *) = dlsym(RTLD_NEXT, "puts");
    free(strdup(string));
    real("interposed");
    return real(string);
}
