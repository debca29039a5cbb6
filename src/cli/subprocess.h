/* Starts a program that works for us, such as a pager or Graphviz. */
#pragma once

/* It gets these two as its standard input and output, and no signal blocked or ignored. Returns an errno value. */
int subprocess_start(char *const *arguments, int input, int output, int *child);
