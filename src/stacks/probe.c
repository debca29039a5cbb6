#include "stacks/probe.h"

#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "base/text.h"
#include "target/stop.h"

enum { QUIET_TRIES = 3, MAX_PIECES = 4, FIRST_PIECE_BYTES = 128 * KIB, LATER_PIECE_BYTES = 8 * MIB };

/* Parts of a thread's stacks, as they were at one moment. */
typedef struct {
    const Prober *prober;
    Range ranges[MAX_PIECES];
    uint8_t *bytes[MAX_PIECES];
    size_t count;
    bool may_grow;  /* the thread is believed to be still, so more may be read */
    Address missed; /* the first address that was wanted beyond them, or 0 */
    TargetThread thread;
} Copy;

static void copy_deinit(Copy *copy)
{
    for (size_t i = 0; i < MAX_PIECES; i++)
        free(copy->bytes[i]);
}

static void read_piece(Copy *copy, size_t index, Address start)
{
    const Mapping *mapping = mappings_find(copy->prober->mappings, start + RED_ZONE_BYTES);
    start = mapping ? max_u64(start, mapping->range.start) : start;
    size_t size = min_u64(index ? LATER_PIECE_BYTES : FIRST_PIECE_BYTES,
                          mapping ? mapping->range.end - start : FIRST_PIECE_BYTES);
    free(copy->bytes[index]);
    copy->bytes[index] = malloc(size);
    copy->ranges[index] = (Range){
        start, start + (copy->bytes[index] ? target_read(copy->prober->target, start, copy->bytes[index], size) : 0)};
}

static bool read_word(void *context, Address address, uint64_t *word)
{
    Copy *copy = context;
    for (size_t i = 0; i < copy->count; i++) {
        if (range_holds(copy->ranges[i], address) && copy->ranges[i].end - address >= sizeof *word) {
            memcpy(word, copy->bytes[i] + (address - copy->ranges[i].start), sizeof *word);
            return true;
        }
    }
    if (copy->may_grow)
        return target_read(copy->prober->target, address, word, sizeof *word) == sizeof *word;
    copy->missed = copy->missed ? copy->missed : address;
    return false;
}

static long read_task_file(const Prober *prober, int tid, const char *name, char *text, size_t capacity)
{
    char path[64];
    Writer writer = WRITER_OVER(path);
    writer_format(&writer, "/proc/%d/task/%d/%s", target_pid(prober->target), tid, name);
    return system_read_file(path, text, capacity);
}

/* "TID (NAME) STATE ..." */
static bool read_identity(const Prober *prober, int tid, Probe *probe)
{
    char text[128];
    read_task_file(prober, tid, "stat", text, sizeof text);
    const char *name = strchr(text, '('), *end = strrchr(text, ')');
    if (!name || !end || !end[1])
        return false;
    Writer writer = WRITER_OVER(probe->name);
    writer_bytes(&writer, name + 1, (size_t)(end - name - 1));
    probe->state = end[2];
    return probe->state != 'Z' && probe->state != 'X';
}

/* "running", "-1 SP PC", or "NUMBER", its arguments, "SP PC". Returns whether it is blocked. */
static bool parse_call(const char *text, Call *call, Registers *registers)
{
    char *rest;
    *call = (Call){.number = strtol(text, &rest, 10)};
    if (rest == text) {
        call->number = NO_CALL;
        return false;
    }
    for (size_t i = 0; call->number != NO_CALL && i < CALL_ARGUMENTS; i++)
        call->arguments[i] = strtoull(rest, &rest, 16);
    *registers = (Registers){0};
    register_set(registers, REGISTER_SP, strtoull(rest, &rest, 16));
    register_set(registers, REGISTER_PC, strtoull(rest, &rest, 16));
    return true;
}

typedef enum { QUIET_DONE, QUIET_RUNNING, QUIET_WOKEN } Quiet;

