/* The agent's end of the channel. Async-signal-safe. */
#pragma once

#include "layout/channel.h"

/* `text` is the value of INQUEST_CHANNEL, or NULL. A launcher that is gone or out of reach is no error. */
void uplink_join(const char *text);

bool uplink_is_served(void);

/* Whether an answer may take any time. */
bool uplink_is_slow(void);

/* Sends a record and parks the thread until the launcher answers. False if there is no launcher, or none any more. */
bool uplink_ask(const Record *record, Reply *reply);

void uplink_count(Counter counter, uint64_t amount);
void uplink_tally(uint32_t tally);
