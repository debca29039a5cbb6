/* Frames and stacks, as a reader sees them. Each owns its strings; NULL and 0 mean unknown. */
#pragma once

#include "base/memory.h"
#include "layout/record.h"

typedef struct {
    char *function;
    char *symbol; /* its mangled name, if it has one */
    char *file;
    unsigned line;
    char *source; /* the text of that line; looked up for one frame of a stack */
    char *module;
    Address offset;  /* in the module's file; a return address, unless this is the interrupted frame */
    Address address; /* in the process; 0 for a function that the agent replaces */
    bool inlined;    /* into the next frame */
    bool unloaded;
    Gap gap; /* after it */
    bool managed;
    bool unverified; /* its module was matched by name alone */
    bool uncertain;  /* its line may be wrong */

    /* Of a managed frame that a runtime has told of; the other two count only with a token. */
    uint32_t token;
    uint32_t il_offset;
    uint8_t mvid[MVID_BYTES];
} Frame;

typedef VECTOR(Frame) FrameList;

typedef struct {
    bool present;
    int tid;
    char *thread_name;
    StackEnd end;
    FrameList frames;
} CallStack;

/* Whether it stands for a function that the agent replaces. */
static inline bool frame_is_replaced(const Frame *frame)
{
    return frame->function && !frame->address;
}

/* Whether the file is of .NET's host, runtime or frameworks. */
bool is_part_of_dotnet(const char *path);

/* Whether it is in a library of the system's own folders or of .NET, or in a function from one of their headers. */
bool frame_is_system(const Frame *frame);

/* The same for frames that read the same. */
uint64_t frame_hash(uint64_t hash, const Frame *frame);

/* The innermost of the program's own that has a name; or else any of its own; or else the innermost managed one;
 * or else the innermost. */
const Frame *stack_telling_frame(const CallStack *stack, bool *is_innermost);

/* `thread 415 "worker"`, and "in parse at query.c:12". The caller frees them. */
char *stack_thread_title(const CallStack *stack);
char *stack_site(const CallStack *stack);

void frame_deinit(Frame *frame);
void frames_deinit(FrameList *frames);
void call_stack_deinit(CallStack *stack);
