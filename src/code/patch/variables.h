/* Changes a variable, a register or any other place that an expression names. */
#pragma once

#include "code/patch/moment.h"
#include "values/assignment.h"

/* Within the question that has worked it out. For a register, `home` tells where it was. Memory that the program could
 * not write itself is refused. */
Error *variable_write(Evaluator *evaluator, const Assignment *assignment, RegisterHome *home);
