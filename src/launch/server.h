/* The launcher's end of the channel. */
#pragma once

#include "base/error.h"
#include "layout/channel.h"

typedef struct Server Server;

/* Called on the server's thread, for one request at a time, while the thread that asked is parked. */
typedef Reply RequestHandler(const char *json, size_t size, void *context);

typedef struct {
    uint64_t counters[COUNTER_COUNT];
    uint64_t tallies[CHANNEL_TALLIES];
    bool in_use; /* some process still has the channel */
} ServerTotals;

/* Agents can join and post from now on. The calling thread must be the one that destroys the server. */
Error *server_create(Server **created);

/* The value for INQUEST_CHANNEL. */
const char *server_address(const Server *server);

/* Tells the agents that an answer may take long. */
void server_set_slow(Server *server);

/* Asks the agents to let our descendants attach, when they have a finding. */
void server_ask_to_attach(Server *server);

/* The process that has joined and knows itself by this ID, which may be of another PID namespace. Returns its ID in
 * ours, or 0 unless there is exactly one. */
int server_find_client(const Server *server, int own_pid);

/* Starts the threads that answer. */
Error *server_start(Server *server, RequestHandler *handler, void *context);

/* Answers what is waiting first. Agents then report by themselves. */
void server_destroy(Server *server, ServerTotals *totals);
