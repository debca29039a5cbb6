/* Writes a dump into the file that a command line names. */
#pragma once

#include "dump/dump.h"
#include "model/finding.h"

typedef struct {
    const char *output; /* NULL: under the usual name, in the folder */
    const char *folder; /* NULL: the working directory */
    bool compress;
} DumpDestination;

/* Better now than when the moment has come. */
Error *dump_file_check(const DumpDestination *destination);

/* The summary is all zeros after an error. */
Error *dump_file_write(Tracer *tracer, const DumpRequest *request, const DumpDestination *destination,
                       DumpSummary *summary);

/* Stores the core on standard input. The summary has only its size and, if a file was left, its path. A `*pid`
 * of 0 becomes the one that the core tells. */
Error *dump_file_relay(int *pid, const DumpDestination *destination, DumpSummary *summary);

/* The same as dump_file_write for a process whose thread is parked in the agent with this finding. */
Error *dump_file_write_finding(int pid, const Finding *finding, const DumpDestination *destination,
                               DumpSummary *summary);

/* One line about it, for the caller to free. */
char *dump_file_describe(const DumpSummary *summary);
