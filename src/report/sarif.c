#include "report/sarif.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "model/signature.h"
#include "report/json_parts.h"

#define SCHEMA "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
#define ROOT_NAME "SRCROOT"

static const char *const meanings[KIND_COUNT] = {
    [KIND_HEAP_OVERFLOW] = "An access beyond the end of a heap block",
    [KIND_HEAP_UNDERFLOW] = "An access before the start of a heap block",
    [KIND_USE_AFTER_FREE] = "A use of a block that has been freed",
    [KIND_DOUBLE_FREE] = "A block is freed twice",
    [KIND_INVALID_FREE] = "A free of a pointer that no allocation returned",
    [KIND_MISMATCHED_FREE] = "A block is released in a way that does not match its allocation",
    [KIND_INVALID_ACCESS] = "An access to the heap, outside every block",
    [KIND_CRASH] = "A signal ends the process",
    [KIND_LEAK] = "Blocks that are never freed",
    [KIND_OUT_OF_MEMORY] = "An allocation fails",
    [KIND_STACK_OVERFLOW] = "A thread runs out of stack",
    [KIND_DEADLOCK] = "Threads wait for each other",
    [KIND_LOCK_ORDER] = "Locks are taken in orders that can deadlock",
    [KIND_LOCK_MISUSE] = "A lock is used against its rules",
    [KIND_FD_MISUSE] = "A descriptor is used or closed by one who does not own it",
    [KIND_FD_LEAK] = "Descriptors that are never closed",
    [KIND_USE_AFTER_UNLOAD] = "A use of a library that has been unloaded",
    [KIND_UNSAFE_UNLOAD] = "A library is unloaded while it is in use",
    [KIND_DUPLICATE_LIBRARY] = "Two copies of one library are loaded",
    [KIND_LOAD_FAILURE] = "A library or entry point cannot be loaded",
    [KIND_PINVOKE_MISMATCH] = "A P/Invoke disagrees with its native function",
    [KIND_MARSHAL_MISUSE] = "Marshalled memory is freed twice, or by the wrong side",
    [KIND_ORPHANED_LOCK] = "The holder of a lock is gone",
    [KIND_CONTENTION] = "Many threads wait for one lock",
    [KIND_HEAP_CORRUPTION] = "The heap's own structures are damaged",
    [KIND_FRAGMENTATION] = "Much of the heap is free, but cannot be given back",
    [KIND_LIMIT] = "The process is close to one of its limits",
    [KIND_GROWTH] = "A static or an event keeps much memory alive",
    [KIND_HANDLE_LEAK] = "GC handles that are never freed",
    [KIND_ASSEMBLY_LEAK] = "Dynamic assemblies pile up",
    [KIND_UNHANDLED_EXCEPTION] = "An exception is not caught",
    [KIND_BLOCKED_FINALIZER] = "The finalizer thread is blocked",
    [KIND_STARVATION] = "The thread pool's workers are all blocked",
    [KIND_ASYNC_HANG] = "Async methods wait for something that does not come",
    [KIND_STALL] = "A thread is stuck in the kernel",
};

typedef struct {
    const Finding *finding;
    uint64_t signature;
    unsigned line;
    size_t occurrence; /* among those with its signature, by their lines */
} Entry;

/* Braces would be placeholders, and "[a](b)" a link. */
static void set_message(json_t *object, const char *key, const char *text)
{
    size_t capacity = 2 * strlen(text) + 1;
    AUTO_FREE char *plain = allocate(capacity, 1);
    Writer writer = writer_over(plain, capacity);
    for (bool has_link = strstr(text, "]("); *text; writer_char(&writer, *text++)) {
        if (*text == '{' || *text == '}')
            writer_char(&writer, *text);
        else if (has_link && strchr("[]\\", *text))
            writer_char(&writer, '\\');
    }
    set_text(add_object(object, key), "text", plain);
}

static void set_uri(json_t *object, const char *path)
{
    size_t capacity = 3 * strlen(path) + sizeof "file://";
    AUTO_FREE char *uri = allocate(capacity, 1);
    Writer writer = writer_over(uri, capacity);
    writer_text(&writer, *path == '/' ? "file://" : "");
    for (; *path; path++) {
        if ((*path > 0 && isalnum((unsigned char)*path)) || strchr("/-._~", *path))
            writer_char(&writer, *path);
        else
            writer_format(&writer, "%%%02x", (unsigned char)*path);
    }
    set_text(object, "uri", uri);
}

