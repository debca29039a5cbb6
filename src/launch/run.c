#include "launch/run.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "diagnose/finding.h"
#include "diagnose/focus.h"
#include "launch/prepare.h"
#include "launch/record_reader.h"
#include "launch/server.h"
#include "target/spawn.h"

typedef struct {
    const Options *options;
    const RunObserver *observer;
    RunResult *result;
    Symbolizer *symbolizer;
    bool lost_record; /* a process had something to report, and we could not read it */
} Session;

static void tell(const Session *session, Error *error)
{
    session->observer->message(error->message, session->observer->context);
    error_destroy(error);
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

/* Returns its index. */
static size_t note_finding(Session *session, const Record *record, const char *json, size_t size)
{
    RunResult *result = session->result;
    VECTOR_EACH (known, &result->findings) {
        if (known->identity == record->identity) {
            known->count++;
            return (size_t)(known - result->findings.items);
        }
    }
    int stored = session->options->out ? record_store(session->options->out, record, json, size) : 0;
    Finding *finding = VECTOR_ADD(&result->findings);
    *finding = diagnose_record(session->symbolizer, record, session->options);
    session->observer->finding(finding, session->observer->context);
    if (stored < 0)
        tell(session, error_create(-stored, "cannot keep the record in %s", session->options->out));
    return result->findings.count - 1;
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
    Reply reply = {ANSWER_CONTINUE, NO_TALLY};
    if (record->type == RECORD_UNCHECKED) {
        note_unchecked(session, record->program, record->obstacle);
    } else if (record->type == RECORD_SITE) {
        CLEANUP(call_stack_deinit) CallStack site = symbolize_stack(session->symbolizer, record, ROLE_ALLOCATED, NULL);
        reply.answer = focus_matches(&session->options->focus, &site) ? ANSWER_FOCUS : ANSWER_CONTINUE;
    } else {
        reply.tally = (uint32_t)min_u64(note_finding(session, record, json, size), NO_TALLY);
        reply.answer =
            incident_is_fatal(&record->incident, session->options->keep_going) ? ANSWER_DIE : ANSWER_CONTINUE;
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
    result->left_running = totals->in_use;
    for (size_t i = 0; i < result->findings.count && i < CHANNEL_TALLIES; i++)
        result->findings.items[i].count += totals->tallies[i];
}

/* Success must never come from a run in which nothing was looked at. */
static int exit_status(const Session *session)
{
    const RunResult *result = session->result;
    if (run_result_heap_errors(result) > 0 && session->options->error_exitcode != 0)
        return (int)session->options->error_exitcode;
    bool blind = result->processes == 0 || session->lost_record;
    return result->program_status == 0 && blind ? STATUS_OWN_FAILURE : result->program_status;
}

/* Returns whether the program was started; if not, `*error` says why. */
static bool start_program(Session *session, const Server *server, char *const *arguments, const char *path,
                          Child *child, Error **error)
{
    Obstacle obstacle = program_obstacle(path);
    AUTO_FREE char **environment = NULL;
    if ((*error = prepare_environment(session->options, server_address(server), obstacle, &environment)))
        return false;
    if (obstacle != OBSTACLE_NONE)
        note_unchecked(session, path, obstacle);
    *error = child_spawn(child, arguments, environment, &session->result->status);
    return !*error;
}

Error *launch_run(const Options *options, char *const *arguments, const RunObserver *observer, RunResult *result)
{
    *result = (RunResult){.status = STATUS_OWN_FAILURE};
    Server *server;
    Error *error = server_create(&server);
    if (error)
        return error;
    char path[PATH_MAX];
    if (!program_find(arguments[0], getenv("PATH"), path, sizeof path))
        path[0] = '\0';
    Session session = {options, observer, result, symbolizer_create(&options->symbols), false};
    AUTO_FREE ServerTotals *totals = NEW(ServerTotals);
    Child child;
    bool started = start_program(&session, server, arguments, path, &child, &error);
    if (!started || (error = server_start(server, handle_request, &session))) {
        server_destroy(server, totals);
        if (started) /* it reports by itself now */
            child_wait(&child);
        symbolizer_destroy(session.symbolizer);
        return error;
    }

    bool private_allocator = has_private_allocator(path);
    int status = child_wait(&child);
    server_destroy(server, totals);
    symbolizer_destroy(session.symbolizer);
    add_totals(&session, totals);
    result->killed_by = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    result->program_status = result->killed_by ? 128 + result->killed_by : WEXITSTATUS(status);
    result->interrupted = child.interrupted && result->killed_by == SIGINT;
    result->misaligned =
        options->align < _Alignof(max_align_t) && result->program_status != 0 && run_result_heap_errors(result) == 0;
    if (private_allocator)
        note_unchecked(&session, path, OBSTACLE_PRIVATE_ALLOCATOR);
    if (result->processes == 0 && result->unchecked.count == 0)
        note_unchecked(&session, path, OBSTACLE_AGENT_NOT_LOADED);
    result->status = exit_status(&session);
    return NULL;
}
