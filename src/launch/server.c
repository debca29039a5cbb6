#include "launch/server.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/system.h"
#include "target/proc.h"
#include "target/target.h"

#define CHANNEL_FILE_NAME "inquest-channel"

/* A slot that has been in its client's hands for this long is taken back, if others are waiting for one. */
enum { ABANDONED_SECONDS = 3, VISITOR_TIMEOUT_MS = 500, THREAD_STACK_BYTES = 4 * MIB };

struct Server {
    int fd;
    int door;
    Channel *channel;
    ChannelAddress address;
    char address_text[128];
    RequestHandler *handler;
    void *context;
    pthread_t threads[2];
    size_t thread_count;
    atomic_bool stopping;
    struct {
        uint32_t word;
        time_t since;
    } seen[CHANNEL_SLOTS];
    char request[MAX_CRASH_RECORD_BYTES];
};

/* Without it, only programs that can open our descriptor through /proc can join. */
static int open_door(const ChannelAddress *address)
{
    struct sockaddr_un name;
    socklen_t length = channel_socket_address(address, &name);
    int door = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (door < 0 || (bind(door, (struct sockaddr *)&name, length) == 0 && listen(door, SOMAXCONN) == 0))
        return door;
    close(door);
    return -1;
}

static void hold_life(Channel *channel)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&channel->life, &attributes);
    pthread_mutexattr_destroy(&attributes);
    pthread_mutex_lock(&channel->life);
}

/* `ulimit -f` applies to shared memory too. */
static bool set_size(int fd, off_t size)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_max < (rlim_t)size) {
        errno = EFBIG;
        return false;
    }
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    bool done = ftruncate(fd, size) == 0;
    setrlimit(RLIMIT_FSIZE, &limit);
    return done;
}

