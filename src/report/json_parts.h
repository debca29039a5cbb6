/* What the JSON reports are made of. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "model/finding.h"

enum { JSON_FORMAT = 1 };

/* Invalid UTF-8 becomes U+FFFD. */
json_t *text_value(const char *text);

/* NULL and false leave the key out. */
void set_text(json_t *object, const char *key, const char *text);
void set_flag(json_t *object, const char *key, bool flag);
void set_number(json_t *object, const char *key, uint64_t number);
void set_address(json_t *object, const char *key, Address address);

/* With no key, `object` is an array to append to. */
json_t *add_object(json_t *object, const char *key);
json_t *add_array(json_t *object, const char *key);

void fill_finding(json_t *object, const Finding *finding);
void fill_frame(json_t *object, const Frame *frame);
void add_frames(json_t *object, const char *key, const CallStack *stack);
void add_texts(json_t *object, const char *key, const TextList *texts);
void add_notes(json_t *object, const TextList *notes);

/* Takes over the value. `flags` are Jansson's. */
void write_indented(FILE *stream, json_t *value, size_t flags);

/* Writes "format", "findings" and the keys of `rest`, which it takes over. */
void write_document(FILE *stream, const FindingList *findings, json_t *rest);

/* The same, but more members may follow, and then the closing brace. */
void begin_document(FILE *stream, const FindingList *findings, json_t *rest);
