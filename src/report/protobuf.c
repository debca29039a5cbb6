#include "report/protobuf.h"

#include <stdlib.h>
#include <string.h>

enum { WIRE_NUMBER = 0, WIRE_BYTES = 2, WIRE_BITS = 3 };

void message_pack(Message *list, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *VECTOR_ADD(list) = (uint8_t)(number | 0x80);
    *VECTOR_ADD(list) = (uint8_t)number;
}

void message_add_number(Message *message, unsigned field, uint64_t number)
{
    if (number == 0)
        return;
    message_pack(message, field << WIRE_BITS | WIRE_NUMBER);
    message_pack(message, number);
}

void message_add_bytes(Message *message, unsigned field, const uint8_t *bytes, size_t size)
{
    message_pack(message, field << WIRE_BITS | WIRE_BYTES);
    message_pack(message, size);
    for (size_t i = 0; i < size; i++)
        *VECTOR_ADD(message) = bytes[i];
}

void message_add_text(Message *message, unsigned field, const char *text)
{
    message_add_bytes(message, field, (const uint8_t *)text, strlen(text));
}

void message_add_message(Message *message, unsigned field, Message inner)
{
    message_add_bytes(message, field, inner.items, inner.count);
    free(inner.items);
}
