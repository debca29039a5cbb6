#include "agent/uplink.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "agent/agent.h"
#include "base/system.h"

/* How often a parked thread looks whether the launcher still lives, and how long a new process waits to be let in. */
enum { LIFE_CHECK_MS = 50, DOOR_TIMEOUT_SECONDS = 5 };

static Channel *channel;

static int open_by_path(const ChannelAddress *address)
{
    char path[64];
    Writer writer = WRITER_OVER(path);
    writer_format(&writer, "/proc/%lu/fd/%lu", address->pid, address->fd);
    /* The ID may be another process's by now, and opening a device or a pipe has effects. */
    struct stat status = {0};
    bool plausible = SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, path, &status, 0) == 0 && S_ISREG(status.st_mode) &&
                     status.st_size == sizeof(Channel);
    return plausible ? system_open(path, O_RDWR, 0) : -1;
}

static int open_by_socket(const ChannelAddress *address)
{
    CLEANUP(system_close) int door = (int)SYSTEM_CALL(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    struct timeval timeout = {.tv_sec = DOOR_TIMEOUT_SECONDS};
    SYSTEM_CALL(SYS_setsockopt, door, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    SYSTEM_CALL(SYS_setsockopt, door, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    struct sockaddr_un name;
    socklen_t length = channel_socket_address(address, &name);
    DescriptorMessage message;
    descriptor_message_init(&message, -1);
    if (SYSTEM_CALL(SYS_connect, door, &name, length) < 0 ||
        SYSTEM_CALL(SYS_sendto, door, address->secret, sizeof address->secret, MSG_NOSIGNAL) < 0 ||
        SYSTEM_CALL(SYS_recvmsg, door, &message.header, MSG_CMSG_CLOEXEC) <= 0)
        return -1;
    return descriptor_message_fd(&message);
}

static bool map_channel(int descriptor, const ChannelAddress *address)
{
    CLEANUP(system_close) int fd = descriptor;
    if (fd < 0 || SYSTEM_CALL(SYS_lseek, fd, 0, SEEK_END) != sizeof(Channel))
        return false;
    long mapped = SYSTEM_CALL(SYS_mmap, 0, sizeof(Channel), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped < 0)
        return false;
    Channel *candidate = (Channel *)mapped;
    if (candidate->version == CHANNEL_VERSION && candidate->name == address->name)
        channel = candidate;
    else
        SYSTEM_CALL(SYS_munmap, mapped, sizeof(Channel));
    return channel != NULL;
}

void uplink_join(const char *text)
{
    ChannelAddress address;
    if (text && channel_address_parse(text, &address) && !map_channel(open_by_path(&address), &address))
        map_channel(open_by_socket(&address), &address);
}

bool uplink_is_served(void)
{
    return channel && channel_is_served(channel);
}

bool uplink_is_slow(void)
{
    return uplink_is_served() && channel->slow;
}

static void ring(void)
{
    channel->bell++;
    futex_wake(&channel->bell, 1);
}

static bool advance(ChannelSlot *slot, uint32_t word)
{
    return atomic_compare_exchange_strong(&slot->word, &word, word + 1);
}

/* Returns the slot's index and its word, or CHANNEL_SLOTS if the launcher is gone. */
static size_t claim_slot(bool large, uint32_t *claimed)
{
    while (channel_is_served(channel)) {
        for (size_t i = large ? LARGE_SLOT : 0; i < CHANNEL_SLOTS; i++) {
            uint32_t word = channel->slots[i].word;
            *claimed = word + PHASE_CLAIMED;
            if (slot_phase(word) == PHASE_FREE && advance(&channel->slots[i], word))
                return i;
        }
        channel->crowded = true;
        ring(); /* so that it takes back the slots of the dead */
        futex_wait(&channel->slots[LARGE_SLOT].word, channel->slots[LARGE_SLOT].word, LIFE_CHECK_MS);
    }
    return CHANNEL_SLOTS;
}

/* Yama lets only ancestors attach, and gdb is a child of the launcher. In another namespace the ID is someone else's.
 */
static void admit_debugger(void)
{
    if (channel->tracer > 0 && !agent.options.allow_attach && channel->tracer_namespace == channel_pid_namespace())
        SYSTEM_CALL(SYS_prctl, PR_SET_PTRACER, channel->tracer);
}

bool uplink_ask(const Record *record, Reply *reply)
{
    uint32_t word;
    size_t index = channel ? claim_slot(record->thread_count > 0, &word) : CHANNEL_SLOTS;
    if (index == CHANNEL_SLOTS)
        return false;
    if (record->type == RECORD_FINDING)
        admit_debugger();
    ChannelSlot *slot = &channel->slots[index];
    Writer json = writer_over(slot_record(channel, index), slot_capacity(index));
    record_write_json(&json, record);
    slot->size = (uint32_t)json.length;
    if (json.overflowed)
        atomic_compare_exchange_strong(&slot->word, &word, (uint32_t)align_up(word, PHASE_COUNT));
    if (json.overflowed || !advance(slot, word++))
        return false;
    ring();
    while (slot->word == word && channel_is_served(channel))
        futex_wait(&slot->word, word, LIFE_CHECK_MS);
    if (slot->word == word)
        return false;
    /* If the slot was taken back meanwhile, the record was heard all the same, and the caller's default stands. */
    Reply answer = slot->reply;
    if (advance(slot, word + 1))
        *reply = answer;
    return true;
}

void uplink_count(Counter counter, uint64_t amount)
{
    if (channel && amount)
        atomic_fetch_add_explicit(&channel->counters[counter], amount, memory_order_relaxed);
}

void uplink_tally(uint32_t tally)
{
    if (channel && tally < CHANNEL_TALLIES)
        channel->tallies[tally]++;
}