Error *server_create(Server **created)
{
    ChannelAddress address;
    if (getrandom(&address, sizeof address, 0) != sizeof address)
        return error_create(errno, "cannot get random numbers");
    int fd = memfd_create(CHANNEL_FILE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    Channel *channel = MAP_FAILED;
    if (fd >= 0 && set_size(fd, sizeof *channel) && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0)
        channel = mmap(NULL, sizeof *channel, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (channel == MAP_FAILED) {
        Error *error = error_create(errno, "cannot make the %zuM of memory that is shared with the program%s",
                                    sizeof *channel / MIB + 1, errno == EFBIG ? " (raise ulimit -f)" : "");
        system_close(&fd);
        return error;
    }
    address.pid = (uint64_t)getpid();
    address.fd = (uint64_t)fd;
    channel->version = CHANNEL_VERSION;
    channel->name = address.name;
    hold_life(channel);

    Server *server = *created = NEW(Server);
    server->fd = fd;
    server->door = open_door(&address);
    server->channel = channel;
    server->address = address;
    Writer text = WRITER_OVER(server->address_text);
    channel_address_write(&text, &address);
    return NULL;
}

const char *server_address(const Server *server)
{
    return server->address_text;
}

void server_set_slow(Server *server)
{
    server->channel->slow = true;
}

void server_ask_to_attach(Server *server)
{
    server->channel->tracer = getpid();
    server->channel->tracer_namespace = channel_pid_namespace();
}

static bool has_joined(const Server *server, int pid)
{
    struct stat status;
    CLEANUP(target_close) Target *target = NULL;
    CLEANUP(mappings_deinit) MappingList mappings = {0};
    Error *error = target_open_process(pid, &target);
    error_destroy(error ? error : target_mappings(target, &mappings));
    VECTOR_EACH (mapping, &mappings)
        if (strstr(mapping->path, CHANNEL_FILE_NAME) && fstat(server->fd, &status) == 0 &&
            mapping->inode == status.st_ino)
            return true;
    return false;
}

int server_find_client(const Server *server, int own_pid)
{
    IdList ids = proc_processes();
    int found = 0, count = 0;
    VECTOR_EACH (pid, &ids) {
        int inner = proc_inner_id(*pid);
        if ((inner ? inner : *pid) == own_pid && *pid != getpid() && has_joined(server, *pid)) {
            found = *pid;
            count++;
        }
    }
    free(ids.items);
    return count == 1 ? found : 0;
}

static void answer(Server *server, size_t index, uint32_t word)
{
    ChannelSlot *slot = &server->channel->slots[index];
    size_t size = min_u64(*(volatile uint32_t *)&slot->size, slot_capacity(index));
    memcpy(server->request, slot_record(server->channel, index), size);
    slot->reply = server->handler(server->request, size, server->context);
    slot->word = word + 1;
    futex_wake(&slot->word, INT_MAX);
}

static void serve_slots(Server *server)
{
    bool crowded = atomic_exchange(&server->channel->crowded, false);
    for (size_t i = 0; i < CHANNEL_SLOTS; i++) {
        uint32_t word = server->channel->slots[i].word;

        if (slot_phase(word) == PHASE_POSTED)
            answer(server, i, word);
    }
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    for (size_t i = 0; i < CHANNEL_SLOTS; i++) {
        uint32_t word = server->channel->slots[i].word;
        if (word != server->seen[i].word) {
            server->seen[i].word = word;
            server->seen[i].since = now.tv_sec;
        } else if (crowded && (slot_phase(word) == PHASE_CLAIMED || slot_phase(word) == PHASE_ANSWERED) &&
                   now.tv_sec - server->seen[i].since > ABANDONED_SECONDS) {
            atomic_compare_exchange_strong(&server->channel->slots[i].word, &word,
                                           (uint32_t)align_up(word, PHASE_COUNT));
        }
    }
}

static void *serve(void *argument)
{
    Server *server = argument;
    for (;;) {
        uint32_t bell = server->channel->bell;
        bool last_round = server->stopping;
        serve_slots(server);
        if (last_round)
            return NULL;
        futex_wait(&server->channel->bell, bell, -1);
    }
}

static void admit(const Server *server, int visitor)
{
    struct timeval timeout = {.tv_usec = VISITOR_TIMEOUT_MS * 1000L};
    setsockopt(visitor, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    uint64_t secret[2];
    if (recv(visitor, secret, sizeof secret, 0) != sizeof secret ||
        ((secret[0] ^ server->address.secret[0]) | (secret[1] ^ server->address.secret[1])) != 0)
        return;
    DescriptorMessage message;
    descriptor_message_init(&message, server->fd);
    sendmsg(visitor, &message.header, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void *keep_door(void *argument)
{
    const Server *server = argument;
    for (int visitor;
         (visitor = accept4(server->door, NULL, NULL, SOCK_CLOEXEC)) >= 0 || errno == EINTR || errno == ECONNABORTED;) {
        admit(server, visitor);
        system_close(&visitor);
    }
    return NULL;
}

Error *server_start(Server *server, RequestHandler *handler, void *context)
{
    server->handler = handler;
    server->context = context;
    void *(*const routines[])(void *) = {serve, keep_door};
    for (; server->thread_count < COUNT_OF(routines); server->thread_count++) {
        pthread_attr_t attributes; /* `ulimit -s` is meant for the program */
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
        int code =
            pthread_create(&server->threads[server->thread_count], &attributes, routines[server->thread_count], server);
        pthread_attr_destroy(&attributes);
        if (code != 0)
            return error_create(code, "cannot start a thread");
    }
    return NULL;
}

void server_destroy(Server *server, ServerTotals *totals)
{
    Channel *channel = server->channel;
    server->stopping = true;
    channel->bell++;
    futex_wake(&channel->bell, 1);
    shutdown(server->door, SHUT_RDWR);
    for (size_t i = 0; i < server->thread_count; i++)
        pthread_join(server->threads[i], NULL);
    pthread_mutex_unlock(&channel->life);

    for (size_t i = 0; i < COUNTER_COUNT; i++)
        totals->counters[i] = channel->counters[i];
    for (size_t i = 0; i < CHANNEL_TALLIES; i++)
        totals->tallies[i] = channel->tallies[i];
    munmap(channel, sizeof *channel);
    totals->in_use =
        fcntl(server->fd, F_ADD_SEALS, F_SEAL_WRITE) != 0 && errno == EBUSY; /* refused while it is mapped */
    system_close(&server->door);
    system_close(&server->fd);
    free(server);
}
