/* Logs, with every form of report in them. */
#include "fuzz.h"

#include "logs/rewriter.h"

static void ignore(const char *text)
{
    (void)text;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FILE *nowhere = fopen("/dev/null", "we");
    const OptionList folders = {0};
    Rewriter *rewriter = rewriter_create((RewriterSettings){&folders, {nowhere, false}, size % 4 != 0, ignore});
    rewriter_read(rewriter, fuzz_file(data, size), "input");
    json_write_log(nowhere, rewriter_summary(rewriter));
    rewriter_destroy(rewriter);
    fclose(nowhere);
    return 0;
}
