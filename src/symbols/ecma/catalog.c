#include "symbols/ecma/catalog.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "layout/program.h"
#include "symbols/ecma/assembly.h"
#include "symbols/folders.h"

Error *map_file(const char *path, Cursor *bytes)
{
    struct stat status;
    *bytes = (Cursor){0};
    if (stat(path, &status) != 0)
        return error_create(errno, "it cannot be opened");
    if (!S_ISREG(status.st_mode) || status.st_size == 0)
        return error_create(0, S_ISREG(status.st_mode) ? "it is empty" : "it is not a regular file");
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return error_create(errno, "it cannot be opened");
    void *data =
        fstat(fd, &status) == 0 ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    Error *error = data == MAP_FAILED ? error_create(errno, "it cannot be mapped") : NULL;
    close(fd);
    if (!error)
        *bytes = cursor_over(data, (size_t)status.st_size);
    return error;
}

void unmap_file(Cursor *bytes)
{
    if (bytes->at)
        munmap((void *)bytes->at, cursor_left(bytes));
    *bytes = (Cursor){0};
}

static Error *examine_assembly(CatalogFile *file, Cursor bytes)
{
    Assembly assembly;
    Error *error = assembly_read(bytes, &assembly);
    if (error)
        return error;
    file->kind = FILE_ASSEMBLY;
    file->id.guid = assembly.mvid;
    file->module_name = copy_text(assembly.name);
    file->is_reference = assembly.is_reference;
    return NULL;
}

static Error *examine_pdb(CatalogFile *file, Cursor bytes)
{
    Pdb pdb;
    Error *error = pdb_read(bytes, &pdb);
    if (error)
        return error;
    file->kind = FILE_PDB;
    file->id = pdb.id;
    return NULL;
}

static bool starts_with(Cursor bytes, const char *magic)
{
    return bytes.at && cursor_left(&bytes) >= strlen(magic) && memcmp(bytes.at, magic, strlen(magic)) == 0;
}

static Error *examine_bytes(CatalogFile *file, Cursor bytes)
{
    if (starts_with(bytes, "MZ"))
        return examine_assembly(file, bytes);
    if (starts_with(bytes, "BSJB") || starts_with(bytes, "Microsoft"))
        return examine_pdb(file, bytes);
    return error_create(0, "it is neither an assembly nor a PDB");
}

void catalog_examine(CatalogFile *file)
{
    if (file->kind != FILE_UNEXAMINED)
        return;
    file->kind = FILE_UNUSABLE;
    CLEANUP(unmap_file) Cursor bytes;
    Error *error = map_file(file->path, &bytes);
    if (!error)
        error = examine_bytes(file, bytes);
    if (error && error->code != ENOENT && error->code != ENOTDIR && error->code != ENAMETOOLONG)
        file->problem = copy_text(error->message);
    error_destroy(error);
}

static CatalogFiles *list_once(Shelf *shelf, const OptionList *folders)
{
    if (shelf->listed)
        return &shelf->files;
    TextList paths = {0};
    shelf->listed = true;
    shelf->cut = !folders_list_files(folders, &paths);
    VECTOR_EACH (path, &paths)
        VECTOR_ADD(&shelf->files)->path = *path;
    free(paths.items);
    return &shelf->files;
}

CatalogFiles *catalog_given(Catalog *catalog)
{
    return list_once(&catalog->given, catalog->folders);
}

/* Of the dotnet command. A script of that name has no runtimes beside it. */
static char *installation_on_path(void)
{
    char command[PATH_MAX];
    AUTO_FREE char *file =
        program_find("dotnet", getenv("PATH"), command, sizeof command) ? realpath(command, NULL) : NULL;
    AUTO_FREE char *runtimes = file ? format_text("%s/shared/Microsoft.NETCore.App", dirname(file)) : NULL;
    return runtimes && access(runtimes, F_OK) == 0 ? copy_text(file) : NULL;
}

CatalogFiles *catalog_system(Catalog *catalog)
{
    if (catalog->system.listed)
        return &catalog->system.files;
    AUTO_FREE char *on_path = installation_on_path();
    const char *roots[] = {getenv("DOTNET_ROOT"), on_path, "/usr/share/dotnet", "/usr/lib/dotnet", "/usr/lib64/dotnet"};
    OptionList folders = {0};
    for (size_t i = 0; i < COUNT_OF(roots); i++)
        if (roots[i] && *roots[i])
            folders.items[folders.count++] = roots[i];
    return list_once(&catalog->system, &folders);
}

void catalog_files_deinit(CatalogFiles *files)
{
    VECTOR_EACH (file, files) {
        free(file->path);
        free(file->module_name);
        free(file->problem);
    }
    free(files->items);
}

void catalog_deinit(Catalog *catalog)
{
    catalog_files_deinit(&catalog->given.files);
    catalog_files_deinit(&catalog->system.files);
}
