#include "profile/keep.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "dump/dump.h"
#include "layout/output_file.h"

static_assert((int)MAX_STACK_PIECES == (int)MAX_GATHERED_PIECES, "a dump takes all that a probe has copied");

Error *keeper_open(Keeper *keeper, const char *folder)
{
    *keeper = (Keeper){0};
    AUTO_FREE char *path = format_text("%s/" LOG_FILE_NAME, folder), *first = format_text("%s/1.dmp", folder);
    int code = folder_create(folder);
    int fd = code ? code : access(first, F_OK) == 0 ? -EEXIST : system_open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (fd == -EEXIST)
        return error_create(0, "%s holds the probes of another run; give --keep a new folder", folder);
    if (fd < 0 || !(keeper->log.stream = fdopen(fd, "w")))
        return error_create(fd < 0 ? -fd : errno, "cannot write into %s", folder);
    keeper->folder = folder;
    return NULL;
}

void keeper_close(Keeper *keeper)
{
    if (keeper->log.stream)
        fclose(keeper->log.stream);
    *keeper = (Keeper){0};
}

static GatheredThread gather(const Sighting *sighting)
{
    GatheredThread gathered = {.thread = sighting->thread};
    memcpy(gathered.name, sighting->name, sizeof gathered.name);
    for (size_t i = 0; i < sighting->copy.count; i++)
        gathered.pieces[i] = (MemoryPiece){sighting->copy.ranges[i], sighting->copy.bytes[i]};
    return gathered;
}

static Error *write_dump(const Keeper *keeper, const Prober *prober, size_t number)
{
    AUTO_FREE GatheredThread *threads = allocate(prober->threads.count, sizeof *threads);
    for (size_t i = 0; i < prober->threads.count; i++)
        threads[i] = gather(&prober->threads.items[i]);
    AUTO_FREE char *name = format_text("%zu.dmp", number);
    AUTO_FREE OutputFile *file = NEW(OutputFile);
    output_file_create(file, keeper->folder, name);
    if (file->fd < 0)
        return error_create(-file->fd, "cannot write %s/%s", keeper->folder, name);
    DumpOutput output = {.fd = file->fd, .form = DUMP_SPARSE};
    Error *error = dump_write_gathered(prober->scene->target, threads, prober->threads.count, &output);
    if (error || output.code)
        output_file_discard(file);
    int code = error || output.code ? output.code : -output_file_publish(file);
    if (code || target_has_ended(prober->scene->target)) { /* which is no failure */
        error_destroy(error);
        return code ? error_create(code, "cannot write %s/%s", keeper->folder, name) : NULL;
    }
    return error;
}

Error *keeper_store(Keeper *keeper, const Prober *prober, const Recorder *recorder)
{
    if (!keeper->folder)
        return NULL;
    log_write_probe(&keeper->log, recorder, prober->store);
    if (fflush(keeper->log.stream) != 0 || ferror(keeper->log.stream))
        return error_create(errno, "cannot write %s/" LOG_FILE_NAME, keeper->folder);
    return write_dump(keeper, prober, recorder->profile->probes.count);
}
