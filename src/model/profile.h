/* What the threads of a process did over time. A probe is one look at all of them, and a sample is one thread in one
 * probe. Strings are owned, and NULL where unknown. */
#pragma once

#include "model/finding.h"
#include "model/wait.h"

/* In the order of a report. */
typedef enum { ACTIVITY_LOCK, ACTIVITY_WAIT, ACTIVITY_RUNNING, ACTIVITY_IDLE, ACTIVITY_COUNT } Activity;

/* "lock", "wait", "running" and "idle". */
extern const char *const activity_names[];

typedef struct {
    int tid;
    char *name;
} ProfileThread;

/* What a thread can be found doing. */
typedef struct {
    size_t stack;
    WaitKind kind;
    char *call;
    Address address;   /* of the lock; of a condition variable, the word in it that the kernel waits on */
    char *object;      /* the variable at that address, or the file or socket */
    Activity activity; /* once the profile has been judged */
    bool is_timed;
} Situation;

/* A thread in one situation, for some probes in a row. */
typedef struct {
    uint32_t thread;
    uint32_t situation;
    uint32_t first;
    uint32_t count;
    bool moved; /* it is known to have run before each of these probes, since the probe before */
} Spell;

/* A thread that held a lock in the moment when its stack was taken. */
typedef struct {
    uint32_t probe;
    uint32_t thread;
    size_t stack;
    Address lock;
} Holding;

/* In nanoseconds. All but `time` are amounts since the probe before. */
typedef struct {
    uint64_t time; /* since the profile's start */
    uint64_t on_processor;
    uint64_t in_run_queue;
    uint64_t throttled;
} Moment;

typedef struct {
    size_t stack;
    uint64_t samples;
} StackCount;

/* The largest first. */
typedef VECTOR(StackCount) StackCounts;

/* One lock, one kind of wait at one place, or one running function. */
typedef struct {
    Activity activity;
    WaitKind kind;
    char *title;     /* such as "mutex cache_lock" or "fsync on /data/log" */
    Address address; /* 0 if there are several, or none */
    char *object;
    uint64_t samples;
    size_t threads;
    uint64_t longest; /* nanoseconds that one thread was seen in it at a stretch; 0 without times */
    StackCounts stacks;
    StackCounts holders;    /* counted in probes */
    uint64_t probes;        /* in which some thread was in it */
    const char *why_unheld; /* static: why no holder is known, if none is */
} ProfileEntry;

typedef struct {
    bool happened;
    uint32_t first; /* the probes that it lasted */
    uint32_t count;
    size_t threads;
    size_t situation; /* that most of them were in */
    size_t entry;     /* which has that, once it is ranked; or SIZE_MAX */
    bool ended;
} Stall;

typedef struct {
    int pid;
    char *program;
    bool timed;        /* the probes have times; saved debugger text has none */
    bool scheduled;    /* they have the times on a processor and in the run queue */
    bool limited;      /* the cgroup has a processor limit, so they have the time that it was throttled */
    uint64_t start;    /* nanoseconds since 1970, or 0 */
    uint64_t interval; /* the nanoseconds that a sample stands for, or 0 */
    VECTOR(Moment) probes;
    VECTOR(ProfileThread) threads;
    VECTOR(CallStack) stacks;
    VECTOR(Situation) situations;
    VECTOR(Spell) spells; /* in order of their first probe */
    VECTOR(Holding) holdings;
    Stall stall;
    TextList notes;

    /* The rest is filled when it is ranked. */
    VECTOR(ProfileEntry) entries; /* by activity, and then the largest first */
    uint64_t samples[ACTIVITY_COUNT];
    size_t idle_threads; /* that were never anything else */
} Profile;

/* Those of all threads that were not idle: shares are taken of this. */
static inline uint64_t profile_busy_samples(const Profile *profile)
{
    return profile->samples[ACTIVITY_LOCK] + profile->samples[ACTIVITY_WAIT] + profile->samples[ACTIVITY_RUNNING];
}

/* Of all its probes. */
Moment profile_totals(const Profile *profile);

void situation_deinit(Situation *situation);
void profile_entry_deinit(ProfileEntry *entry);
void profile_deinit(Profile *profile);
