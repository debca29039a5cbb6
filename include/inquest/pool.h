/* Lets a custom allocator declare its blocks to inquest, so that they show in leaks and snapshots.
 *
 * Copy this file into your project; there is nothing to link. Without inquest, each macro costs a load and a branch.
 * With INQUEST_DISABLE defined, it costs nothing. */
#ifndef INQUEST_POOL_H
#define INQUEST_POOL_H

#include <dlfcn.h>
#include <stddef.h>

/* The pool has handed out this block. It takes the place of any declared block that it overlaps. */
#define INQUEST_POOL_ALLOC(pointer, size) INQUEST_POOL_CALL_(1, pointer, size)

/* The pool has taken this block back. */
#define INQUEST_POOL_FREE(pointer) INQUEST_POOL_CALL_(2, pointer, 1)

/* The pool has taken back every block in this range. Freeing or unmapping the range does the same. */
#define INQUEST_POOL_RESET(pointer, size) INQUEST_POOL_CALL_(2, pointer, size)

#ifdef INQUEST_DISABLE
#define INQUEST_POOL_CALL_(request, pointer, size) ((void)sizeof(pointer), (void)sizeof(size))
#else
#define INQUEST_POOL_CALL_(request, pointer, size)               \
    do {                                                         \
        InquestPool_ inquest_pool_ = inquest_pool_find_();       \
        if (__builtin_expect(inquest_pool_ != NULL, 0)) {        \
            inquest_pool_((request), (pointer), (size));         \
            __asm__ volatile(""); /* keeps the caller's frame */ \
        }                                                        \
    } while (0)

typedef void (*InquestPool_)(int request, const void *pointer, size_t size);

/* A weak symbol would not do: the linker settles it for good in a program that is not position-independent. */
static __inline__ InquestPool_ inquest_pool_find_(void)
{
    static int asked;
    static InquestPool_ found;
    if (__builtin_expect(!__atomic_load_n(&asked, __ATOMIC_ACQUIRE), 0)) {
        static __thread int asking; /* dlsym may call the very allocator that is asking */
        InquestPool_ function;
        void *address;
        if (asking++)
            return NULL;
        address = dlsym(NULL, "inquest_pool");
        if (!address)
            dlerror();
        __builtin_memcpy(&function, &address, sizeof function);
        __atomic_store_n(&found, function, __ATOMIC_RELAXED);
        __atomic_store_n(&asked, 1, __ATOMIC_RELEASE);
    }
    return __atomic_load_n(&found, __ATOMIC_RELAXED);
}
#endif

#endif