/* Code scanning knows files by their paths in the repository, so "build/../src/a.c" will not do. */
static void set_file(json_t *location, const char *root, const char *path)
{
    AUTO_FREE char *real = *path == '/' ? realpath(path, NULL) : NULL;
    const char *within = text_after(real ? real : path, root);
    json_t *artifact = add_object(location, "artifactLocation");
    set_uri(artifact, within ? within : real ? real : path);
    set_text(artifact, "uriBaseId", within ? ROOT_NAME : NULL);
}

static void fill_location(json_t *location, const char *root, const Frame *frame)
{
    json_t *place = frame->file || frame->module ? add_object(location, "physicalLocation") : NULL;
    if (place)
        set_file(place, root, frame->file ? frame->file : frame->module);
    if (frame->file && frame->line)
        set_number(add_object(place, "region"), "startLine", frame->line);
    if (!frame->function)
        return;
    json_t *function = add_object(add_array(location, "logicalLocations"), NULL);
    set_text(function, "fullyQualifiedName", frame->function);
    set_text(function, "kind", "function");
}

static const Frame *own_frame(const CallStack *stack)
{
    return stack_telling_frame(stack, &(bool){false});
}

static const Frame *main_frame(const Finding *finding)
{
    const Frame *frame = own_frame(finding_telling_stack(finding));
    frame = frame ? frame : own_frame(&finding->stacks[ROLE_ALLOCATED]);
    VECTOR_EACH (evidence, &finding->evidence)
        frame = frame ? frame : own_frame(&evidence->stack);
    return frame;
}

static void add_stack(json_t *result, const char *root, const char *heading, const CallStack *stack)
{
    const Frame *own = own_frame(stack);
    if (!own)
        return;
    json_t *places = json_object_get(result, "relatedLocations"), *related = add_object(places, NULL),
           *object = add_object(json_object_get(result, "stacks"), NULL), *frames = add_array(object, "frames");
    set_number(related, "id", json_array_size(places));
    set_message(related, "message", heading);
    fill_location(related, root, own);
    set_message(object, "message", heading);
    VECTOR_EACH (frame, &stack->frames) {
        json_t *entry = add_object(frames, NULL);
        fill_location(add_object(entry, "location"), root, frame);
        set_text(entry, "module", frame->module ? path_basename(frame->module) : NULL);
    }
}

static void add_stacks(json_t *result, const char *root, const Finding *finding)
{
    json_t *stacks = add_array(result, "stacks");
    add_array(result, "relatedLocations");
    for (StackRole role = 0; role < ROLE_NEIGHBOUR; role++)
        add_stack(result, root, role_names[role], &finding->stacks[role]);
    VECTOR_EACH (evidence, &finding->evidence) {
        AUTO_FREE char *heading = format_text("%zu. %s", json_array_size(stacks) + 1, evidence->text);
        add_stack(result, root, heading, &evidence->stack);
    }
}

static const char *level_of(const Incident *incident)
{
    Kind kind = incident->kind;
    if (kind_is_note(kind) || (kind == KIND_LEAK && incident->leak.leak_class != LEAK_DIRECT))
        return "note";
    return kind_is_leak(kind) || kind == KIND_CONTENTION || kind == KIND_FRAGMENTATION || kind == KIND_LIMIT ||
                   kind == KIND_GROWTH
               ? "warning"
               : "error";
}

static json_t *result_of(const Entry *entry, const char *root)
{
    const Finding *finding = entry->finding;
    json_t *result = json_object();
    set_text(result, "ruleId", kind_names[finding->incident.kind]);
    set_text(result, "level", level_of(&finding->incident));
    AUTO_FREE char *message = format_text("%s: %s.%s%s", incident_title(&finding->incident), finding->verdict,
                                          finding->next ? " Next: " : "", finding->next ? finding->next : "");
    set_message(result, "message", message);
    const Frame *frame = main_frame(finding);
    if (frame || finding->program)
        fill_location(add_object(add_array(result, "locations"), NULL), root,
                      frame ? frame : &(Frame){.module = finding->program});
    add_stacks(result, root, finding);
    json_object_set_new(add_object(result, "partialFingerprints"), "inquestSignature/v1",
                        json_sprintf("%016lx:%zu", entry->signature, entry->occurrence));
    set_number(result, "occurrenceCount", max_u64(finding->count, 1));
    return result;
}

