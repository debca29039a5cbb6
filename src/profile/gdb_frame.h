/* Reads one frame of a saved backtrace. `text` is what follows its "#N", with wrapped lines joined. */
#pragma once

#include "model/frame.h"

/* What the arguments of a thread's innermost frames say that it waits on. Start from zeros. */
typedef struct {
    Address address;
    char *name;   /* owned */
    bool settled; /* frames further out have nothing to add */
} ShownLock;

/* Whether the text has stopped short of a whole frame of gdb's, or else `next` gives the frame's place. */
bool gdb_frame_continues(const char *text, const char *next);

/* Reads as much as is there. Frames are given innermost first, with the same `lock`. */
Frame gdb_frame_read(const char *text, ShownLock *lock);

/* eu-stack puts FILE:LINE:COLUMN on a line of its own: `place` is that line, or empty. */
Frame eu_stack_frame_read(const char *text, const char *place);

/* The kernel's frame below a signal handler. */
bool gdb_frame_is_signal(const Frame *frame);
