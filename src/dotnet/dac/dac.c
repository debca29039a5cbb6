#include "dotnet/dac/dac.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/progress.h"
#include "base/system.h"

/* No call is known to take a tenth of this. A damaged list can make one go round for ever, and fill memory. */
enum { PATIENCE_SECONDS = 20, LOOK_MILLISECONDS = 100, MAX_HELPER_PAGES = 2UL * GIB / PAGE_BYTES };

/* For our sanitized build: the DACs of .NET 8 and 9 free some arrays as single objects. */
#define SANITIZER_SETTING "ASAN_OPTIONS=alloc_dealloc_mismatch=0"

struct Dac {
    DacTarget target;
    int socket;
    int helper;
    const char *failure;
    DacWriter *write;
    void *write_context;
};

static void fail(Dac *dac, const char *why)
{
    dac->failure = dac->failure ? dac->failure : why;
    if (dac->helper > 0) {
        kill(dac->helper, SIGKILL);
        while (waitpid(dac->helper, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    dac->helper = 0;
}

static bool is_bloated(const Dac *dac)
{
    char text[64];
    AUTO_FREE char *path = format_text("/proc/%d/statm", dac->helper);
    const char *second = system_read_file(path, text, sizeof text) > 0 ? strchr(text, ' ') : NULL;
    return second && strtoull(second, NULL, 10) > MAX_HELPER_PAGES;
}

static bool await_message(Dac *dac, uint64_t start, uint64_t *looked)
{
    for (;;) {
        uint64_t now = system_nanoseconds(CLOCK_MONOTONIC);
        bool is_due = now - *looked >= LOOK_MILLISECONDS * 1000000UL;
        *looked = is_due ? now : *looked;
        if (is_due && progress_is_cancelled())
            fail(dac, "cancelled");
        else if (is_due && (now - start > (uint64_t)PATIENCE_SECONDS * NANOSECONDS || is_bloated(dac)))
            fail(dac, "the runtime's data access library does not finish; the runtime's data is probably damaged");
        if (dac->failure || poll(&(struct pollfd){dac->socket, POLLIN, 0}, 1, LOOK_MILLISECONDS) > 0)
            return !dac->failure;
    }
}

static bool answer(const Dac *dac, const MessageHead *question)
{
    union {
        ThreadContext context;
        uint8_t bytes[DAC_READ_BYTES];
    } out;
    const DacTarget *target = &dac->target;
    size_t size = question->kind == MESSAGE_READ ? target->read(target->context, question->words[0], out.bytes,
                                                                min_u64(question->words[1], sizeof out.bytes))
                  : target->thread(target->context, (int)question->words[0], &out.context) ? sizeof out.context
                                                                                           : 0;
    return message_send(dac->socket, (MessageHead){MESSAGE_ANSWER, (uint32_t)size, {0}}, &out);
}

static bool carry_out_write(const Dac *dac, const MessageHead *question, const void *bytes)
{
    bool is_done = dac->write && dac->write(dac->write_context, question->words[0], bytes, question->size);
    return message_send(dac->socket, (MessageHead){MESSAGE_ANSWER, is_done, {0}}, "");
}

void dac_allow_writing(Dac *dac, DacWriter *write, void *context)
{
    dac->write = write;
    dac->write_context = context;
}

/* Replaces the head with that of the reply. Returns its bytes, or NULL. */
static void *converse(Dac *dac, MessageHead *head, const void *request)
{
    uint64_t start = system_nanoseconds(CLOCK_MONOTONIC), looked = start;
    for (bool is_well = !dac->failure && message_send(dac->socket, *head, request);
         is_well && await_message(dac, start, &looked);) {
        void *bytes;
        is_well = message_receive(dac->socket, head, &bytes);
        if (is_well && head->kind == MESSAGE_REPLY)
            return bytes;
        is_well = is_well && (head->kind == MESSAGE_WRITE
                                  ? carry_out_write(dac, head, bytes)
                                  : (head->kind == MESSAGE_READ || head->kind == MESSAGE_CONTEXT) && answer(dac, head));
        free(bytes);
    }
    fail(dac, "the runtime's data access library has crashed; the runtime's data is probably damaged");
    return NULL;
}

static int spawn_helper(Dac *dac, int socket, int library)
{
    CLEANUP(system_close) int high_socket = fcntl(socket, F_DUPFD_CLOEXEC, HELPER_LIBRARY + 1);
    CLEANUP(system_close) int high_library = fcntl(library, F_DUPFD_CLOEXEC, HELPER_LIBRARY + 1);
    AUTO_FREE char *user = format_text("%u", dac->target.user), *group = format_text("%u", dac->target.group);
    const char *search = getenv("LD_LIBRARY_PATH");
    AUTO_FREE char *libraries = search ? format_text("LD_LIBRARY_PATH=%s", search) : NULL;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, high_socket, HELPER_SOCKET);
    posix_spawn_file_actions_adddup2(&actions, high_library, HELPER_LIBRARY);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_addclosefrom_np(&actions, HELPER_LIBRARY + 1);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);
    int code = posix_spawn(&dac->helper, "/proc/self/exe", &actions, &attributes,
                           (char *[]){"inquest", DAC_HELPER_WORD, user, group, NULL},
                           (char *[]){SANITIZER_SETTING, libraries, NULL});
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return code;
}

Error *dac_start(int library, const DacTarget *target, Dac **started, DacObject *process)
{
    Dac *dac = *started = NEW(Dac);
    *dac = (Dac){*target, .socket = -1};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_create(errno, "cannot make a socket");
    dac->socket = ends[0];
    struct timeval patience = {PATIENCE_SECONDS, 0}; /* also within a message */
    setsockopt(dac->socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(dac->socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    int code = spawn_helper(dac, ends[1], library);
    close(ends[1]);
    if (code)
        return error_create(code, "cannot start a helper process");
    MessageHead head = {MESSAGE_START, 0, {target->runtime_base}};
    AUTO_FREE char *why = converse(dac, &head, NULL);
    *process = head.words[1];
    return !why                         ? error_create(0, "%s", dac->failure)
           : (int32_t)head.words[0] < 0 ? error_create(0, "cannot use the runtime's data access library: %.300s (0x%x)",
                                                       why, (uint32_t)head.words[0])
                                        : NULL;
}

void dac_destroy(Dac *dac)
{
    if (!dac)
        return;
    fail(dac, "");
    system_close(&dac->socket);
    free(dac);
}

const char *dac_failure(const Dac *dac)
{
    return dac->failure;
}

static bool is_input(const DacArgument *argument)
{
    return argument->kind == ARGUMENT_IN || argument->kind == ARGUMENT_IN_OUT;
}

static void take_outputs(const DacArgument *arguments, Cursor reply)
{
    VisitList *visits = NULL;
    for (const DacArgument *argument = arguments; argument->kind; argument++) {
        visits = argument->kind == ARGUMENT_VISITOR ? argument->data : visits;
        if ((argument->kind != ARGUMENT_OUT && argument->kind != ARGUMENT_IN_OUT) || argument->value == 0)
            continue;
        Cursor bytes = cursor_take(&reply, argument->value);
        if (bytes.failed)
            memset(argument->data, 0, argument->value);
        else
            memcpy(argument->data, bytes.at, argument->value);
    }
    while (visits && cursor_left(&reply) >= sizeof(Visit))
        memcpy(VECTOR_ADD(visits), cursor_take(&reply, sizeof(Visit)).at, sizeof(Visit));
}

int32_t dac_call(Dac *dac, DacObject object, unsigned slot, const DacArgument *arguments)
{
    size_t size = sizeof(DacCall);
    for (const DacArgument *argument = arguments; argument->kind; argument++)
        size += is_input(argument) ? argument->value : 0;
    AUTO_FREE DacCall *call = allocate(size, 1);
    *call = (DacCall){object, slot, {{0}}};
    char *inputs = (char *)(call + 1);
    for (size_t i = 0; arguments[i].kind; i++) {
        call->arguments[i].kind = arguments[i].kind;
        call->arguments[i].value = arguments[i].value;
        inputs = is_input(&arguments[i]) ? mempcpy(inputs, arguments[i].data, arguments[i].value) : inputs;
    }
    MessageHead head = {MESSAGE_CALL, (uint32_t)size, {0}};
    AUTO_FREE void *reply = dac && object ? converse(dac, &head, call) : NULL;
    take_outputs(arguments, cursor_over(reply ? reply : "", reply ? head.size : 0));
    return reply ? (int32_t)head.words[0] : RESULT_FAILED;
}

DacObject dac_query(Dac *dac, DacObject object, const InterfaceId *id)
{
    DacObject other = 0;
    return DAC_CALL(dac, object, UNKNOWN_QUERY, IN(id), OUT(&other)) >= 0 ? other : 0;
}

void dac_release(Dac *dac, DacObject object)
{
    DAC_CALL(dac, object, UNKNOWN_RELEASE, VALUE(0));
}

char *dac_text(Dac *dac, uint64_t pointer)
{
    return pointer ? converse(dac, &(MessageHead){MESSAGE_TEXT, 0, {pointer}}, NULL) : NULL;
}

void dac_forget(Dac *dac)
{
    free(converse(dac, &(MessageHead){.kind = MESSAGE_FORGET}, NULL));
}
