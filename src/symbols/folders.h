/* The files under the paths of --symbols. They are told apart by their contents, whatever they are called. */
#pragma once

#include "model/finding.h"

enum { MAX_SEARCHED_FILES = 100000 };

/* Each path is a folder or a file. Links to files are listed; links to folders are followed only at the top. Returns
 * false if there were more files than MAX_SEARCHED_FILES. */
bool folders_list_files(const OptionList *paths, TextList *files);
