// Programs that load libraries. The arguments are their paths.
#include <dlfcn.h>
#include <thread>
#include <unistd.h>
#include <vector>

#include "case.h"

static void *open_library(const char *path, int flags = 0)
{
    void *library = dlopen(path, RTLD_NOW | flags);
    CHECK(library);
    return library;
}

static char *copy_in(void *library)
{
    return ((char *(*)(const char *))dlsym(library, "plugin_copy"))("some text");
}

CASE(storm)
{
    std::vector<std::thread> threads;
    for (int i = 0; i < 4; i++) {
        threads.emplace_back([i] {
            for (int round = 0; round < 500; round++) {
                void *library = open_library(arguments[(i + round) % 2]);
                free(copy_in(library));
                dlclose(library);
            }
        });
    }
    for (std::thread &thread : threads)
        thread.join();
}

CASE(deep_binding)
{
    void *library = open_library(arguments[0], RTLD_DEEPBIND);
    char *block = copy_in(library);
    ((void (*)(void *))dlsym(library, "plugin_free"))(strdup("the host's"));
    free(OPAQUE(block));
    if (arguments[1])
        (void)PEEK(block, 0);
}

CASE(objects_across_libraries)
{
    void *library = open_library(arguments[0], arguments[1] ? RTLD_DEEPBIND : 0);
    delete ((long *(*)())dlsym(library, "plugin_new"))();
    ((void (*)(long *))dlsym(library, "plugin_delete"))(new long);
}

CASE(runpath_of_the_caller)
{
    void *(*open_from_there)(const char *) = (void *(*)(const char *))dlsym(open_library(arguments[0]), "plugin_open");
    CHECK(!dlopen("libinner.so", RTLD_NOW));
    CHECK(open_from_there("libinner.so") && open_from_there("$ORIGIN/inner/libinner.so"));
}

// The libraries are alike, so each takes the place of the one before, and the stacks have the same addresses.
CASE(block_of_unloaded_library)
{
    char *blocks[3];
    for (int i = 0; i < OPAQUE(3); i++) {
        void *library = open_library(arguments[i % 2]);
        blocks[i] = copy_in(library);
        dlclose(library);
    }
    CHECK(chdir("/") == 0);
    char *block = blocks[strtol(arguments[2], nullptr, 10)];
    free(OPAQUE(block));
    free(block);
}

CASE(library_replaced_on_disk)
{
    char *block = copy_in(open_library(arguments[0]));
    CHECK(rename(arguments[1], arguments[0]) == 0);
    free(OPAQUE(block));
    free(block);
}