/* The count of a thread's turns on a processor shows whether it has run since it was seen blocked. */
static Quiet look_quietly(const Prober *prober, int tid, Probe *probe, Unwound *unwound)
{
    char turns[2][96], calls[2][256];
    Registers registers;
    bool counted =
        read_task_file(prober, tid, "schedstat", turns[0], sizeof turns[0]) > 0 && !text_after(turns[0], "0 0 0");
    read_task_file(prober, tid, "syscall", calls[0], sizeof calls[0]);
    if (!parse_call(calls[0], &probe->call, &registers))
        return QUIET_RUNNING;
    CLEANUP(copy_deinit) Copy copy = {.prober = prober, .count = 1, .may_grow = true};
    read_piece(&copy, 0, registers.values[REGISTER_SP] - RED_ZONE_BYTES);
    if (registers.values[REGISTER_PC]) /* or else it is a worker of the kernel's */
        unwinder_walk(prober->unwinder, registers, &(WordReader){read_word, &copy}, unwound);
    read_task_file(prober, tid, counted ? "schedstat" : "syscall", counted ? turns[1] : calls[1],
                   counted ? sizeof turns[1] : sizeof calls[1]);
    return text_equal(counted ? turns[0] : calls[0], counted ? turns[1] : calls[1]) ? QUIET_DONE : QUIET_WOKEN;
}

static Error *copy_while_stopped(Stop *stop, const ThreadList *threads, void *context)
{
    (void)stop;
    Copy *copy = context;
    copy->thread = threads->items[0];
    for (size_t i = 0; i < copy->count; i++)
        read_piece(copy, i, i ? copy->ranges[i].start : copy->thread.registers.values[REGISTER_SP] - RED_ZONE_BYTES);
    return NULL;
}

/* A stack that goes on beyond the copy, or on another stack as that of a signal handler does, takes another stop. */
static Error *look_stopped(const Prober *prober, int tid, Probe *probe, Unwound *unwound)
{
    CLEANUP(copy_deinit) Copy copy = {.prober = prober};
    do {
        copy.ranges[copy.count++].start = copy.missed - RED_ZONE_BYTES;
        copy.missed = 0;
        Error *error = target_while_thread_stopped(prober->target, tid, copy_while_stopped, &copy);
        if (error)
            return error;
        unwinder_walk(prober->unwinder, copy.thread.registers, &(WordReader){read_word, &copy}, unwound);
    } while (copy.missed && unwound->end == STACK_CUT && mappings_find(prober->mappings, copy.missed) &&
             copy.count < MAX_PIECES);
    probe->call = copy.thread.call;
    probe->was_stopped = true;
    return NULL;
}

bool probe_thread(Prober *prober, int tid, Probe *probe, Unwound *unwound)
{
    *probe = (Probe){0};
    Quiet quiet = QUIET_WOKEN;
    for (unsigned i = 0; i < QUIET_TRIES && quiet == QUIET_WOKEN; i++) {
        *unwound = (Unwound){
            .frames = {unwound->frames.items, 0, unwound->frames.capacity}, .end = STACK_CUT, .lacks_file = NO_MODULE};
        if (!read_identity(prober, tid, probe))
            return false;
        quiet = look_quietly(prober, tid, probe, unwound);
    }
    if (quiet == QUIET_DONE && !unwound->lacks_register)
        return true;
    if (quiet != QUIET_DONE) { /* what was read may be of no one moment */
        unwound->frames.count = 0;
        unwound->end = STACK_CUT;
    }
    if (quiet == QUIET_DONE && probe->state == 'D')
        probe->hindrance = HINDRANCE_UNSTOPPABLE;
    else if (!prober->force && probe->state != 'T' && !call_resumes_exactly(prober->target, &probe->call))
        probe->hindrance = HINDRANCE_CALL;
    Error *error = probe->hindrance ? NULL : look_stopped(prober, tid, probe, unwound);
    if (!error)
        return true;
    probe->hindrance = HINDRANCE_REFUSED;
    bool alive = read_identity(prober, tid, &(Probe){0});
    if (alive && !prober->refusal)
        prober->refusal = error;
    else
        error_destroy(error);
    return alive;
}
