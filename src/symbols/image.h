/* One module: its files, what is missing, and the answers that it has given, which are worked out once. */
#pragma once

#include <elf.h>

#include "model/finding.h"
#include "symbols/function_symbol.h"

/* What all images share. It must outlive them. */
typedef struct ImageSources ImageSources;

ImageSources *image_sources_create(const OptionList *folders);
void image_sources_destroy(ImageSources *sources);

typedef struct Image Image;

/* Never fails: an image without files knows nothing, and says why. `pid` is the process, if it may still be running. */
Image *image_create(ImageSources *sources, const RecordModule *module, int pid);
void image_destroy(Image *image);

bool image_is_of(const Image *image, const RecordModule *module);

/* Appends the frames at an instruction, innermost first, with what the files know about them: at least one, which may
 * be empty. Adds what is missing to `notes`, unless that is NULL. */
void image_describe(Image *image, Address instruction, FrameList *frames, TextList *notes);

/* From the symbol tables alone; NULL if they do not tell. */
const char *image_function_at(Image *image, Address address);
const char *image_function_range(Image *image, Address address, Range *range);
const char *image_variable_at(Image *image, Address address, Range *range);

/* A function or variable, by its symbol or its C++ name. Fails if several have it. */
bool image_find_symbol(Image *image, const char *name, Address *address);

/* All functions with such a name, which may also have its C++ parameters. */
void image_each_function(Image *image, const char *name, FunctionVisitor *visit, void *context);

/* Whether it offers a variable with this symbol to other modules. */
bool image_find_export(Image *image, const char *symbol, Address *address);
bool image_exports_function(Image *image, const char *symbol);

/* NULL if it has none, or if its file is not proved to be the one. */
struct DwarfIndex *image_dwarf(Image *image);

/* The first thing that is missing, and how to get it; or NULL. */
const char *image_problem(const Image *image);

bool image_find_function(Image *image, const char *name, Address *address);
size_t image_segments(Image *image, const Elf64_Phdr **segments);

/* Where its binary loads a section; empty if it does not. */
Range image_section(const Image *image, const char *name);

/* The segment of its thread-local variables. Returns false if it has none. */
bool image_thread_segment(const Image *image, Elf64_Phdr *segment);

/* Only from a binary that is proved to be the one. */
const uint8_t *image_contents(Image *image, Address address, size_t size);

/* Copies as many of the bytes as that binary has in a segment that is never written. Returns how many. */
size_t image_read_constant(Image *image, Address address, void *out, size_t size);

/* When it was built, at the latest, in nanoseconds. */
uint64_t image_time(const Image *image);
