#include "agent/modules.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "agent/agent.h"
#include "agent/checker.h"
#include "agent/lock.h"
#include "agent/region.h"
#include "base/hash.h"
#include "base/system.h"
#include "base/text.h"
#include "layout/build_id.h"

_Atomic uint64_t modules_salt;

static Module *modules;

static char path_buffer[PATH_MAX]; /* under the lock */

Module *module_get(ModuleId id)
{
    return &modules[id];
}

static bool read_link(const char *link)
{
    long length = SYSTEM_CALL(SYS_readlinkat, AT_FDCWD, link, path_buffer, sizeof path_buffer - 1);
    path_buffer[length < 0 ? 0 : length] = '\0';
    if (length > 0)
        path_buffer[path_unmarked_length(path_buffer, (size_t)length)] = '\0';
    return length > 0;
}

/* The loader's name may be empty, or relative to a directory that the program has left since, so ask the kernel. */
static const char *find_path(const LinkMap *map, const Elf64_Phdr *first_load)
{
    if (map->l_name[0] == '/')
        return map->l_name;
    if (first_load) {
        char link[64];
        Writer writer = WRITER_OVER(link);
        Address start = map->l_addr + first_load->p_vaddr;
        writer_format(&writer, "/proc/self/map_files/%lx-%lx", align_down(start, PAGE_BYTES),
                      align_up(start + first_load->p_filesz, PAGE_BYTES));
        if (read_link(link))
            return path_buffer;
    }
    if (!map->l_name[0] && getauxval(AT_BASE) && read_link("/proc/self/exe"))
        return path_buffer;
    const char *name = map->l_name[0] ? map->l_name : (const char *)getauxval(AT_EXECFN);
    if (path_basename(name) == name)
        return name;
    Writer writer = WRITER_OVER(path_buffer);
    system_absolute_path(&writer, name);
    return path_buffer;
}

static Module describe(const struct dl_find_object *found)
{
    const LinkMap *map = found->dlfo_link_map;
    Module module = {
        .record = {.bias = map->l_addr, .range = {(Address)found->dlfo_map_start, (Address)found->dlfo_map_end}}};
    const Elf64_Phdr *first_load = NULL;
    size_t count;
    const Elf64_Phdr *segments = dynamic_segments(map, &count);
    for (size_t i = 0; i < count; i++) {
        Address start = map->l_addr + segments[i].p_vaddr, header = (Address)found->dlfo_eh_frame;
        if (segments[i].p_type == PT_NOTE)
            build_id_from_notes((void *)start, segments[i].p_filesz, segments[i].p_align, &module.record);
        if (segments[i].p_type == PT_LOAD && !first_load)
            first_load = &segments[i];
        if (segments[i].p_type == PT_LOAD && header - start < segments[i].p_filesz)
            module.cfi = (CfiTable){(const uint8_t *)start, segments[i].p_filesz, start, header};
    }

    RecordModule *record = &module.record;
    record->path = find_path(map, first_load);
    struct stat status = {0};
    if (!record->build_id_size && SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, record->path, &status, 0) == 0)
        record->modified = modified_nanoseconds(&status);
    module.identity = record_module_identity(record);
    return module;
}

ModuleId modules_of_map(const LinkMap *map)
{
    for (size_t id = 1, count = directory.modules.count; id < count; id++)
        if (modules[id].map == map)
            return (ModuleId)id;
    return MODULE_NONE;
}

/* A library that comes back to the same address gets its old entry, so reloading it for ever costs nothing. */
static ModuleId find_or_add(const Module *module)
{
    size_t id = 1;
    for (; id < directory.modules.count; id++)
        if (!modules[id].map && modules[id].identity == module->identity &&
            modules[id].record.bias == module->record.bias && modules[id].record.modified == module->record.modified &&
            text_equal(modules[id].record.path, module->record.path))
            return (ModuleId)id;

    size_t path_size = strlen(module->record.path) + 1;
    bool fits = id <= UINT16_MAX && region_reach(REGION_MODULES, (id + 1) * sizeof *module);
    char *path = fits ? region_take(REGION_PATHS, path_size) : NULL;
    if (!path)
        return MODULE_NONE;
    modules[id] = *module;
    modules[id].record.path = memcpy(path, module->record.path, path_size);
    directory.paths.count += path_size;
    directory.modules.count = id + 1;
    return (ModuleId)id;
}

static COLD ModuleId register_module(const struct dl_find_object *found)
{
    HOLD_LOCK(LOCK_MODULES);
    ModuleId id = modules_of_map(found->dlfo_link_map);
    if (id != MODULE_NONE)
        return id;
    Module module = describe(found);
    id = find_or_add(&module);
    if (id != MODULE_NONE) {
        if (checker)
            checker->watch_module(found->dlfo_link_map);
        modules[id].record.unloaded = false;
        modules[id].map = found->dlfo_link_map;
    }
    return id;
}

ModuleId modules_find(Address pc)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)pc, &found) != 0)
        return MODULE_NONE;
    ModuleId id = modules_of_map(found.dlfo_link_map);
    return id != MODULE_NONE || (self.locks_held && !self.ignores_locks) ? id : register_module(&found);
}

bool modules_contain(Address address)
{
    struct dl_find_object found;
    return _dl_find_object((void *)address, &found) == 0;
}

void modules_forget(const void *map)
{
    ModuleId id = modules_of_map(map);
    if (id == MODULE_NONE)
        return;
    modules[id].map = NULL;
    modules[id].record.unloaded = true;
    modules_salt = hash_word(modules_salt, id);
}

void modules_forget_unwatched(void)
{
    for (size_t id = max_u64(MODULE_LIBC, directory.program) + 1; !checker && id < directory.modules.count; id++)
        if (modules[id].map)
            modules_forget(modules[id].map);
}

/* A core leaves out what a file holds. The loop is volatile, or it would become a call to our own checking memcpy. */
static Exports kept_for_cores(Exports exports)
{
    enum { MAX_EXPORTS = 1024 };
    static struct {
        Elf64_Sym symbols[MAX_EXPORTS];
        char names[MAX_EXPORTS * 16];
    } copy;
    if (!checker || exports.count > MAX_EXPORTS || exports.names_size > sizeof copy.names)
        return exports;
    for (size_t i = 0; i < exports.count; i++)
        *(volatile Elf64_Sym *)&copy.symbols[i] = exports.symbols[i];
    for (size_t i = 0; i < exports.names_size; i++)
        *(volatile char *)&copy.names[i] = exports.names[i];
    exports.symbols = copy.symbols;
    exports.names = copy.names;
    return exports;
}

void modules_init(void)
{
    directory.modules.items = modules = region_base(REGION_MODULES);
    directory.module_stride = sizeof *modules;
    directory.paths.items = region_base(REGION_PATHS);
    directory.replaced = kept_for_cores(dynamic_exports(dynamic_agent()));
    directory.modules.count = 1;
    modules_find((Address)modules_init);
    modules_find((Address)gnu_get_libc_version()); /* its data, as a function's address may be a stub in the program */
    directory.program = modules_find((Address)dynamic_first()->l_ld);
}

const char *modules_program_path(void)
{
    return directory.program ? modules[directory.program].record.path : "";
}

const char *modules_agent_path(void)
{
    return directory.modules.count > MODULE_AGENT ? modules[MODULE_AGENT].record.path : AGENT_FILE_NAME;
}
