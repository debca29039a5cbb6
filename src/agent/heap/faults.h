/* Faults on guard pages and on poison. heap_claim_fault is the way in. */
#pragma once

#include "agent/report.h"

/* Describes the use of a pointer that was read from freed memory. With a context, its registers help name the block. */
Report poison_report(Address pointer, Access access, const ucontext_t *context);
