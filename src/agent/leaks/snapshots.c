#include "agent/leaks/snapshots.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/heap/heap.h"
#include "agent/heap/statistics.h"
#include "agent/leaks/view.h"
#include "agent/ranges/ranges.h"
#include "agent/report.h"
#include "agent/signals/signals.h"
#include "agent/uplink.h"
#include "base/escape.h"
#include "base/hash.h"
#include "base/system.h"
#include "census/snapshot_writer.h"
#include "layout/output_file.h"

/* The thread may have little stack. */
typedef struct {
    Sink sink;
    OutputFile file;
    struct utsname machine;
    char message[4 * PATH_MAX + 256];
} Workspace;

static _Atomic uint64_t steps_seen;
static uint64_t first_standard_error;
static const char *folder;

static SnapshotHeader header_now(Workspace *space)
{
    SYSTEM_CALL(SYS_uname, &space->machine);
    return (SnapshotHeader){agent.pid, space->machine.nodename, system_nanoseconds(CLOCK_REALTIME), false};
}

static uint64_t identify_standard_error(void)
{
    struct stat status = {0};
    SYSTEM_CALL(SYS_fstat, STDERR_FILENO, &status);
    return hash_word(status.st_dev, status.st_ino << 16);
}

/* Good news is not worth writing into whatever file has taken the place of standard error. */
static void tell(Workspace *space, const char *what, int error)
{
    Writer message = WRITER_OVER(space->message);
    writer_format(&message, "%s the %s ",
                  !error               ? "wrote"
                  : space->file.fd < 0 ? "cannot write"
                                       : "cannot write all of",
                  what);
    escape_terminal(&message, space->file.path);
    writer_format(&message, "%s%s%s\n", error ? ": " : "", error ? strerrordesc_np(-error) : "",
                  error == -EACCES ? "; give --out a folder that the program's own user may write to" : "");
    bool heard = uplink_is_served() || agent.options.log || identify_standard_error() == first_standard_error;
    if (error || (heard && !agent.options.quiet))
        report_message(space->message);
}

/* What did get written is kept: it holds the largest stacks, and a reader can tell that it is cut short. */
static void finish(Workspace *space, const char *what, bool whole)
{
    int error = space->file.fd < 0 ? space->file.fd : sink_finish(&space->sink);
    int published = space->file.fd < 0 ? 0 : output_file_publish(&space->file);
    tell(space, what, error ? error : published ? published : whole ? 0 : -ENOMEM);
}

static void write_snapshot(Workspace *space)
{
    HeapView view = own_view();
    SnapshotHeader header = header_now(space);
    CLEANUP(census_deinit) Census census;
    bool taken = census_take(&census, &view);
    output_file_create_numbered(&space->file, folder, header.host, agent.pid, ".snapshot");
    sink_init(&space->sink, space->file.fd);
    finish(space, "snapshot", taken && snapshot_write(&space->sink, &header, &census, &view));
}

static void begin_track_file(Workspace *space, const char *suffix)
{
    char name[64];
    Writer writer = WRITER_OVER(name);
    writer_format(&writer, "grtrack-%ld%s", SYSTEM_CALL(SYS_gettid), suffix);
    output_file_create(&space->file, folder, name);
    sink_init(&space->sink, space->file.fd);
}

static void write_track(Workspace *space)
{
    HeapView view = own_view();
    SnapshotHeader header = header_now(space);
    begin_track_file(space, ".modules");
    finish(space, "module list", snapshot_write(&space->sink, &header, NULL, &view));
    begin_track_file(space, ".txt");
    uint64_t frames = agent.options.letters.allocation_frames;
    finish(space, "track", track_write(&space->sink, frames ? frames : agent.options.letters.free_frames, &view));
}

static void write_state(Workspace *space)
{
    HeapView view = own_view();
    CLEANUP(census_deinit) Census census;
    LeakFacts totals[SOURCE_COUNT] = {0};
    if (!census_take(&census, &view))
        return;
    census_totals(&census, totals);
    Writer message = WRITER_OVER(space->message);
    writer_format(&message, "pid %d holds ", agent.pid);
    source_totals_write(&message, totals);
    writer_char(&message, '\n');
    if (agent.options.stats) {
        Statistics statistics = statistics_of_process();
        statistics_write(&message, &statistics);
    }
    report_message(space->message);
}

static void work(void (*job)(Workspace *))
{
    if (agent_in_borrowed_process())
        return;
    uint64_t mask = masks_enter_agent();
    Workspace *space = scratch_map(sizeof *space);
    if (space)
        job(space);
    scratch_unmap(space, sizeof *space);
    masks_leave_agent(mask);
}

static bool wants_track(void)
{
    return agent.options.letters.allocation_frames || agent.options.letters.free_frames;
}

static void on_request(int number)
{
    if ((uint64_t)number == agent.options.snapshot_signal)
        work(write_snapshot);
    if (number == SIGUSR2 && agent.options.letters.active)
        work(write_state);
    if (number == SIGUSR2 && wants_track())
        work(write_track);
}

void snapshots_init(void)
{
    uint64_t asked = agent.options.snapshot_signal ? SIGNAL_BIT(agent.options.snapshot_signal) : 0;
    signals_claim_requests(asked | (agent.options.letters.active ? SIGNAL_BIT(SIGUSR2) : 0), on_request);
    if (!asked && !agent.options.snapshot_growth && !agent.options.snapshot_exit && !agent.options.letters.active)
        return;
    static char first_folder[PATH_MAX]; /* a daemon moves to the root */
    folder = agent.options.out                                                ? agent.options.out
             : SYSTEM_CALL(SYS_getcwd, first_folder, sizeof first_folder) > 0 ? first_folder
                                                                              : NULL;
    first_standard_error = identify_standard_error();
}

static uint64_t steps_now(void)
{
    return agent.options.snapshot_growth ? (heap_totals().live_bytes + mappings_bytes()) / agent.options.snapshot_growth
                                         : 0;
}

void snapshots_watch_growth(void)
{
    uint64_t steps = steps_now();
    for (uint64_t seen = steps_seen; steps > seen;) {
        if (atomic_compare_exchange_weak(&steps_seen, &seen, steps)) {
            work(write_snapshot);
            return;
        }
    }
}

void snapshots_at_exit(void)
{
    if (agent.options.snapshot_exit)
        work(write_snapshot);
    if (wants_track())
        work(write_track);
}

void snapshots_after_fork(void)
{
    steps_seen = steps_now();
}
