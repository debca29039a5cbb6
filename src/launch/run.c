#include "launch/run.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "diagnose/focus.h"
#include "diagnose/record_reader.h"
#include "launch/exception_records.h"
#include "launch/interop_records.h"
#include "launch/ledger.h"
#include "launch/managed_frames.h"
#include "launch/prepare.h"
#include "launch/server.h"
#include "layout/config.h"
#include "target/spawn.h"

typedef struct {
    const Options *options;
    const RunObserver *observer;
    RunResult *result;
    Ledger ledger;
    const Server *server;
    FrameNamer namer;
    TextList naming_notes; /* for the next new finding */
    TextList gaps;         /* in what is checked, that have been told */
    int failure;           /* the status that the first error or leak asks for, or 0 */
    bool lost_record;      /* a process had something to report, and we could not read it */
} Session;

static void tell(const Session *session, Error *error)
{
    session->observer->message(error->message, session->observer->context);
    error_destroy(error);
}

/* `error` may be NULL. */
static void tell_once(Session *session, Error *error)
{
    if (!error || text_list_has(&session->gaps, error->message)) {
        error_destroy(error);
        return;
    }
    *VECTOR_ADD(&session->gaps) = copy_text(error->message);
    tell(session, error);
}

static void tell_lines(const Session *session, const char *text)
{
    AUTO_FREE char *copy = copy_text(text);
    for (char *rest = NULL, *line = strtok_r(copy, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        session->observer->message(line, session->observer->context);
}

static void note_unchecked(Session *session, const char *program, Obstacle obstacle)
{
    AUTO_FREE char *resolved = realpath(program, NULL);
    program = resolved ? resolved : program;
    VECTOR_EACH (known, &session->result->unchecked)
        if (strcmp(known->program, program) == 0)
            return;
    char message[2 * PATH_MAX];
    Writer writer = WRITER_OVER(message);
    obstacle_explain(&writer, obstacle, program);
    *VECTOR_ADD(&session->result->unchecked) = (Unchecked){copy_text(program), obstacle, copy_text(message)};
    session->observer->message(message, session->observer->context);
}

static void offer_process(const Session *session, const Finding *finding)
{
    int pid = server_find_client(session->server, finding->pid);
    if (pid)
        session->observer->parked(pid, finding, session->observer->context);
    else
        tell(session, error_create(0,
                                   "cannot %s process %d: it has ended, may not be read, or shares that ID with one "
                                   "in another PID namespace",
                                   session->options->dump ? "dump" : "debug", finding->pid));
}

/* The record comes first, since printing may block. */
static Reply note_finding(Session *session, const Record *record, const Options *options)
{
    const Incident *incident = &record->incident;
    LedgerEntry entry = ledger_enter(&session->ledger, record, options, &session->naming_notes);
    bool is_lost =
        incident->kind == KIND_FD_LEAK || (incident->kind == KIND_LEAK && incident->leak.leak_class == LEAK_DIRECT);
    if (entry.finding && !session->failure &&
        (kind_fails_run(incident->kind) || (is_lost && options->leaks == LEAKS_FAIL)))
        session->failure = (int)options->error_exitcode;
    if (entry.is_new) {
        text_list_deinit(&session->naming_notes);
        session->naming_notes = (TextList){0};
    }
    int stored = entry.is_new && options->out ? record_store(options->out, record) : 0;
    if (entry.is_new && !kind_is_leak(incident->kind)) /* leaks are told together, at the end */
        session->observer->finding(entry.finding, session->observer->context);
    if (entry.is_new && entry.finding && !kind_is_leak(incident->kind) && !kind_is_note(incident->kind) &&
        (options->dump || options->gdb))
        offer_process(session, entry.finding);
    if (stored < 0)
        tell(session, error_create(-stored, "cannot keep the record in %s", options->out));
    bool fatal = incident_is_fatal(&record->incident, options->keep_going || !entry.finding);
    session->result->ended_early |= fatal;
    return (Reply){fatal ? ANSWER_DIE : ANSWER_CONTINUE, entry.tally};
}

static Options options_of_program(const Options *common, const Record *record, char storage[MAX_CONFIG_BYTES])
{
    Options own = *common;
    config_apply(&own, record->program, record->invoked, storage);
    own.keep_going |= own.production;
    own.log = own.log != common->log ? own.log : NULL;
    return own;
}

static Reply handle_request(const char *json, size_t size, void *context)
{
    Session *session = context;
    ParsedRecord *parsed;
    Error *error = record_parse(json, size, &parsed);
    if (error) {
        session->lost_record = true;
        tell(session, error);
        return (Reply){session->options->keep_going ? ANSWER_CONTINUE : ANSWER_DIE, NO_TALLY};
    }
    const Record *record = &parsed->record;
    if (record->type == RECORD_BINDING)
        tell_once(session, judge_binding(&session->namer, parsed));
    name_managed_frames(&session->namer, parsed, &session->naming_notes);
    char storage[MAX_CONFIG_BYTES];
    Options own = options_of_program(session->options, record, storage);
    Reply reply = {ANSWER_CONTINUE, NO_TALLY};
    if (record->type == RECORD_UNCHECKED) {
        note_unchecked(session, record->program, record->obstacle);
    } else if (record->type == RECORD_SITE) {
        CLEANUP(call_stack_deinit)
        CallStack site = symbolize_stack(session->ledger.symbolizer, &record->stacks[ROLE_ALLOCATED], record->modules,
                                         record->pid, NULL);
        reply.answer = focus_matches(&own.focus, &site) ? ANSWER_FOCUS : ANSWER_CONTINUE;
    } else if (record->type == RECORD_MESSAGE) {
        tell_lines(session, record->message);
    } else if (record->type == RECORD_STATISTICS) {
        ledger_enter_statistics(&session->ledger, record);
    } else if (record->type == RECORD_FINDING) {
        if (options_check(&own, CHECK_INTEROP))
            tell_once(session, explain_finding(&session->namer, parsed));
        explain_exception(&session->namer, parsed);
        reply = note_finding(session, record, &own);
    }
    parsed_record_destroy(parsed);
    return reply;
}

static void add_totals(Session *session, const ServerTotals *totals)
{
    RunResult *result = session->result;
    result->processes = totals->counters[COUNTER_PROCESSES];
    result->blocks = totals->counters[COUNTER_BLOCKS];
    result->paged_blocks = totals->counters[COUNTER_PAGED];
    result->guards_refused = totals->counters[COUNTER_GUARDS_REFUSED];
    result->focused_blocks = totals->counters[COUNTER_FOCUSED];
    result->focus_missed = session->options->focus.count > 0 && result->focused_blocks == 0;
    for (CheckId check = 0; check < CHECK_COUNT; check++)
        result->checks |= (uint64_t)(totals->counters[COUNTER_CHECKS + check] > 0) << check;
    result->left_running = totals->in_use;
    result->leak_checks = totals->counters[COUNTER_LEAK_CHECKS];
    result->failed_leak_checks = totals->counters[COUNTER_LEAK_CHECKS_FAILED];
    ledger_close(&session->ledger, totals);
}

/* Success must never come from a run in which nothing was looked at. */
static int exit_status(const Session *session)
{
    const RunResult *result = session->result;
    bool leaks_matter = session->options->leaks == LEAKS_FAIL;
    if (session->failure)
        return session->failure;
    bool has_unlisted_leak =
        leaks_matter && !session->options->config_text && result->leak_totals[LEAK_DIRECT].blocks > 0;
    if (has_unlisted_leak && session->options->error_exitcode != 0)
        return (int)session->options->error_exitcode;
    bool blind = result->processes == 0 || session->lost_record || (leaks_matter && result->failed_leak_checks > 0);
    return result->program_status == 0 && blind ? STATUS_OWN_FAILURE : result->program_status;
}

static Error *start_program(Session *session, const Server *server, char *const *arguments, const char *path,
                            Child *child)
{
    Obstacle obstacle = program_obstacle(path);
    AUTO_FREE char **environment = NULL;
    Error *error = prepare_environment(session->options, server_address(server), obstacle, &environment);
    if (error)
        return error;
    if (obstacle != OBSTACLE_NONE)
        note_unchecked(session, path, obstacle);
    return child_spawn(child, arguments, environment, &session->result->status);
}

static void session_deinit(Session *session)
{
    frame_namer_deinit(&session->namer);
    text_list_deinit(&session->naming_notes);
    text_list_deinit(&session->gaps);
    ledger_deinit(&session->ledger);
}

Error *launch_run(const Options *options, char *const *arguments, const RunObserver *observer, RunResult *result)
{
    *result =
        (RunResult){.status = STATUS_OWN_FAILURE, .crash_only = options->crash_only, .sampled = options->production};
    CLEANUP(session_deinit) Session session = {.options = options, .observer = observer, .result = result};
    Server *server;
    Error *error = ledger_init(&session.ledger, options, result);
    if (error || (error = server_create(&server)))
        return error;
    session.server = server;
    session.namer = (FrameNamer){.server = server, .symbolizer = session.ledger.symbolizer};
    if (options->dump || options->gdb)
        server_set_slow(server);
    if (options->gdb)
        server_ask_to_attach(server);
    char path[PATH_MAX];
    if (!program_find(arguments[0], getenv("PATH"), path, sizeof path))
        path[0] = '\0';

    AUTO_FREE ServerTotals *totals = NEW(ServerTotals);
    Child child;
    error = start_program(&session, server, arguments, path, &child);
    bool started = !error;
    if (!started || (error = server_start(server, handle_request, &session))) {
        server_destroy(server, totals);
        if (started) /* it reports by itself now */
            child_wait(&child);

        return error;
    }

    bool private_allocator = !options->crash_only && has_private_allocator(path);
    int status = child_wait(&child);
    server_destroy(server, totals);

    add_totals(&session, totals);
    result->killed_by = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    result->ended_early |= result->killed_by != 0;
    result->program_status = result->killed_by ? 128 + result->killed_by : WEXITSTATUS(status);
    result->interrupted = child.interrupted && result->killed_by == SIGINT;
    result->misaligned = options->align < _Alignof(max_align_t) && result->program_status != 0 &&
                         run_result_count(result, kind_is_heap_error) == 0;
    if (private_allocator)
        note_unchecked(&session, path, OBSTACLE_PRIVATE_ALLOCATOR);
    if (result->processes == 0 && result->unchecked.count == 0)
        note_unchecked(&session, path, OBSTACLE_AGENT_NOT_LOADED);
    result->status = exit_status(&session);
    return NULL;
}
