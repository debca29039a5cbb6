/* A library that leaves things behind when it is unloaded, unless it is asked to tidy up. */
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

int lodger_count;
static pthread_t thread;
static int is_tidy;

void lodger_callback(void)
{
    lodger_count++;
}

static void on_signal(int number)
{
    lodger_count += number;
}

static void *serve(void *fd)
{
    char byte;
    lodger_count += (int)read((int)(long)fd, &byte, 1); // waiting
    return NULL;
}

void lodger_handle(void)
{
    signal(SIGUSR1, on_signal);
}

pthread_t lodger_serve(long fd)
{
    pthread_create(&thread, NULL, serve, (void *)fd);
    return thread;
}

/* The second has a frame of its own, whose top follows a call of the program's. */
void *lodger_spin(void *has_begun)
{
    for (;;)
        *(volatile int *)has_begun = 1;
}

void *lodger_spin_on_litter(void *has_begun)
{
    __asm__ volatile("andq $-16, %%rsp\n subq $4096, %%rsp\n pushq %1\n"
                     "1: movl $1, (%0)\n jmp 1b"
                     :
                     : "r"(has_begun), "r"(__builtin_return_address(0)));
    return NULL;
}

void lodger_tidy(void)
{
    is_tidy = 1;
}

__attribute__((destructor)) static void leave(void)
{
    if (!is_tidy)
        return;
    signal(SIGUSR1, SIG_DFL);
    pthread_cancel(thread);
    pthread_join(thread, NULL);
}
