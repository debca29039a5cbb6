/* The data of a profile's page; html/samples.js reads it. Text is given by its place in "strings". */
#include "report/html.h"

#include <stdlib.h>

#include "base/text.h"
#include "report/html_page.h"
#include "report/json_parts.h"
#include "report/profile.h"
#include "report/profile_names.h"
#include "report/strings.h"
#include "report/text_parts.h"

extern const HtmlAsset html_profile_html, html_profile_css, html_samples_js, html_flame_js, html_timeline_js,
    html_entries_js, html_profile_js;

/* There can be millions of numbers, so lists of them are strings: five bits to a character, the lowest first. */
enum { DIGIT_BITS = 5, DIGITS = 1 << DIGIT_BITS, LAST_DIGIT = '?', INNER_DIGIT = LAST_DIGIT + DIGITS };
enum { MICROSECOND = 1000 };

typedef VECTOR(char) Numbers;

typedef struct {
    const Profile *profile;
    json_t *data;
    StringTable strings;
    Index frame_places;
    Numbers frames;
} Page;

static void pack(Numbers *numbers, uint64_t number)
{
    for (; number >= DIGITS; number >>= DIGIT_BITS)
        *VECTOR_ADD(numbers) = (char)(INNER_DIGIT + number % DIGITS);
    *VECTOR_ADD(numbers) = (char)(LAST_DIGIT + number);
}

static void pack_text(Page *page, Numbers *numbers, const char *text)
{
    pack(numbers, string_table_add(&page->strings, text));
}

/* Frees the numbers. */
static void set_numbers(json_t *object, const char *key, Numbers numbers)
{
    json_object_set_new(object, key, json_stringn_nocheck(numbers.items ? numbers.items : "", numbers.count));
    free(numbers.items);
}

static void set_string(Page *page, json_t *object, const char *key, const char *text)
{
    set_number(object, key, string_table_add(&page->strings, text));
}

/* A frame is its name, its place, and whether it is the system's. */
static size_t frame_place(Page *page, const Frame *frame)
{
    size_t next = page->frame_places.count, place = index_intern(&page->frame_places, frame_hash(0, frame), next);
    if (place == next) {
        AUTO_FREE char *name = frame_label(frame), *where = place_of(frame);
        pack_text(page, &page->frames, name);
        pack_text(page, &page->frames, where);
        pack(&page->frames, frame_is_system(frame));
    }
    return place;
}

/* Each is its depth and its frames, innermost first. */
static void add_stacks(Page *page)
{
    Numbers stacks = {0};
    VECTOR_EACH (stack, &page->profile->stacks) {
        pack(&stacks, stack->frames.count + stack_is_rootless(stack));
        VECTOR_EACH (frame, &stack->frames)
            pack(&stacks, frame_place(page, frame));
        if (stack_is_rootless(stack))
            pack(&stacks, frame_place(page, &(Frame){.function = UNKNOWN_ROOT}));
    }
    set_numbers(page->data, "stacks", stacks);
    set_numbers(page->data, "frames", page->frames);
}

static void add_threads(Page *page)
{
    Numbers threads = {0};
    VECTOR_EACH (thread, &page->profile->threads)
        pack_text(page, &threads, thread->name);
    set_numbers(page->data, "threads", threads);
}

static void add_situations(Page *page)
{
    Numbers situations = {0};
    VECTOR_EACH (situation, &page->profile->situations) {
        AUTO_FREE char *label = situation_label(situation);
        pack(&situations, situation->stack);
        pack(&situations, situation->activity);
        pack_text(page, &situations, label);
    }
    set_numbers(page->data, "situations", situations);
}

/* A spell's first probe is counted from that of the spell before. */
static void add_spells(Page *page)
{
    Numbers spells = {0};
    uint32_t first = 0;
    VECTOR_EACH (spell, &page->profile->spells) {
        pack(&spells, spell->thread);
        pack(&spells, spell->situation);
        pack(&spells, spell->first - first);
        pack(&spells, spell->count);
        first = spell->first;
    }
    set_numbers(page->data, "spells", spells);
}

