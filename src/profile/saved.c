#include "profile/saved.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/system.h"
#include "base/text.h"
#include "profile/gdb_text.h"
#include "profile/judge.h"
#include "profile/log.h"
#include "profile/managed_locks.h"
#include "stacks/stacks.h"
#include "target/core.h"
#include "target/unpack.h"
#include "waits/wait.h"

enum { SNIFFED_BYTES = 256, LIBC_FRAMES = 12 };

typedef struct {
    Symbolizer *symbolizer;
    Recorder recorder;
    size_t sources;
} Gathering;

/* What not all sources agree on is unknown. */
static void merge_facts(Gathering *gathering, const Profile *facts)
{
    Profile *profile = gathering->recorder.profile;
    bool is_first = gathering->sources++ == 0;
    profile->pid = is_first || profile->pid == facts->pid ? facts->pid : 0;
    profile->interval = is_first || profile->interval == facts->interval ? facts->interval : 0;
    profile->scheduled = is_first && facts->scheduled;
    profile->limited = is_first && facts->limited;
    if (is_first || hash_text(0, profile->program) != hash_text(0, facts->program)) {
        free(profile->program);
        profile->program = is_first ? copy_text(facts->program) : NULL;
    }
}

/* A dump of --keep is not of one moment, and lacks some registers of nearly every thread. */
static void find_holder(Recorder *recorder, const Core *core, const Wait *wait, const size_t *stacks)
{
    uint32_t word = 0;
    core_read(core, wait->owner_at, &word, sizeof word);
    for (size_t i = 0; wait_holder(word) && i < core->threads.count; i++) {
        const ThreadLabel *label = &core->labels.items[i];
        const TargetThread *thread = &core->threads.items[i];
        if ((label->inner_tid ? label->inner_tid : thread->tid) == wait_holder(word) &&
            thread->registers.known == (1U << REGISTER_COUNT) - 1)
            recorder_holding(recorder, recorder_thread(recorder, thread->tid, *label->name ? label->name : NULL),
                             stacks[i], wait->address);
    }
}

static void add_core(Gathering *gathering, const Scene *scene, const Core *core)
{
    Recorder *recorder = &gathering->recorder;
    CLEANUP(stack_store_deinit) StackStore store = {0};
    CLEANUP(index_deinit) Index named = {0}, locks = {0};
    AUTO_FREE size_t *stacks = allocate(core->threads.count, sizeof *stacks);
    AUTO_FREE Wait *waits = allocate(core->threads.count, sizeof *waits);
    CLEANUP(managed_waits_deinit) ManagedWaits managed = {0};
    recorder_probe(recorder, (Moment){0});
    for (size_t i = 0; i < core->threads.count; i++) {
        const TargetThread *thread = &core->threads.items[i];
        size_t raw = stack_of_still_thread(scene, &store, thread);
        if ((stacks[i] = index_find(&named, raw)) == NOT_INDEXED)
            stacks[i] = index_intern(&named, raw,
                                     recorder_stack(recorder, stack_store_name(&store, raw, scene->symbolizer, 0,
                                                                               &recorder->profile->notes)));
        waits[i] = wait_identify(scene, 0, &thread->call, &store.stacks.items[raw]);
        int inner_tid = core->labels.items[i].inner_tid;
        char *type = refine_managed_wait(&managed, scene, &store.stacks.items[raw], inner_tid ? inner_tid : thread->tid,
                                         thread->registers.values[REGISTER_SP], &waits[i]);
        CLEANUP(situation_deinit)
        Situation situation = {stacks[i], waits[i].kind, waits[i].call.number >= 0 ? call_name(&waits[i].call) : NULL,
                               waits[i].address, .object = type ? type : wait_variable(scene, &waits[i])};
        const char *name = core->labels.items[i].name;
        recorder_sample(recorder, recorder_thread(recorder, thread->tid, *name ? name : NULL),
                        recorder_situation(recorder, &situation), false);
    }
    for (size_t i = 0; i < core->threads.count; i++)
        if (waits[i].owner_at && index_intern(&locks, waits[i].address, i) == i)
            find_holder(recorder, core, &waits[i], stacks);
}

static Error *read_core(Gathering *gathering, const char *path)
{
    CLEANUP(target_close) Target *target = NULL;
    CLEANUP(scene_deinit) Scene scene = {0};
    Error *error = target_open_core(path, &target);
    if (error || (error = scene_init(&scene, target, gathering->symbolizer)))
        return error;
    add_core(gathering, &scene, target_core(target));
    scene_gather_notes(&scene, &gathering->recorder.profile->notes);
    if (target_core(target)->truncated)
        *VECTOR_ADD(&gathering->recorder.profile->notes) = format_text("%s is truncated, so stacks may be cut", path);
    merge_facts(gathering, &(Profile){.pid = target_pid(target), .program = (char *)scene_program(&scene)});
    return NULL;
}

static void add_text_probe(void *recorder, uint64_t time)
{
    recorder_probe(recorder, (Moment){.time = time});
}

