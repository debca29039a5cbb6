/* For the examples that keep running. */
#pragma once

#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Prints its process ID, and lets you look at it without sudo where Yama would forbid that. */
static inline void announce(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    printf("%d\n", getpid());
    fflush(stdout);
}
