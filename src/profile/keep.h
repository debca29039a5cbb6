/* Stores each probe as a mini dump, and all of them in a stack log, for --keep. The process is not stopped for it. */
#pragma once

#include "profile/log.h"
#include "stacks/probe.h"

/* All zeros keeps nothing. */
typedef struct {
    const char *folder;
    LogWriter log;
} Keeper;

/* Refuses a folder that holds the probes of another run. */
Error *keeper_open(Keeper *keeper, const char *folder);
void keeper_close(Keeper *keeper);

/* The last probe. */
Error *keeper_store(Keeper *keeper, const Prober *prober, const Recorder *recorder);