static void add_probes(Page *page)
{
    const Profile *profile = page->profile;
    Numbers probes = {0};
    VECTOR_EACH (probe, &profile->probes) {
        pack(&probes, probe->time / MICROSECOND);
        pack(&probes, probe->in_run_queue / MICROSECOND);
        pack(&probes, probe->throttled / MICROSECOND);
    }
    set_numbers(page->data, "probes", probes);
    set_number(page->data, "start", profile->start / MICROSECOND);
    set_number(page->data, "interval", profile->interval / MICROSECOND);
    set_flag(page->data, "timed", profile->timed);
    set_flag(page->data, "scheduled", profile->scheduled);
    set_flag(page->data, "limited", profile->limited);
    if (profile->stall.happened) {
        json_t *stall = add_object(page->data, "stall");
        set_number(stall, "first", profile->stall.first);
        set_number(stall, "count", profile->stall.count);
    }
}

static void set_stack_counts(json_t *object, const char *key, const StackCounts *counts)
{
    Numbers numbers = {0};
    VECTOR_EACH (count, counts) {
        pack(&numbers, count->stack);
        pack(&numbers, count->samples);
    }
    set_numbers(object, key, numbers);
}

static void add_entries(Page *page)
{
    json_t *entries = add_array(page->data, "entries");
    VECTOR_EACH (entry, &page->profile->entries) {
        json_t *object = add_object(entries, NULL);
        set_number(object, "activity", entry->activity);
        set_string(page, object, "title", entry->title);
        set_number(object, "samples", entry->samples);
        set_number(object, "threads", entry->threads);
        set_number(object, "longest", entry->longest / MICROSECOND);
        set_number(object, "probes", entry->probes);
        set_stack_counts(object, "stacks", &entry->stacks);
        set_stack_counts(object, "holders", &entry->holders);
        set_text(object, "unheld", entry->why_unheld);
    }
}

static void add_summary(Page *page)
{
    const Profile *profile = page->profile;
    const char *program = profile->program ? path_basename(profile->program) : NULL;
    AUTO_FREE char *verdict = profile_verdict(profile);
    AUTO_FREE char *title = format_text("%s%sinquest profile", program ? program : "", program ? " - " : "");
    set_text(page->data, "title", title);
    set_string(page, page->data, "verdict", verdict);
    set_string(page, page->data, "program", program);
    set_number(page->data, "pid", (uint64_t)profile->pid);
    set_number(page->data, "idleThreads", profile->idle_threads);
    Numbers samples = {0}, notes = {0};
    for (size_t i = 0; i < ACTIVITY_COUNT; i++)
        pack(&samples, profile->samples[i]);
    set_numbers(page->data, "samples", samples);
    VECTOR_EACH (note, &profile->notes)
        pack_text(page, &notes, *note);
    set_numbers(page->data, "notes", notes);
}

void html_write_profile(FILE *stream, const Profile *profile, bool show_idle)
{
    static const HtmlPage parts = {
        &html_profile_html,
        &html_profile_css,
        {&html_samples_js, &html_flame_js, &html_timeline_js, &html_entries_js, &html_profile_js}};
    Page page = {profile, .data = json_object()};
    string_table_add(&page.strings, ""); /* so that 0 is none */
    set_flag(page.data, "showIdle", show_idle);
    add_summary(&page);
    add_entries(&page);
    add_probes(&page);
    add_threads(&page);
    add_stacks(&page);
    add_situations(&page);
    add_spells(&page);
    json_t *strings = add_array(page.data, "strings");
    VECTOR_EACH (text, &page.strings.texts)
        json_array_append_new(strings, text_value(*text));
    string_table_deinit(&page.strings);
    index_deinit(&page.frame_places);
    html_write_page(stream, &parts, page.data);
}
