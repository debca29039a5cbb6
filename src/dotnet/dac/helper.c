#include "dotnet/dac/helper.h"

#include <dlfcn.h>
#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/memory.h"
#include "base/system.h"
#include "dotnet/dac/data_target.h"
#include "dotnet/dac/protocol.h"
#include "dotnet/dac/sandbox.h"
#include "dotnet/sos.h"

enum { MAX_VISITS = MIB, PROCESS_ATTACH = 1, MAX_TEXT = KIB };

static VECTOR(Visit) visits;

static void reply(int64_t result, uint64_t word, const void *bytes, size_t size)
{
    if (!message_send(HELPER_SOCKET, (MessageHead){MESSAGE_REPLY, (uint32_t)size, {(uint64_t)result, word}}, bytes))
        _exit(EXIT_FAILURE);
}

static void start(Address base, bool is_confined)
{
    void *library = is_confined ? dlopen(SANDBOX_LIBRARY, RTLD_NOW) : NULL, *process = NULL;
    const char *failure = !is_confined ? "this kernel cannot confine it with seccomp"
                          : !library   ? dlerror()
                                       : "it is no DAC, or cannot read this runtime";
    int (*enter)(void *, uint32_t, void *) = library ? dlsym(library, "DllMain") : NULL;
    int32_t (*create)(const InterfaceId *, void *, void **) = library ? dlsym(library, "CLRDataCreateInstance") : NULL;
    int32_t result = enter && create && enter(library, PROCESS_ATTACH, NULL)
                         ? create(&PROCESS_INTERFACE, data_target_create(base), &process)
                         : RESULT_FAILED;
    reply(result, (uint64_t)process, failure, result < 0 ? strlen(failure) : 0);
}

static int visit(uint64_t first, uint64_t second, uint64_t third)
{
    if (visits.count < MAX_VISITS)
        *VECTOR_ADD(&visits) = (Visit){{first, second, third}};
    return 1;
}

/* Every argument is an integer or a pointer, so one type fits all methods. */
__attribute__((no_sanitize("undefined"))) static int32_t invoke(const DacCall *call, const uint64_t *values)
{
    typedef int32_t Method(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);
    Method *method = (*(Method ***)call->object)[call->slot];
    return method(call->object, values[0], values[1], values[2], values[3], values[4], values[5], values[6]);
}

static bool is_output(uint64_t kind)
{
    return kind == ARGUMENT_OUT || kind == ARGUMENT_IN_OUT;
}

/* Outputs get spare room, in case a later DAC has made a struct larger. */
static void make_call(const DacCall *call, Cursor inputs)
{
    uint64_t values[MAX_DAC_ARGUMENTS];
    void *buffers[MAX_DAC_ARGUMENTS] = {0};
    size_t total = 0;
    for (size_t i = 0; i < MAX_DAC_ARGUMENTS; i++) {
        uint64_t kind = call->arguments[i].kind, size = call->arguments[i].value;
        buffers[i] = kind == ARGUMENT_IN || is_output(kind) ? allocate(size + KIB, 1) : NULL;
        values[i] = buffers[i] ? (uint64_t)buffers[i] : kind == ARGUMENT_VISITOR ? (uint64_t)visit : size;
        if (buffers[i] && kind != ARGUMENT_OUT)
            memcpy(buffers[i], cursor_take(&inputs, size).at, size);
        total += is_output(kind) ? size : 0;
    }
    visits.count = 0;
    int32_t result = invoke(call, values);
    AUTO_FREE uint8_t *outputs = allocate(total + visits.count * sizeof(Visit), 1);
    uint8_t *end = outputs;
    for (size_t i = 0; i < MAX_DAC_ARGUMENTS; i++) {
        if (buffers[i] && is_output(call->arguments[i].kind))
            end = mempcpy(end, buffers[i], call->arguments[i].value);
        free(buffers[i]);
    }
    if (visits.count > 0)
        end = mempcpy(end, visits.items, visits.count * sizeof(Visit));
    reply(result, 0, outputs, (size_t)(end - outputs));
}

/* What the DAC links with has to be loaded while files can still be opened. */
static bool confine(char **words)
{
    static const char *const libraries[] = {"libstdc++.so.6",  "libgcc_s.so.1", "libm.so.6",
                                            "libpthread.so.0", "librt.so.1",    "libdl.so.2"};
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        dlopen(libraries[i], RTLD_NOW);
    unsigned user = words[0] ? (unsigned)strtoul(words[0], NULL, 10) : 0,
             group = words[0] && words[1] ? (unsigned)strtoul(words[1], NULL, 10) : 0;
    if (geteuid() == 0 && user != 0 && setgroups(0, NULL) == 0 && (setgid(group) != 0 || setuid(user) != 0))
        return false;
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    struct __user_cap_header_struct own = {.version = _LINUX_CAPABILITY_VERSION_3};
    SYSTEM_CALL(SYS_capset, &own, none);
    prctl(PR_SET_DUMPABLE, 0); /* it holds the target's memory, and may crash */
    signal(SIGINT, SIG_IGN);
    return sandbox_enter();
}

void dac_helper_main(char **words)
{
    bool is_confined = confine(words);
    for (;;) {
        MessageHead head;
        AUTO_FREE void *bytes = NULL;
        if (!message_receive(HELPER_SOCKET, &head, &bytes))
            _exit(EXIT_SUCCESS);
        if (head.kind == MESSAGE_START)
            start(head.words[0], is_confined);
        else if (head.kind == MESSAGE_CALL && head.size >= sizeof(DacCall))
            make_call(bytes, cursor_over((char *)bytes + sizeof(DacCall), head.size - sizeof(DacCall)));
        else if (head.kind == MESSAGE_TEXT)
            reply(RESULT_OK, 0, (const char *)head.words[0], strnlen((const char *)head.words[0], MAX_TEXT));
        else
            data_target_forget(), reply(RESULT_OK, 0, NULL, 0);
    }
}