/* Text has no system calls, so the names of libc's functions have to tell. */
static WaitKind kind_by_names(const CallStack *stack)
{
    WaitKind fallback = WAIT_NONE;
    for (size_t i = 0; i < stack->frames.count && i < 2; i++) /* liburing makes its calls itself */
        if (stack->frames.items[i].function && strstr(stack->frames.items[i].function, "io_uring_get_cqe"))
            return WAIT_INPUT;
    for (size_t i = 0; i < stack->frames.count && i < LIBC_FRAMES; i++) {
        const char *name = stack->frames.items[i].function;
        WaitKind kind = name ? wait_kind_of_function(name) : WAIT_NONE;
        bool is_futex =
            name && (strstr(name, "futex_") || strstr(name, "lll_lock_wait") || strstr(name, "lll_mutex_lock"));
        if (kind == WAIT_FUTEX || kind == WAIT_INPUT || kind == WAIT_OUTPUT || kind == WAIT_DISK ||
            kind == WAIT_SLEEP || kind == WAIT_FILE_LOCK)
            return kind;
        if (kind) /* or else it is only passing through */
            return fallback || i > 0 || kind != WAIT_MUTEX ? kind : WAIT_NONE;
        if (name && !is_futex && !strstr(name, "syscall_cancel"))
            break;
        if (!name && !frame_is_system(&stack->frames.items[i]))
            break;
        fallback = is_futex ? WAIT_FUTEX : fallback;
    }
    return fallback;
}

static void add_text_thread(void *recorder, int tid, const char *name, CallStack stack, Address lock,
                            const char *lock_name)
{
    WaitKind kind = kind_by_names(&stack);
    bool has_lock = wait_is_lock(kind) || wait_is_signal(kind);
    Situation situation = {.kind = kind, .address = has_lock ? lock : 0, .object = has_lock ? (char *)lock_name : NULL};
    situation.stack = recorder_stack(recorder, stack);
    recorder_sample(recorder, recorder_thread(recorder, tid, name), recorder_situation(recorder, &situation), false);
}

typedef enum { SAVED_TEXT, SAVED_LOG, SAVED_CORE, SAVED_GZIP } SavedKind;

/* A pipe cannot be read twice, and is taken for text. */
static SavedKind sniff(const char *path)
{
    struct stat status;
    char start[SNIFFED_BYTES + 1] = "";
    long size = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? system_read_file(path, start, sizeof start) : 0;
    if (begins_like_core(start))
        return SAVED_CORE;
    if (text_after(start, "\x1f\x8b"))
        return SAVED_GZIP;
    size_t length = 0;
    for (long i = 0; i < size; i++) /* as in UTF-16 */
        if (start[i])
            start[length++] = start[i];
    return memmem(start, length, LOG_MARK, strlen(LOG_MARK)) ? SAVED_LOG : SAVED_TEXT;
}

static Error *read_file(Gathering *gathering, const char *path)
{
    SavedKind kind = sniff(path);
    if (kind == SAVED_GZIP)
        return error_create(0, "%s is compressed with gzip; unpack it, or pipe it through zcat and give -", path);
    if (kind == SAVED_CORE)
        return read_core(gathering, path);
    CLEANUP(line_reader_close) LineReader *lines = NULL;
    CLEANUP(profile_deinit) Profile facts = {0};
    Error *error = line_reader_open(path, &lines);
    if (!error)
        error = kind == SAVED_LOG
                    ? log_read(lines, gathering->symbolizer, &gathering->recorder, &facts)
                    : gdb_text_read(lines, &(GdbTextSink){add_text_probe, add_text_thread, &gathering->recorder});
    merge_facts(gathering, &facts);
    if (kind == SAVED_TEXT)
        text_list_add_once(&gathering->recorder.profile->notes,
                           copy_text("a debugger's text does not tell whether a thread was blocked, so one that is in "
                                     "a call such as send counts as waiting"));
    return error;
}

static int is_sample(const struct dirent *entry)
{
    const char *suffix = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' && entry->d_type != DT_DIR && !(suffix && text_equal(suffix, ".part"));
}

/* The log has all that the dumps beside it have, and their times and holders too. */
static Error *read_folder(Gathering *gathering, const char *folder)
{
    AUTO_FREE char *log = format_text("%s/" LOG_FILE_NAME, folder);
    if (access(log, F_OK) == 0)
        return read_file(gathering, log);
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_sample, versionsort);
    Error *error = count < 0    ? error_create(errno, "cannot read %s", folder)
                   : count == 0 ? error_create(0, "%s holds no samples", folder)
                                : NULL;
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *path = format_text("%s/%s", folder, entries[i]->d_name);
        error = error ? error : read_file(gathering, path);
        free(entries[i]);
    }
    return error;
}

static void settle_times(Profile *profile)
{
    uint64_t last = 1;
    profile->timed = profile->probes.count > 0;
    VECTOR_EACH (moment, &profile->probes) {
        profile->timed &= moment->time >= last;
        last = moment->time;
    }
    profile->start = profile->timed ? profile->probes.items[0].time : 0;
    profile->scheduled &= profile->timed;
    VECTOR_EACH (moment, &profile->probes)
        moment->time = profile->timed ? moment->time - profile->start : 0;
}

Error *profile_read_saved(char *const *paths, size_t count, Symbolizer *symbolizer, Profile *profile)
{
    *profile = (Profile){0};
    Gathering gathering = {symbolizer, {.profile = profile}, 0};
    Error *error = NULL;
    for (size_t i = 0; i < count && !error; i++) {
        struct stat status;
        bool is_folder = stat(paths[i], &status) == 0 && S_ISDIR(status.st_mode);
        error = is_folder ? read_folder(&gathering, paths[i]) : read_file(&gathering, paths[i]);
    }
    recorder_deinit(&gathering.recorder);
    settle_times(profile);
    if (!error)
        profile_judge(profile);
    return error;
}