static int by_finding(const void *left, const void *right)
{
    const Entry *a = left, *b = right;
    return (a->finding > b->finding) - (a->finding < b->finding);
}

static int by_signature(const void *left, const void *right)
{
    const Entry *a = left, *b = right;
    if (a->signature != b->signature)
        return a->signature < b->signature ? -1 : 1;
    return a->line != b->line ? (a->line > b->line) - (a->line < b->line) : by_finding(a, b);
}

static Entry *list_entries(const FindingList *findings)
{
    Entry *entries = allocate(findings->count + 1, sizeof *entries);
    for (size_t i = 0; i < findings->count; i++) {
        CLEANUP(signature_deinit) Signature signature = signature_of_finding(&findings->items[i]);
        const Frame *frame = main_frame(&findings->items[i]);
        entries[i] = (Entry){&findings->items[i], signature.hash, frame ? frame->line : 0, 1};
    }
    qsort(entries, findings->count, sizeof *entries, by_signature);
    for (size_t i = 1; i < findings->count; i++)
        entries[i].occurrence += entries[i].signature == entries[i - 1].signature ? entries[i - 1].occurrence : 0;
    qsort(entries, findings->count, sizeof *entries, by_finding);
    return entries;
}

static json_t *all_but_results(const char *root, const TextList *gaps, bool complete)
{
    json_t *run = json_object(), *driver = add_object(add_object(run, "tool"), "driver"),
           *rules = add_array(driver, "rules"), *invocation = add_object(add_array(run, "invocations"), NULL),
           *notifications = add_array(invocation, "toolExecutionNotifications");
    set_text(driver, "name", "inquest");
    set_text(driver, "version", INQUEST_VERSION);
    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        json_t *rule = kind_names[kind] ? add_object(rules, NULL) : NULL;
        if (rule) {
            set_text(rule, "id", kind_names[kind]);
            set_message(rule, "shortDescription", meanings[kind] ? meanings[kind] : kind_names[kind]);
        }
    }
    json_object_set_new(invocation, "executionSuccessful", json_boolean(complete));
    VECTOR_EACH (gap, gaps)
        set_message(add_object(notifications, NULL), "message", *gap);
    set_uri(add_object(add_object(run, "originalUriBaseIds"), ROOT_NAME), root);
    return run;
}

void sarif_write(FILE *stream, const FindingList *findings, const TextList *gaps, bool complete)
{
    AUTO_FREE char *folder = getcwd(NULL, 0), *root = format_text("%s/", folder && folder[1] ? folder : "");
    AUTO_FREE Entry *entries = list_entries(findings);
    fputs("{\"$schema\": \"" SCHEMA "\", \"version\": \"2.1.0\", \"runs\": [{\"results\": [", stream);
    for (size_t i = 0; i < findings->count; i++) {
        fputs(i ? ", " : "", stream);
        write_indented(stream, result_of(&entries[i], root), 0);
    }
    fputs("],", stream);
    write_indented(stream, all_but_results(root, gaps, complete), JSON_EMBED);
    fputs("}]}\n", stream);
}

void sarif_write_run(FILE *stream, const RunResult *result)
{
    CLEANUP(text_list_deinit) TextList gaps = {0};
    VECTOR_EACH (unchecked, &result->unchecked)
        *VECTOR_ADD(&gaps) = copy_text(unchecked->message);
    if (result->failed_leak_checks > 0)
        *VECTOR_ADD(&gaps) = copy_text("leaks could not be checked in every process");
    bool complete = result->processes > 0 && gaps.count == 0 && !(result->killed_by && result->findings.count == 0);
    if (result->ended_early && !result->crash_only)
        *VECTOR_ADD(&gaps) = copy_text("a process was ended before its check for leaks");
    sarif_write(stream, &result->findings, &gaps, complete);
}
