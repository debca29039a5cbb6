/* The programs and libraries that a target has loaded, as their headers in its memory describe them. */
#pragma once

#include <elf.h>

#include "layout/record.h"
#include "target/target.h"

typedef struct {
    Range range;
    Range dynamic;            /* its dynamic section; may be empty */
    Range sealed;             /* made read-only once the loader has filled it in; may be empty */
    Range notes;              /* that hold its build ID; patchelf moves them out of the first page */
    Address frame_index;      /* of .eh_frame_hdr, or 0 */
    Elf64_Phdr frame_segment; /* which holds that */
} ModuleLayout;

/* Two arrays in step, in order of address. */
typedef struct {
    VECTOR(RecordModule) records; /* each owns its path */
    VECTOR(ModuleLayout) layouts;
    int program; /* or NO_MODULE */
} ModuleList;

void modules_list(const Target *target, const MappingList *mappings, ModuleList *modules);
void modules_deinit(ModuleList *modules);

/* The index of the module that holds the address, or NO_MODULE. */
int modules_at(const ModuleList *modules, Address address);
