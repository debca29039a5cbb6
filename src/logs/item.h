/* What one line of a log says, if it is part of a report. */
#pragma once

#include "model/frame.h"

typedef enum {
    FORM_CONSOLE, /* ours or .NET's: the line does not tell which */
    FORM_INQUEST,
    FORM_DOTNET,
    FORM_BACKTRACE, /* from here on, each frame names its own module */
    FORM_KERNEL,
    FORM_SANITIZER,
    FORM_TOMBSTONE,
} Form;

typedef enum {
    PART_NONE,
    PART_HEADER,
    PART_PID,
    PART_MESSAGE,
    PART_HEADING,
    PART_LABEL, /* a heading, if a stack starts after it */
    PART_FRAME,
    PART_REMARK, /* "... more frames" */
    PART_TABLE,
    PART_MODULE,
    PART_NOTE,     /* written by an earlier run */
    PART_DOCUMENT, /* the start of JSON that may be a report */
} Part;

typedef struct {
    char *name; /* NULL if it is not known */
    uint8_t id[MAX_BUILD_ID];
    size_t id_size;
    bool is_guid;
    bool unloaded;
} LoggedModule;

typedef struct {
    Part part;
    Form form;
    size_t prefix;   /* the bytes of the line that are before it */
    size_t kept;     /* of a frame: the bytes of the line that are before its description */
    uint64_t number; /* of a frame, module, process or thread */
    char *text;      /* a frame's function, a header's "KIND: VERDICT", or else the text of the line */
    char *name;      /* of a program or thread; for a frame that was rewritten before, its place */
    StackRole role;  /* of a heading; ROLE_COUNT for just another thread */

    LoggedModule module;
    bool indexed; /* the module is row `index` of the table */
    uint64_t index;
    bool has_value;
    uint64_t value;  /* an offset in the module or from `text`, or a token; of a heading, the thread that it is like */
    Address address; /* in the process; 0 if it is not known */
    bool exact;      /* it is no return address */
    bool has_il;
    uint64_t il_offset;
    bool has_distance; /* of a tombstone: how far into the function `text` it is */
    uint64_t distance;
    bool has_file_offset; /* these three are the kernel's; `value` is then from the start of the mapping */
    uint64_t file_offset;
    uint64_t mapping_size;
} LogItem;

/* Finds what a line says, after whatever prefix. Its part is PART_NONE if it says nothing. */
LogItem item_parse(const char *line);

/* The same for the lines that mean something only within a console report. `body` is where the prefix ends. */
LogItem item_parse_within(const char *line, const char *body);

void item_deinit(LogItem *item);

/* Reads a build ID or a GUID, in braces or not, that ends at `end`. It may be empty. */
bool logged_module_read_id(LoggedModule *module, const char *at, const char *end);
