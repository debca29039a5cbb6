#include "agent/lock.h"

#include "agent/agent.h"
#include "base/system.h"

enum { UNLOCKED, LOCKED, CONTENDED };
enum { SPINS = 100 };

static struct {
    _Alignas(64) _Atomic uint32_t word;
} locks[LOCK_COUNT];

static bool try_lock(_Atomic uint32_t *word)
{
    uint32_t expected = UNLOCKED;
    return atomic_compare_exchange_strong(word, &expected, LOCKED);
}

static COLD void wait_for(_Atomic uint32_t *word)
{
    for (int i = 0; i < SPINS; i++) {
        cpu_relax();
        if (atomic_load_explicit(word, memory_order_relaxed) == UNLOCKED && try_lock(word))
            return;
    }
    while (atomic_exchange(word, CONTENDED) != UNLOCKED)
        futex_wait(word, CONTENDED, -1);
}

LockId lock_acquire(LockId id)
{
    self.locks_held++;
    if (!self.ignores_locks && !try_lock(&locks[id].word))
        wait_for(&locks[id].word);
    return id;
}

void lock_release(LockId id)
{
    if (!self.ignores_locks && atomic_exchange(&locks[id].word, UNLOCKED) == CONTENDED)
        futex_wake(&locks[id].word, 1);
    self.locks_held--;
}

void locks_acquire_all(void)
{
    self.fork_took_none = self.locks_held > 0;
    for (LockId id = 0; id < LOCK_COUNT && !self.fork_took_none; id++)
        lock_acquire(id);
}

void locks_release_all(void)
{
    for (LockId id = 0; id < LOCK_COUNT && !self.fork_took_none; id++)
        lock_release(id);
}
