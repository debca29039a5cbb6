/* Builds messages in the wire format of Protocol Buffers. */
#pragma once

#include "base/memory.h"

/* All zeros is an empty one. */
typedef VECTOR(uint8_t) Message;

/* A number without a field: one element of a packed list, which is then added like a message. */
void message_pack(Message *list, uint64_t number);

/* Leaves out a zero, which is what a missing field means. */
void message_add_number(Message *message, unsigned field, uint64_t number);
void message_add_bytes(Message *message, unsigned field, const uint8_t *bytes, size_t size);
void message_add_text(Message *message, unsigned field, const char *text);

/* Frees `inner`. */
void message_add_message(Message *message, unsigned field, Message inner);
