/* The trials of the symbols, libraries and programs that inquest can use. */
#include "doctor/trial.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "dotnet/dac/sandbox.h"
#include "dotnet/find_dac.h"
#include "symbols/symbolizer.h"

void try_symbols(void)
{
    const char *cure =
        "install libc6-dbg or its like, or set DEBUGINFOD_URLS; your own programs need -g, or --symbols DIR";
    Dl_info libc;
    void *function = dlsym(RTLD_DEFAULT, "getenv");
    if (!function || !dladdr(function, &libc))
        lacks(cure, "the C library cannot be found");
    FrameList frames = {0};
    symbolize_address(symbolizer_create(&(OptionList){0}), &(RecordModule){.path = libc.dli_fname},
                      (Address)function - (Address)libc.dli_fbase, true, &frames, &(TextList){0});
    if (frames.count == 0 || !frames.items->file)
        lacks(cure, "frames in %s have no lines", path_basename(libc.dli_fname));
    works("found getenv of %s at %s:%u", path_basename(libc.dli_fname), path_basename(frames.items->file),
          frames.items->line);
}

void try_debuginfod(void)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!dlopen(DEBUGINFOD_SONAME, RTLD_LAZY))
        lacks("install libdebuginfod1 or its like", "its library cannot be loaded, so no debug files are fetched");
    works("its library loads; %s", servers && *servers ? "the servers of DEBUGINFOD_URLS will be asked"
                                                       : "no server will be asked until DEBUGINFOD_URLS is set");
}

static void find_dacs(glob_t *found)
{
    char path[PATH_MAX];
    char *host = program_find("dotnet", getenv("PATH"), path, sizeof path) ? realpath(path, NULL) : NULL;
    if (host)
        host[path_basename(host) - host] = '\0';
    const char *const roots[] = {getenv("DOTNET_ROOT"), host, "/usr/share/dotnet", "/usr/lib/dotnet",
                                 "/usr/lib64/dotnet"};
    for (size_t i = 0; i < COUNT_OF(roots) && found->gl_pathc == 0; i++) {
        AUTO_FREE char *pattern =
            roots[i] ? format_text("%s/shared/Microsoft.NETCore.App/*/" DAC_FILE_NAME, roots[i]) : NULL;
        if (pattern)
            glob(pattern, 0, NULL, found);
    }
    free(host);
}

static bool can_confine(void)
{
    int child = fork(), status = 1;
    if (child == 0)
        _exit(!sandbox_enter());
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

void try_dotnet(void)
{
    if (!can_confine())
        lacks("use a kernel or container that allows seccomp filters", "the helper that reads .NET cannot be confined");
    glob_t found = {0};
    find_dacs(&found);
    if (found.gl_pathc == 0)
        lacks("none is needed for a live process, which brings its own; for a dump from elsewhere, give --dac or "
              "--symbol-server",
              "no runtime is installed here");
    char versions[KIB];
    Writer writer = WRITER_OVER(versions);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *path = found.gl_pathv[i];
        if (!dlopen(path, RTLD_LAZY))
            lacks("install what it names, such as libstdc++6", "%s", dlerror());
        path[path_basename(path) - path - 1] = '\0';
        writer_format(&writer, "%s%s", i ? ", " : "", path_basename(path));
    }
    works("loaded the data access library of %s", versions);
}

static bool succeeds(const char *command)
{
    int child = fork(), status = 1;
    if (child == 0) {
        execl("/bin/sh", "sh", "-c", command, NULL);
        _exit(EXIT_FAILURE);
    }
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

void try_graphviz(void)
{
    if (!succeeds("echo 'digraph { a -> b }' | dot -Tsvg"))
        lacks("install graphviz", "dot does not run, so the shell's cfg writes only .dot files");
    works("dot drew a graph");
}

void try_gdb(void)
{
    if (!succeeds("gdb -nx -batch -ex 'python import json'"))
        lacks("install gdb; or use --dump, and 'inquest inspect' on the core",
              "no gdb with Python runs, so --gdb cannot be used");
    works("gdb ran a line of Python");
}
