/* Reads the JSON form of a record. It comes from a process whose memory is corrupt, so nothing in it is trusted. */
#pragma once

#include "base/error.h"
#include "model/finding.h"

typedef struct {
    Record record;
    TextList strings; /* what the record points to */
    struct json_t *threads;
    RecordThread thread;
    VECTOR(ManagedPlace *) places;

    /* If set, it is given the stack of each of a crash's threads, as that is read. */
    void (*amend_stack)(void *context, RecordStack *stack);
    void *amend_context;
} ParsedRecord;

Error *record_parse(const char *json, size_t size, ParsedRecord **parsed);
void parsed_record_destroy(ParsedRecord *parsed);
