/* ELF files with DWARF, as a module and as a .dwo or .dwp file. */
#include "fuzz.h"

#include "symbols/elf/dwarf/split.h"
#include "symbols/symbolizer.h"

enum { ADDRESSES = 300 };

static const OptionList folders;

static void name_code(const char *path, Range code)
{
    const RecordModule module = {.path = path};
    Symbolizer *symbolizer = symbolizer_create(&folders);
    CLEANUP(frames_deinit) FrameList frames = {0};
    CLEANUP(text_list_deinit) TextList notes = {0};
    for (Address i = 0; i < ADDRESSES; i++)
        symbolize_address(symbolizer, &module, code.start + i * ((code.end - code.start) / ADDRESSES + 1), true,
                          &frames, &notes);
    Address address;
    const Elf64_Phdr *segments;
    symbolizer_find_function(symbolizer, &module, "main", &address);
    symbolizer_segments(symbolizer, &module, &segments);
    symbolizer_destroy(symbolizer);
}

static void search_as_split_file(const char *path)
{
    CLEANUP(inventory_deinit) Inventory inventory = {.folders = &folders};
    CLEANUP(split_files_deinit) SplitFiles files = {.inventory = &inventory};
    Unit skeleton = {.split_id = 1, .root.fields[FIELD_SPLIT_NAME] = {VALUE_TEXT, 0, (uintptr_t)path}};
    DwarfFile empty = {0};
    skeleton.file = &empty;
    unit_destroy(split_files_find(&files, &skeleton, &(TextList){0}));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = fuzz_file(data, size);
    AUTO_FREE char *path = format_text("/proc/self/fd/%d", fd);
    CLEANUP(elf_file_close) ElfFile file;
    if (elf_file_open(&file, path)) {
        name_code(path, elf_file_code(&file));
        search_as_split_file(path);
    }
    close(fd);
    return 0;
}
