/* A process, as `inquest ps` shows it. */
#pragma once

#include "base/memory.h"

typedef enum { AGENT_NONE, AGENT_CRASH, AGENT_HEAP } AgentKind;

typedef struct {
    int pid;
    long threads;
    char *user;
    char *name;
    char *command;
    bool dotnet;
    AgentKind agent;
} Process;

typedef VECTOR(Process) ProcessList;

void processes_deinit(ProcessList *processes);
