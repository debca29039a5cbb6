#include "agent/checker.h"

const Checker *const checker = NULL;
