/* The functions of a program file: their jump tables, handlers, literals, and calls through the PLT. */
#include "fuzz.h"

#include <stdlib.h>

#include "base/system.h"
#include "code/flow.h"
#include "code/listing.h"
#include "code/literals.h"

enum { STRIDE = 16, MAX_PLACES = 200 };

static void read_function(Subject *subject, const Function *function)
{
    CLEANUP(namer_deinit) Namer namer = {.subject = subject, .function = function};
    CLEANUP(flow_graph_deinit) FlowGraph graph = {0};
    error_destroy(flow_graph_build(&namer, &graph));
    VECTOR_EACH (step, &graph.body.steps) {
        Wording wording = wording_of(&namer, step);
        wording_deinit(&wording);
    }
    CLEANUP(mentions_deinit) MentionList literals = {0};
    error_destroy(function_literals(subject, function, &literals));
}

static void read_functions(Subject *subject, Range code)
{
    for (Address at = code.start, places = 0; at < code.end && places < MAX_PLACES; at += STRIDE, places++) {
        CLEANUP(function_deinit) Function function = {0};
        Error *error = function_at(subject, at, &function);
        if (!error) {
            read_function(subject, &function);
            at = max_u64(at, align_down(function.ranges.items[0].end - 1, STRIDE));
        }
        error_destroy(error);
    }
}

static Error *read_program(Subject *subject, void *context)
{
    (void)context;
    VECTOR_EACH (mapping, &subject->scene.mappings)
        if (mapping->executable)
            read_functions(subject, mapping->range);
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* A file with a name, since the target finds its modules by their real paths. */
    char path[] = "/tmp/fuzz_code.XXXXXX";
    CLEANUP(system_close) int fd = mkstemp(path);
    if (fd < 0 || write(fd, data, size) != (ssize_t)size)
        __builtin_trap();
    Target *target;
    Error *error = target_open_core_or_file(path, &target);
    if (!error) {
        const OptionList folders = {0};
        Symbolizer *symbolizer = symbolizer_create(&folders);
        Subject subject;
        error = subject_init(&subject, target, symbolizer);
        error = error ? error : subject_hold(&subject, read_program, NULL);
        subject_deinit(&subject);
        symbolizer_destroy(symbolizer);
    }
    error_destroy(error);
    unlink(path);
    return 0;
}
