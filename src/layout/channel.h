/* The shared memory that joins every agent of a run to its launcher.
 *
 * An agent claims a free slot, writes a record into it, posts it, rings the bell and sleeps until the launcher answers.
 * A slot's word holds its phase and a ticket that grows with each claim, so the launcher can take back the slot of a
 * process that died, and a process that was merely slow can tell that it has lost its slot. */
#pragma once

#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "layout/record.h"

enum {
    CHANNEL_VERSION = 4,
    CHANNEL_SLOTS = 16,
    LARGE_SLOT = CHANNEL_SLOTS - 1, /* for a crash, with all its threads */
    CHANNEL_TALLIES = 4096,
    NO_TALLY = CHANNEL_TALLIES
};

typedef enum { PHASE_FREE, PHASE_CLAIMED, PHASE_POSTED, PHASE_ANSWERED, PHASE_COUNT } SlotPhase;

typedef enum { ANSWER_CONTINUE, ANSWER_DIE, ANSWER_FOCUS } Answer;

typedef struct {
    uint32_t answer;
    uint32_t tally; /* where to count repeats of this finding, or NO_TALLY */
} Reply;

typedef struct {
    _Atomic uint32_t word;
    uint32_t size;
    Reply reply;
} ChannelSlot;

typedef enum {
    COUNTER_PROCESSES,
    COUNTER_BLOCKS,
    COUNTER_PAGED,
    COUNTER_GUARDS_REFUSED, /* blocks that were packed because guards had run out */
    COUNTER_FOCUSED,
    COUNTER_LEAK_CHECKS,
    COUNTER_LEAK_CHECKS_FAILED,
    COUNTER_CHECKS,                                    /* for each CheckId, the programs that it ran in */
    COUNTER_LEAK_BYTES = COUNTER_CHECKS + CHECK_COUNT, /* these two for each LeakClass */
    COUNTER_LEAK_BLOCKS = COUNTER_LEAK_BYTES + LEAK_CLASS_COUNT,
    COUNTER_COUNT = COUNTER_LEAK_BLOCKS + LEAK_CLASS_COUNT,
} Counter;

typedef struct {
    uint32_t version;
    uint64_t name; /* as in the address; proves that this is the right channel */
    /* Held by the launcher while it serves. It is robust, so the kernel marks it if the launcher is killed. */
    pthread_mutex_t life;
    _Atomic uint32_t bell;
    bool slow;                 /* the launcher writes a core or runs gdb before it answers, so no deadline applies */
    int32_t tracer;            /* for --gdb: the process whose descendants are to be let attach; or 0 */
    uint64_t tracer_namespace; /* as channel_pid_namespace */
    _Atomic bool crowded;      /* some client has found no free slot */
    _Atomic uint64_t counters[COUNTER_COUNT];
    ChannelSlot slots[CHANNEL_SLOTS];
    _Atomic uint64_t tallies[CHANNEL_TALLIES];
    char records[LARGE_SLOT * MAX_RECORD_BYTES + MAX_CRASH_RECORD_BYTES];
} Channel;

/* How a new program finds the channel: as /proc/PID/fd/FD, or, where it may not open that (it runs as another user, or
 * in another root or PID namespace), from an abstract socket that trades the descriptor for the secret. */
typedef struct {
    uint64_t pid;
    uint64_t fd;
    uint64_t name;
    uint64_t secret[2];
} ChannelAddress;

void channel_address_write(Writer *writer, const ChannelAddress *address);
bool channel_address_parse(const char *text, ChannelAddress *address);
socklen_t channel_socket_address(const ChannelAddress *address, struct sockaddr_un *socket_address);

/* Tells the caller's PID namespace from others; 0 if it cannot be known. */
uint64_t channel_pid_namespace(void);

/* A one-byte message that carries a descriptor. It points into itself once initialized. */
typedef struct {
    struct msghdr header;
    struct iovec part;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
} DescriptorMessage;

void descriptor_message_init(DescriptorMessage *message, int fd);
int descriptor_message_fd(const DescriptorMessage *message);

static inline size_t slot_capacity(size_t index)
{
    return index == LARGE_SLOT ? MAX_CRASH_RECORD_BYTES : MAX_RECORD_BYTES;
}

static inline char *slot_record(Channel *channel, size_t index)
{
    return channel->records + index * MAX_RECORD_BYTES;
}

static inline SlotPhase slot_phase(uint32_t word)
{
    return word % PHASE_COUNT;
}

static inline bool channel_is_served(const Channel *channel)
{
    unsigned owner = (unsigned)__atomic_load_n(&channel->life.__data.__lock, __ATOMIC_ACQUIRE);
    return (owner & FUTEX_TID_MASK) != 0 && !(owner & FUTEX_OWNER_DIED);
}
