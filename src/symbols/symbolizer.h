/* Makes the stacks of a record readable. Modules are opened once, and only files that are proved to be the ones that
 * were loaded are used. */
#pragma once

#include <elf.h>

#include "symbols/ecma/managed.h"
#include "symbols/image.h"

typedef struct Symbolizer Symbolizer;

/* `report` is given a line to show whenever a debuginfod server is being waited for. */
void symbols_set_progress(void (*report)(const char *line));

/* `folders` are searched for debug files, and must outlive the symbolizer. */
Symbolizer *symbolizer_create(const OptionList *folders);
void symbolizer_destroy(Symbolizer *symbolizer);
const OptionList *symbolizer_folders(const Symbolizer *symbolizer);

/* It lasts as long as the symbolizer. `pid` is the process, if it may still be running, or 0. */
Image *symbolizer_image(Symbolizer *symbolizer, const RecordModule *module, int pid);

/* Whether that would return at once, without looking for files. */
bool symbolizer_has_image(const Symbolizer *symbolizer, const RecordModule *module);

/* Appends the frames at `offset`, an address in the module's file, innermost first. Unless it is `exact` it is a return
 * address. Returns false, and appends nothing, if no function or line is known. A module with neither a build ID nor a
 * time is matched by its path or name, and the frames are marked as unverified. Whatever is missing or does not match
 * is added to `notes`, once, with its build ID. */
bool symbolize_address(Symbolizer *symbolizer, const RecordModule *module, Address offset, bool exact,
                       FrameList *frames, TextList *notes);

/* The address in the module's file of the function with this name, as the symbol table has it. Fails if several
 * have it. */
bool symbolizer_find_function(Symbolizer *symbolizer, const RecordModule *module, const char *name, Address *address);

/* The segments that the module's file loads. Returns how many, or 0 if it cannot be found. If only a debug file is
 * at hand, their addresses, sizes in memory and flags are right, but not their offsets and sizes in the file. */
size_t symbolizer_segments(Symbolizer *symbolizer, const RecordModule *module, const Elf64_Phdr **segments);

/* The bytes that the module's own file loads at an address of that file, or NULL. They last as long as the symbolizer.
 * `pid` is as below. */
const uint8_t *symbolizer_contents(Symbolizer *symbolizer, const RecordModule *module, int pid, Address address,
                                   size_t size);

/* Gives a copy that lasts as long as the symbolizer, and the same one for equal places. */
const ManagedPlace *symbolizer_keep_place(Symbolizer *symbolizer, const ManagedPlace *place);

/* As managed_local_name, for a managed frame of symbolize_stack. */
char *symbolizer_local_name(Symbolizer *symbolizer, const Frame *frame, int pid, uint32_t slot);

/* Whether it is libc, libstdc++, the loader or the vDSO. */
bool is_runtime_library(const char *path);

/* `pid` is the process, if it may still be running, or 0. With `notes`, it also fetches the source line of the
 * innermost frame that is the program's own, and adds what is missing and how to get it. */
CallStack symbolize_stack(Symbolizer *symbolizer, const RecordStack *raw, const RecordModule *modules, int pid,
                          TextList *notes);
