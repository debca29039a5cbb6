/* C++'s operator new and operator delete. */
#pragma once

#include "layout/stack.h"

void operators_init(void);

/* Whether the program has replaced some of them. Families and sizes then prove nothing. */
bool operators_replaced(void);

/* Whether the caller of this malloc or free belongs to a module with an operator new or delete of its own. */
bool operators_may_hide_in(const Stack *stack);
