/* What inquest and the DAC's helper process say to each other. A message is a head and `size` bytes. inquest sends a
 * request, answers the helper's questions about the target, and gets one reply. It trusts nothing that comes back. */
#pragma once

#include "base/compiler.h"

#define DAC_HELPER_WORD "--dac-helper"

enum { HELPER_SOCKET = 3, HELPER_LIBRARY = 4 }; /* its descriptors */
enum { MAX_DAC_ARGUMENTS = 7, MAX_DAC_MESSAGE = 64 * MIB, DAC_READ_BYTES = 16 * KIB };

typedef enum {
    /* Requests. */
    MESSAGE_START, /* words[0] is the runtime's base. The reply has the object in words[1], or else says why not */
    MESSAGE_CALL,  /* a DacCall, and the bytes of its inputs. The reply has the outputs, and then what was visited */
    MESSAGE_TEXT,  /* the string at words[0] in the helper's own memory */
    MESSAGE_FORGET,
    MESSAGE_REPLY, /* words[0] is the result */
    /* Questions. */
    MESSAGE_READ,    /* words[1] bytes at words[0] */
    MESSAGE_CONTEXT, /* of the thread in words[0] */
    MESSAGE_WRITE,   /* its bytes at words[0]; the answer has a byte if that is done */
    MESSAGE_ANSWER,
} MessageKind;

typedef struct {
    uint32_t kind;
    uint32_t size;
    uint64_t words[2];
} MessageHead;

typedef enum {
    ARGUMENT_END,
    ARGUMENT_VALUE,
    ARGUMENT_IN,
    ARGUMENT_OUT,
    ARGUMENT_IN_OUT,
    ARGUMENT_VISITOR
} ArgumentKind;

typedef struct {
    uint64_t object;
    uint64_t slot;
    struct {
        uint64_t kind;
        uint64_t value; /* or the size */
    } arguments[MAX_DAC_ARGUMENTS];
} DacCall;

/* The first three arguments of a call back. Those that are declared narrower have leftovers in their upper bits. */
typedef struct {
    uint64_t words[3];
} Visit;

bool message_send(int socket, MessageHead head, const void *bytes);

/* The caller frees the bytes, which have a NUL after them. */
bool message_receive(int socket, MessageHead *head, void **bytes);
