#include "symbols/folders.h"

#include <fts.h>

bool folders_list_files(const OptionList *paths, TextList *files)
{
    for (size_t i = 0; i < paths->count && files->count <= MAX_SEARCHED_FILES; i++) {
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
