/* The trials of the symbols, libraries and programs that inquest can use. */
#include "doctor/trial.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/scan.h"
#include "dotnet/dac/sandbox.h"
#include "dotnet/find_dac.h"
#include "symbols/ecma/catalog.h"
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

/* `attempt` runs in a child, and gives its exit status. */
static bool succeeds_in_child(int (*attempt)(const char *command), const char *command)
{
    int child = fork(), status = 1;
    if (child == 0)
        _exit(attempt(command));
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static int confine(const char *command)
{
    (void)command;
    return sandbox_enter() ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_shell(const char *command)
{
    execl("/bin/sh", "sh", "-c", command, NULL);
    return EXIT_FAILURE;
}

void try_dotnet(void)
{
    if (!succeeds_in_child(confine, NULL))
        lacks("use a kernel or container that allows seccomp filters", "the helper that reads .NET cannot be confined");
    Catalog catalog = {0};
    const CatalogFiles *files = catalog_system(&catalog);
    TextList versions = {0};
    VECTOR_EACH (file, files) {
        const char *version = scan_past(file->path, "/shared/Microsoft.NETCore.App/");
        if (!version || !text_equal(path_basename(version), DAC_FILE_NAME))
            continue;
        if (!dlopen(file->path, RTLD_LAZY))
            lacks("install what it names, such as libstdc++6", "%s", dlerror());
        text_list_add_once(&versions, copy_text_prefix(version, strcspn(version, "/")));
    }
    if (versions.count == 0)
        lacks("none is needed for a live process, which brings its own; for a dump, set DOTNET_ROOT, or give --dac or "
              "--symbol-server",
              "no runtime is installed on PATH or in the usual folders");
    char list[KIB];
    Writer writer = WRITER_OVER(list);
    for (size_t i = 0; i < versions.count; i++)
        writer_format(&writer, "%s%s", i ? ", " : "", versions.items[i]);
    works("loaded the data access library of %s", list);
}

void try_graphviz(void)
{
    if (!succeeds_in_child(run_shell, "echo 'digraph { a -> b }' | dot -Tsvg"))
        lacks("install graphviz", "dot does not run, so the shell's cfg writes only .dot files");
    works("dot drew a graph");
}

void try_gdb(void)
{
    if (!succeeds_in_child(run_shell, "gdb -nx -batch -ex 'python import json'"))
        lacks("install gdb; or use --dump, and 'inquest inspect' on the core",
              "no gdb with Python runs, so --gdb cannot be used");
    works("gdb ran a line of Python");
}
