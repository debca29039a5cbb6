/* What `inquest symbolize` makes of addresses and logs, as text and as JSON. */
#pragma once

#include "report/text.h"

typedef struct {
    Address address;
    FrameList frames; /* empty if nothing is known */
} NamedAddress;

typedef VECTOR(NamedAddress) NamedAddressList;

typedef struct {
    char *heading; /* or NULL */
    bool crashed;
    bool has_gap; /* the log leaves out frames before or between these */
    int same_as;  /* the thread whose frames it has too, in place of its own; or 0 */
    CallStack stack;
} LoggedStack;

/* A report in a log that does not amount to a finding. */
typedef struct {
    const char *form;
    char *input;
    size_t line;
    int pid;
    bool is_of_finding; /* these are only the other threads of one */
    VECTOR(LoggedStack) stacks;
} LoggedReport;

typedef struct {
    FindingList findings;
    VECTOR(LoggedReport) reports;
    TextList notes;
    TextList failures; /* those of the notes that tell of something that could not be read */
} LogSummary;

/* "FUNCTION  FILE:LINE (inlined)", or as much of that as is known, not yet escaped. The caller frees it. */
char *frame_description(const Frame *frame);

/* A line for each frame, each beginning with the address. */
void text_write_address(TextOutput out, const NamedAddress *named);

void json_write_addresses(FILE *stream, const NamedAddressList *addresses, const TextList *notes);
void json_write_log(FILE *stream, const LogSummary *summary);
