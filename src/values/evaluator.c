#include "values/evaluator.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/progress.h"
#include "values/containers.h"
#include "values/globals.h"
#include "values/thread_storage.h"

bool evaluator_read(const Evaluator *evaluator, Address address, void *out, size_t size)
{
    return scene_read(&evaluator->subject->scene, address, out, size) == size;
}

static bool read_memory(void *evaluator, Address address, void *out, size_t size)
{
    return evaluator_read(evaluator, address, out, size);
}

static Lack find_thread_local(void *context, int module, ThreadOffset offset, Address *address)
{
    const Evaluator *evaluator = context;
    return thread_storage_find(&evaluator->subject->scene, evaluator->thread->thread.thread_pointer, module, offset,
                               address);
}

static Type *find_definition(void *evaluator, Type *declaration)
{
    declaration->size = max_u64(declaration->size, container_declared_size(declaration));
    return globals_find_tag(evaluator, type_qualified_name(declaration), globals_module_of(evaluator, declaration));
}

Evaluator *evaluator_create(Subject *subject)
{
    Evaluator *evaluator = NEW(Evaluator);
    *evaluator = (Evaluator){.subject = subject,
                             .machine = {read_memory, find_thread_local, evaluator},
                             .types = {.find_definition = find_definition, .context = evaluator}};
    return evaluator;
}

void evaluator_destroy(Evaluator *evaluator)
{
    if (!evaluator)
        return;
    VECTOR_EACH (directory, &evaluator->directories) {
        directory_deinit(*directory);
        free(*directory);
    }
    free(evaluator->directories.items);
    index_deinit(&evaluator->directories_by_source);
    types_deinit(&evaluator->types);
    free(evaluator->memory.items);
    free(evaluator);
}

Image *evaluator_image(const Evaluator *evaluator, int module)
{
    const Scene *scene = &evaluator->subject->scene;
    return symbolizer_image(scene->symbolizer, &scene->modules.records.items[module], scene->view);
}

Activation evaluator_outside_frames(const Evaluator *evaluator, int module)
{
    const RecordModule *modules = evaluator->subject->scene.modules.records.items;
    return (Activation){&evaluator->machine, module, .bias = module == NO_MODULE ? 0 : modules[module].bias};
}

/* Returns the function or inlined call that the frame stands for. */
static EntryRef activate(const Evaluator *evaluator, const FrameState *state, Activation *activation)
{
    Address instruction = state->registers.values[REGISTER_PC] - !state->exact;
    int module = modules_at(&evaluator->subject->scene.modules, instruction);
    *activation = evaluator_outside_frames(evaluator, module);
    activation->instruction = instruction - activation->bias;
    activation->registers = state->registers;
    activation->top = state->top;
    DwarfIndex *dwarf = module == NO_MODULE ? NULL : image_dwarf(evaluator_image(evaluator, module));
    Unit *unit = NULL;
    EntryRef own = {0};
    const Invocation *call = dwarf ? dwarf_index_call_at(dwarf, activation->instruction, &unit) : NULL;
    for (size_t depth = 0; call; call = call_caller(call), depth++) {
        activation->function = (EntryRef){unit, call->entry};
        own = depth == state->inline_depth ? activation->function : own;
    }
    return own;
}

static void activate_callers(Evaluator *evaluator, const FrameStates *states, size_t frame)
{
    Activation *callee = evaluator->activations;
    while (++frame < states->count && callee + 1 < evaluator->activations + MAX_ACTIVATIONS) {
        const FrameState *state = &states->items[frame];
        if (state->inline_depth > 0)
            continue;
        if (state->exact || state->registers.values[REGISTER_SP] != callee->top)
            return;
        activate(evaluator, state, callee + 1);
        callee->caller = callee + 1;
        callee++;
    }
}

void evaluator_begin(Evaluator *evaluator, SubjectThread *thread, size_t frame)
{
    FrameStates states = subject_frame_states(evaluator->subject, thread);
    if (frame > 0 && frame >= states.count)
        evaluator_fail(evaluator, "thread %d no longer has a frame %zu", thread->thread.tid, frame);
    FrameState state =
        frame < states.count ? states.items[frame] : (FrameState){thread->thread.registers, .exact = true};
    evaluator->thread = thread;
    evaluator->call = activate(evaluator, &state, evaluator->activations);
    evaluator->locals = locals_at(evaluator->call, evaluator->activations->instruction);
    activate_callers(evaluator, &states, frame);
    free(states.items);
}

Error *evaluator_finish(Evaluator *evaluator)
{
    Error *error = evaluator->error;
    VECTOR_EACH (memory, &evaluator->memory)
        free(*memory);
    evaluator->memory.count = 0;
    free(evaluator->locals.items);
    evaluator->locals = (LocalList){0};
    evaluator->error = NULL;
    if (!progress_is_cancelled())
        return error;
    error_destroy(error);
    return progress_error();
}

void evaluator_fail(Evaluator *evaluator, const char *format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!evaluator->error)
        evaluator->error = error_create(0, "%s", text);
}

void *evaluator_keep(Evaluator *evaluator, void *memory)
{
    return *VECTOR_ADD(&evaluator->memory) = memory;
}
