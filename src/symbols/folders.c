#include "symbols/folders.h"

#include <fts.h>
#include <string.h>

static bool comes_earlier(const OptionList *paths, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (strcmp(paths->items[i], paths->items[index]) == 0)
            return true;
    return false;
}

bool folders_list_files(const OptionList *paths, TextList *files)
{
    for (size_t i = 0; i < paths->count && files->count <= MAX_SEARCHED_FILES; i++) {
        if (comes_earlier(paths, i))
            continue;
        FTS *tree =
            fts_open((char *[]){(char *)paths->items[i], NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
        for (const FTSENT *entry; tree && files->count <= MAX_SEARCHED_FILES && (entry = fts_read(tree));)
            if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
                *VECTOR_ADD(files) = copy_text(entry->fts_path);
        if (tree)
            fts_close(tree);
    }
    return files->count <= MAX_SEARCHED_FILES;
}
