/* Expressions and types, as a user writes them. docs/print.md has the language. */
#pragma once

#include "values/datum.h"

/* The result may be a reference. */
Datum evaluate(Evaluator *evaluator, const char *expression);

Type *evaluate_type(Evaluator *evaluator, const char *text);

/* How much of the text is a type, with the blanks after it. */
size_t evaluate_type_length(Evaluator *evaluator, const char *text);

/* A pointer gives its value, as does an integer that is not in memory; anything else gives its address. */
Address evaluate_address(Evaluator *evaluator, const char *expression);
