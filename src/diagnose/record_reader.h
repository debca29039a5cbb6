/* Reads the JSON form of a record. It comes from a process whose memory is corrupt, so nothing in it is trusted. */
#pragma once

#include "base/error.h"
#include "dotnet/frames.h"
#include "model/finding.h"

typedef struct {
    Record record;
    TextList strings; /* what the record points to */
    struct json_t *threads;
    RecordThread thread;
    VECTOR(ManagedPlace *) places;
    ManagedCode *managed; /* names the stack of each of a crash's threads, as that is read; or NULL */
} ParsedRecord;

Error *record_parse(const char *json, size_t size, ParsedRecord **parsed);
void parsed_record_destroy(ParsedRecord *parsed);

/* Names the record's .NET frames. A crash's threads get theirs as they are read, so `code` must outlive the record. */
void parsed_record_name_managed(ParsedRecord *parsed, ManagedCode *code);

/* Takes over a text, so that the record may point to it. */
const char *parsed_record_keep(ParsedRecord *parsed, char *text);
