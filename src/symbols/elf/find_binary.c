#include "symbols/elf/find_binary.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/system.h"
#include "base/text.h"

static bool open_linked(ElfFile *file, const char *path)
{
    if (elf_file_open(file, path) && !elf_file_is_linked(file))
        elf_file_close(file);
    return file->elf != NULL;
}

static bool has_name(const InventoryEntry *entry, const RecordModule *module)
{
    const char *rest = text_after(path_basename(entry->path), path_basename(module->path));
    return entry->is_linked && rest && (!*rest || text_equal(rest, ".debug"));
}

/* A whole path that does not exist here is another system's, and so is its library. Only a bare name may be ours. */
static void add_library_paths(TextList *paths, const char *name)
{
    static const char *const folders[] = {"/usr/local/lib",
                                          "/usr/lib/x86_64-linux-gnu",
                                          "/lib/x86_64-linux-gnu",
                                          "/usr/lib64",
                                          "/lib64",
                                          "/usr/lib",
                                          "/lib"};
    for (size_t i = 0; i < COUNT_OF(folders) && !strchr(name, '/'); i++)
        *VECTOR_ADD(paths) = format_text("%s/%s", folders[i], name);
}

static void refuse(Binary *binary, const RecordModule *module, const char *path, BuildId found)
{
    BuildIdText wanted = build_id_phrase(module_build_id(module)), other = build_id_phrase(found);
    if (binary->refusal)
        return;
    if (module->build_id_size == 0 && found.size == 0)
        binary->refusal = format_text(
            "%s has no build ID, and %s is not used because its time is not that of the file that was loaded; give "
            "the folder of a copy that keeps its time (cp -p) with --symbols, or link with -Wl,--build-id",
            module->path, path);
    else if (text_equal(path, module->path))
        binary->refusal = format_text("%s has changed since it was loaded (it had %s, and now has %s), so its names "
                                      "are not used; give the old file's folder with --symbols",
                                      path, wanted.text, other.text);
    else
        binary->refusal = format_text("%s (%s) does not match %s (%s), so its names are not used; give the right "
                                      "file's folder with --symbols",
                                      path, other.text, module->path, wanted.text);
}

/* tar and scp keep only the whole seconds of a file's time. */
static bool open_if_same(Binary *binary, const RecordModule *module, const char *path, bool is_namesake)
{
    ElfFile *file = &binary->file;
    if (!open_linked(file, path))
        return false;
    bool is_proved = module->build_id_size || file->modified == module->modified;
    if (build_id_equal(file->id, module_build_id(module)) &&
        (is_proved || (is_namesake && file->modified == module->modified - module->modified % NANOSECONDS))) {
        free(binary->refusal);
        *binary = (Binary){.file = *file, .unverified = !is_proved};
        return true;
    }
    if (is_namesake)
        refuse(binary, module, path, file->id);
    elf_file_close(file);
    return false;
}

/* A file that has been deleted can still be opened there, with privileges. */
static void add_mapped_path(TextList *paths, const RecordModule *module, int pid)
{
    AUTO_FREE char *pattern = format_text("/proc/%d/map_files/%lx-*", pid, align_down(module->range.start, PAGE_BYTES));
    glob_t found = {0};
    if (module->range.start && glob(pattern, 0, NULL, &found) == 0)
        *VECTOR_ADD(paths) = copy_text(found.gl_pathv[0]);
    globfree(&found);
}

/* It is in no file, but ours is the same if the kernel is. */
static bool open_vdso(Binary *binary, const RecordModule *module)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    CLEANUP(system_close) int fd = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    AUTO_FREE char *path = format_text("/proc/self/fd/%d", fd);
    return fd >= 0 && system_write_all(fd, header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr)) == 0 &&
           open_if_same(binary, module, path, false);
}

/* The process may have another root directory, and its program may have been replaced on disk. */
static bool open_in_place(Binary *binary, const RecordModule *module, int pid)
{
    CLEANUP(text_list_deinit) TextList paths = {0};
    *VECTOR_ADD(&paths) = copy_text(module->path);
    if (pid) {
        *VECTOR_ADD(&paths) = format_text("/proc/%d/root%s", pid, module->path);
        *VECTOR_ADD(&paths) = format_text("/proc/%d/exe", pid);
    }
    add_library_paths(&paths, module->path);
    VECTOR_EACH (path, &paths)
        if (open_if_same(binary, module, *path, path == paths.items))
            return true;
    size_t tried = paths.count;
    if (pid)
        add_mapped_path(&paths, module, pid);
    return text_equal(module->path, VDSO_NAME)
               ? open_vdso(binary, module)
               : paths.count > tried && open_if_same(binary, module, paths.items[tried], false);
}

void find_binary_by_content(Binary *binary, Inventory *inventory, const RecordModule *module)
{
    if (binary->file.elf || (!module->build_id_size && !module->modified))
        return;
    const InventoryEntries *entries = inventory_entries(inventory);
    VECTOR_EACH (entry, entries) {
        bool same_id = module->build_id_size && build_id_equal(entry->id, module_build_id(module));
        if (!same_id && has_name(entry, module) && entry->is_debug_only && entry->id.size)
            refuse(binary, module, entry->path, entry->id);
        if (!entry->is_debug_only && (same_id || has_name(entry, module)) &&
            open_if_same(binary, module, entry->path, true))
            return;
    }
}

/* Without build IDs, a debug file goes by the link in its binary. */
static bool is_other_build(const InventoryEntry *a, const InventoryEntry *b)
{
    bool comparable = a->is_debug_only == b->is_debug_only;
    return !build_id_equal(a->id, b->id) || (a->id.size == 0 && comparable && a->modified != b->modified);
}

/* Returns whether any file has the name. */
static bool open_namesake(Binary *binary, Inventory *inventory, const RecordModule *module)
{
    const InventoryEntries *entries = inventory_entries(inventory);
    const InventoryEntry *chosen = NULL;
    VECTOR_EACH (entry, entries) {
        if (!has_name(entry, module))
            continue;
        if (chosen && is_other_build(chosen, entry)) {
            binary->refusal = format_text("%s is known only by name, and both %s (%s) and %s (%s) have that name, so "
                                          "neither is used; give only the right one with --symbols",
                                          module->path, chosen->path, build_id_phrase(chosen->id).text, entry->path,
                                          build_id_phrase(entry->id).text);
            return true;
        }
        if (!chosen || chosen->is_debug_only)
            chosen = entry;
    }
    return chosen && open_linked(&binary->file, chosen->path);
}

static void open_by_name(Binary *binary, Inventory *inventory, const RecordModule *module)
{
    binary->unverified = true;
    if (open_linked(&binary->file, module->path) || open_namesake(binary, inventory, module))
        return;
    CLEANUP(text_list_deinit) TextList paths = {0};
    add_library_paths(&paths, module->path);
    VECTOR_EACH (path, &paths)
        if (open_linked(&binary->file, *path))
            return;
}

Binary find_binary(Inventory *inventory, const RecordModule *module, int pid)
{
    Binary binary = {0};
    if (!module->build_id_size && !module->modified)
        open_by_name(&binary, inventory, module);
    else if (!open_in_place(&binary, module, pid) && !module->build_id_size)
        find_binary_by_content(&binary, inventory, module);
    return binary;
}

void binary_deinit(Binary *binary)
{
    elf_file_close(&binary->file);
    free(binary->refusal);
}
