#include "cli/dump_file.h"

#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

#include "cli/files.h"
#include "cli/managed_mini.h"
#include "dump/relay.h"

Error *dump_file_check(const DumpDestination *destination)
{
    AUTO_FREE char *file = copy_text(destination->output);
    if (is_standard_output(file) || (file && access(file, W_OK) == 0))
        return NULL;
    const char *folder = file ? dirname(file) : destination->folder ? destination->folder : ".";
    Error *error = destination->folder ? make_folder(folder) : NULL;
    return error || access(folder, W_OK) == 0 ? error : error_create(errno, "cannot write into %s", folder);
}

static Error *open_output(const DumpDestination *destination, int pid, Result *result, DumpOutput *output)
{
    Error *error = destination->output ? result_open(result, destination->output, true)
                                       : result_open_numbered(result, destination->folder, pid,
                                                              destination->compress ? ".core.zst" : ".core");
    if (error)
        return error;
    *output = (DumpOutput){.fd = fileno(result->stream),
                           .form = destination->compress ? DUMP_COMPRESSED
                                   : result->file        ? DUMP_SPARSE
                                                         : DUMP_PLAIN};
    return isatty(output->fd) ? error_create(0, "a dump is not written to a terminal; redirect it, or give a file")
                              : NULL;
}

Error *dump_file_relay(int *pid, const DumpDestination *destination, DumpSummary *summary)
{
    *summary = (DumpSummary){0};
    CLEANUP(result_close) Result result = {0};
    CLEANUP(relay_deinit) Relay relay = {0};
    DumpOutput output;
    signal(SIGXFSZ, SIG_IGN);
    Error *error = relay_init(&relay, STDIN_FILENO);
    *pid = *pid ? *pid : relay.pid;
    if (error || (error = dump_file_check(destination)) || (error = open_output(destination, *pid, &result, &output)) ||
        (error = relay_store(&relay, &output)))
        return error;
    AUTO_FREE char *path = copy_text(result.path);
    if (output.code || relay.stored == 0)
        return error_create(output.code ? output.code : ENOSPC, "cannot write to %s", path);
    if ((error = result_commit(&result)))
        return error;
    *summary = (DumpSummary){copy_text(path), .memory_bytes = relay.stored};
    if (relay.lacks_room)
        return error_create(0, "%s is truncated, as its file system is nearly full", path);
    return relay.stored < relay.whole_size
               ? error_create(0, "%s is truncated, as its input ended after %lu of %lu bytes", path, relay.stored,
                              relay.whole_size)
               : NULL;
}

Error *dump_file_write(Tracer *tracer, const DumpRequest *request, const DumpDestination *destination,
                       DumpSummary *summary)
{
    *summary = (DumpSummary){0};
    CLEANUP(result_close) Result result = {0};
    DumpOutput output;
    Error *error = open_output(destination, target_pid(tracer->target), &result, &output);
    if (error)
        return error;
    AUTO_FREE char *path = copy_text(result.path);
    sighandler_t usual = signal(SIGXFSZ, SIG_IGN);
    DumpSummary written;
    CLEANUP(managed_mini_destroy) ManagedMini *mini = request->mini ? managed_mini_prepare(tracer) : NULL;
    DumpRequest whole = *request;
    whole.want_more = mini ? managed_mini_want : NULL;
    whole.context = mini;
    error = dump_write(tracer, &whole, &output, &written);
    if (!error)
        error = output.code ? error_create(output.code, "cannot write to %s", path) : result_commit(&result);
    signal(SIGXFSZ, usual);
    if (error)
        return error;
    *summary = written;
    summary->path = copy_text(path);
    return NULL;
}

typedef struct {
    DumpRequest request;
    const DumpDestination *destination;
    DumpSummary *summary;
} Order;

static Error *carry_out(Tracer *tracer, void *context)
{
    const Order *order = context;
    return dump_file_write(tracer, &order->request, order->destination, order->summary);
}

static siginfo_t signal_of(const Finding *finding)
{
    if (!kind_is_crash(finding->incident.kind))
        return (siginfo_t){0};
    siginfo_t signal = {.si_signo = finding->incident.signal, .si_code = finding->crash.facts.code};
    if (signal.si_code > 0)
        signal.si_addr = (void *)finding->incident.address;
    else
        signal.si_pid = finding->crash.facts.sender ? finding->crash.facts.sender : finding->pid;
    return signal;
}

Error *dump_file_write_finding(int pid, const Finding *finding, const DumpDestination *destination,
                               DumpSummary *summary)
{
    *summary = (DumpSummary){0};
    size_t count = finding->crash.threads.count;
    AUTO_FREE ThreadPlace *places = allocate(count, sizeof *places);
    for (size_t i = 0; i < count; i++) {
        const ThreadState *thread = &finding->crash.threads.items[i];
        places[i].tid = thread->stack.tid;
        memcpy(places[i].registers.values, thread->registers, sizeof thread->registers);
    }
    Order order = {{.inner_ids = true,
                    .first_tid = finding->stacks[ROLE_ACCESS].tid,
                    .signal = signal_of(finding),
                    .places = places,
                    .place_count = count},
                   destination,
                   summary};
    CLEANUP(target_close) Target *target = NULL;
    Error *error = target_open_process(pid, &target);
    return error ? error : tracer_run(target, (Interests){0}, carry_out, &order);
}

char *dump_file_describe(const DumpSummary *summary)
{
    AUTO_FREE char *loss =
        format_text("; %zu KB could not be read, and are zeros in the dump", (size_t)summary->unreadable_bytes / KIB);
    return format_text("wrote %s: %zu thread%s and %.1f MB of memory; the process stood still for %.1f ms%s",
                       is_standard_output(summary->path) ? "the dump" : summary->path, summary->threads,
                       summary->threads == 1 ? "" : "s", (double)summary->memory_bytes / MIB,
                       (double)summary->pause_nanoseconds / 1e6, summary->unreadable_bytes ? loss : "");
}
