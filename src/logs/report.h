/* One report in a log, while it is being read: its stacks, its table, and the frames that wait for that. */
#pragma once

#include "logs/desk.h"

typedef struct {
    LogItem item;
    LogLine *line; /* while it waits; it is held in the outbox */
    size_t stack;
    FrameList frames;
    Gap gap; /* after it; its period counts slots */
} Slot;

typedef struct {
    LogItem heading; /* its part is PART_NONE if there was none */
    StackEnd end;
    size_t frames;
    uint64_t last_number;
    bool may_skip; /* a remark has told of frames that are left out */
    bool has_gap;  /* frames are left out before the last */
} OpenStack;

typedef struct {
    Form form;
    LogItem header; /* its part is PART_NONE if the start is lost */
    LogItem label;
    int pid;
    TextList messages;
    VECTOR(OpenStack) stacks;
    VECTOR(Slot) slots;
    size_t waiting;
    size_t tables;
    VECTOR(LogItem) rows;
    SignalReturn interrupted;
    TextList notes;
    size_t first_line;
    Moment last_seen;
    LogLine *last;  /* in the outbox; valid while a frame waits */
    LogLine *model; /* a copy of it */
    size_t prefix;
} Report;

/* Takes over the item, which is what `line` says. A frame that needs no table is rewritten at once. */
void report_add(Desk *desk, Report *report, LogItem *item, LogLine *line);

/* Whether a row that it needs, or may need, has not come. */
bool report_lacks_rows(const Report *report);

const LoggedModule *report_row(const Report *report, uint64_t index);

/* Rewrites a frame that waits, and lets it go. `module` is NULL if its row is lost. */
void report_settle(Desk *desk, Report *report, Slot *slot, const LoggedModule *module);

/* Settles the frames whose rows have come; or only those of the row that has just been added. */
void report_use_table(Desk *desk, Report *report);
void report_use_last_row(Desk *desk, Report *report);

/* Lets the waiting frames go, writes the notes, and destroys it. A finding is made only if it is `sound`: all its lines
 * are known to be of one report. */
void report_finish(Desk *desk, Report *report, bool sound);
