#include "cli/clashes.h"

#include <sys/stat.h>

#include "base/memory.h"
#include "base/text.h"
#include "cli/files.h"

/* What the folder of `path` is, whether or not the file is there. */
static bool stat_folder(const char *path, struct stat *status)
{
    AUTO_FREE char *folder = format_text("%.*s.", (int)(path_basename(path) - path), path);
    return stat(folder, status) == 0;
}

/* A device or pipe takes any number of writers. */
static bool is_one_file(const char *a, const char *b)
{
    struct stat first, second;
    if (!a || !b || is_standard_output(a) || is_standard_output(b))
        return false;
    bool comparable = stat(a, &first) == 0 ? S_ISREG(first.st_mode) && stat(b, &second) == 0
                                           : text_equal(path_basename(a), path_basename(b)) && stat_folder(a, &first) &&
                                                 stat_folder(b, &second);
    return comparable && first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

Error *check_apart(Paths outputs)
{
    for (size_t i = 0; i < outputs.count; i++) {
        const char *path = outputs.items[i];
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (is_standard_output(path) && is_standard_output(outputs.items[earlier]))
                return error_create(0, "only one output can go to standard output; give the other a file");
            if (is_one_file(path, outputs.items[earlier]) && !names_descriptor(path))
                return error_create(0, "two outputs would go to %s; give each its own file", path);
        }
    }
    return NULL;
}

static Error *check_output(const char *path, Paths inputs)
{
    for (size_t i = 0; i < inputs.count; i++)
        if (is_one_file(path, inputs.items[i]))
            return error_create(0, "the output would overwrite %s, which is an input; give it another file", path);
    if (path && !is_standard_output(path) && (file_may_be_core(path) || file_starts_with(path, "#!")))
        return error_create(0, "the output would overwrite %s, which is a core or a program; give it another file",
                            path);
    return NULL;
}

Error *check_outputs(Paths outputs, Paths inputs)
{
    Error *error = check_apart(outputs);
    for (size_t i = 0; i < outputs.count && !error; i++)
        error = check_output(outputs.items[i], inputs);
    return error;
}
