/* Right and wrong uses of dlopen and dlclose. The arguments are lodger.c's library, and a copy of it. */
#include "case.h"

#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

static void *library;

static void *function(const char *name)
{
    library = library ? library : dlopen(arguments[0], RTLD_NOW); // loaded
    return dlsym(library, name);
}

#define CALL(name, ...) ((pthread_t(*)(long))function(name))(__VA_ARGS__ + 0)

static int a_thread_reads(void)
{
    int found = 0;
    DIR *threads = opendir("/proc/self/task");
    for (struct dirent *entry; (entry = readdir(threads));) {
        char text[300];
        snprintf(text, sizeof text, "/proc/self/task/%s/syscall", entry->d_name);
        FILE *file = *entry->d_name != '.' && atoi(entry->d_name) != getpid() ? fopen(text, "r") : NULL;
        found |= file && fgets(text, sizeof text, file) && strncmp(text, "0 ", 2) == 0;
        file ? fclose(file) : 0;
    }
    closedir(threads);
    return found;
}

/* Returns what wakes it. */
static int start_thread(pthread_t *thread)
{
    int pair[2];
    CHECK(pipe(pair) == 0);
    *thread = CALL("lodger_serve", pair[0]);
    while (!a_thread_reads())
        sched_yield();
    return pair[1];
}

CASE(call)
{
    void (*callback)(void) = function("lodger_callback");
    dlclose(library); // unloaded
    CHECK(dlopen(arguments[1], RTLD_NOW));
    callback(); // access
}

/* An earlier callee may have pushed the pointer just where a return would have left it. */
CASE(call_above_a_copy)
{
    void *callback = function("lodger_callback");
    dlclose(library);                                                     // unloaded
    __asm__ volatile("movq %0, -16(%%rsp)\n call *%0" : : "r"(callback)); // access
}

static void *(*routine)(void *);

static void *run_routine(void *argument)
{
    return OPAQUE(routine(argument));
}

CASE(running)
{
    static volatile int has_begun;
    pthread_t thread;
    routine = function(arguments[2]);
    CHECK(pthread_create(&thread, NULL, run_routine, (void *)&has_begun) == 0);
    while (!has_begun)
        sched_yield();
    dlclose(library); // unloaded
    pthread_join(thread, NULL);
}

CASE(variable)
{
    volatile int *count = function("lodger_count");
    dlclose(library); // unloaded
    exit(*count);     // access
}

CASE(handler)
{
    CALL("lodger_handle");
    dlclose(library); // access
}

CASE(thread)
{
    pthread_t thread;
    int alarm = start_thread(&thread);
    dlclose(library); // access
    if (arguments[2] && write(alarm, "x", 1) == 1)
        pthread_join(thread, NULL);
}

CASE(copies)
{
    function("lodger_count");
    CHECK(dlopen(arguments[1], RTLD_NOW)); // access
}

CASE(failures)
{
    CHECK(!dlopen("libabsent.so.1", RTLD_NOW) && strstr(dlerror(), "libabsent.so.1") && !dlerror()); // access
    CHECK(!dlopen("/dev/null", RTLD_NOW));
    CHECK(!dlopen(arguments[0], RTLD_NOW | RTLD_NOLOAD) && !function("lodger_absent") &&
          strstr(dlerror(), "lodger_absent"));
}

CASE(fine)
{
    for (int round = 0; round < 100; round++) {
        start_thread(&(pthread_t){0});
        CALL("lodger_handle");
        dlclose(dlopen(arguments[0], RTLD_NOW));
        CALL("lodger_tidy");
        CHECK(dlsym(RTLD_NEXT, "close") && dlclose(library) == 0);
        library = NULL;
    }
    CHECK(dlopen(arguments[1], RTLD_NOW) && dlmopen(LM_ID_NEWLM, arguments[0], RTLD_NOW));
}
