/* Small questions to /proc about a process or thread. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

enum { MAX_THREAD_ID = 1 << 22 }; /* the most that pid_max can be */

typedef VECTOR(int) IdList;

/* Empty if the process is gone. The caller frees the items. */
IdList proc_threads(int pid);
IdList proc_descriptors(int pid);
IdList proc_processes(void);
IdList proc_children(int pid);

/* The value of a line of /proc/ID/status, such as "Name", or NULL. The caller frees it. */
char *proc_status(int id, const char *key);

/* Its first number, or -1. */
long proc_status_number(int id, const char *key);

/* Whether a line such as "SigCgt" has this signal. */
bool proc_has_signal(int id, const char *key, int number);

/* The thread's ID in its own PID namespace, or 0 if that is ours. */
int proc_inner_id(int id);

/* Whether the thread exists and has not ended. */
bool proc_is_alive(int id);

/* The thread to ask about the process: the files of a main thread that has ended are empty. */
int proc_live_thread(int pid);

/* Says why we may not `action` ("read", "attach to") the process, and what to do about it. */
Error *proc_explain_refusal(int pid, const char *action, int code);
