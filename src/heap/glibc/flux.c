#include "heap/glibc/flux.h"

#include "base/text.h"
#include "target/core.h"

/* Malloc's code comes from one source file, so its nameless inner functions lie around `malloc` itself. It calls
 * nothing deeper than a system call through sbrk. */
enum { CODE_BEFORE_MALLOC = 24 * KIB, CODE_AFTER_MALLOC = 16 * KIB, CALLEE_DEPTH = 4 };

static Range code_around_malloc(const Scene *scene, const RecordModule *module)
{
    Address offset;
    if (!image_find_function(symbolizer_image(scene->symbolizer, module, scene->view), "malloc", &offset))
        return module->range;
    return (Range){module->bias + offset - CODE_BEFORE_MALLOC, module->bias + offset + CODE_AFTER_MALLOC};
}

static Range malloc_code(const GlibcHeap *heap)
{
    return code_around_malloc(&heap->subject->scene, heap->module);
}

bool glibc_seems_busy(const Subject *subject)
{
    VECTOR_EACH (thread, &subject->threads) {
        Address pc = thread->thread.registers.values[REGISTER_PC];
        const RecordModule *module =
            thread->thread.call.number == NO_CALL ? scene_module_at(&subject->scene, pc) : NULL;
        if (module && text_after(path_basename(module->path), "libc.so") &&
            range_holds(code_around_malloc(&subject->scene, module), pc))
            return true;
    }
    return false;
}

/* A thread that died in malloc has met damage, and will never finish. */
static bool has_crashed(const GlibcHeap *heap, const SubjectThread *thread)
{
    const Core *core = target_core(heap->subject->target);
    int signal = core ? core->signal.si_signo : 0;
    return (signal == SIGABRT || signal == SIGSEGV || signal == SIGBUS) &&
           core->threads.items->tid == thread->thread.tid;
}

static bool is_aborting(const GlibcHeap *heap, SubjectThread *thread)
{
    VECTOR_EACH (frame, &subject_stack(heap->subject, thread)->frames) {
        const char *name = range_holds(heap->module->range, frame->pc)
                               ? scene_function_at(&heap->subject->scene, frame->pc - 1)
                               : NULL;
        if (name && text_equal(name, "abort"))
            return true;
    }
    return false;
}

static bool is_running_in_libc(const GlibcHeap *heap, const TargetThread *thread)
{
    return thread->call.number == NO_CALL && range_holds(heap->module->range, thread->registers.values[REGISTER_PC]);
}

/* It may be there now, or have been interrupted there by a signal. */
static bool is_in_malloc(const GlibcHeap *heap, SubjectThread *thread)
{
    bool runs = is_running_in_libc(heap, &thread->thread);
    if ((!runs && heap->subject->threads.count > 1) || has_crashed(heap, thread))
        return false;
    bool found = runs && range_holds(malloc_code(heap), thread->thread.registers.values[REGISTER_PC]);
    const Unwound *stack = subject_stack(heap->subject, thread);
    for (size_t i = 1; !found && i < stack->frames.count; i++) {
        const RecordFrame *frame = &stack->frames.items[i];
        found = ((runs && i < CALLEE_DEPTH) || frame->exact) && range_holds(malloc_code(heap), frame->pc);
    }
    return found && !is_aborting(heap, thread);
}

static bool has_given_up(const GlibcHeap *heap)
{
    VECTOR_EACH (thread, &heap->subject->threads)
        if (has_crashed(heap, thread) || is_aborting(heap, thread))
            return true;
    return false;
}

/* A process with one thread takes no locks. Malloc aborts with its lock held. */
void flux_assess(GlibcHeap *heap)
{
    VECTOR_EACH (thread, &heap->subject->threads)
        if (is_in_malloc(heap, thread))
            *VECTOR_ADD(&heap->threads_in_malloc) = thread->thread.tid;
    bool is_busy = heap->threads_in_malloc.count > 0, is_locked = false;
    VECTOR_EACH (arena, &heap->arenas)
        is_locked |= arena->is_locked;
    bool locks_count = is_locked && (is_busy || !has_given_up(heap));
    VECTOR_EACH (arena, &heap->arenas)
        arena->in_flux = (arena->is_locked && locks_count) || (is_busy && heap->subject->threads.count == 1);
    if (!is_busy && !locks_count)
        return;
    *VECTOR_ADD(&heap->provider.notes) =
        is_busy ? format_text("the heap is in flux: thread %d is inside malloc or free", *heap->threads_in_malloc.items)
                : copy_text("the heap is in flux: a thread holds the lock of an arena");
    heap_provider_falls_short(&heap->provider, "the heap is in flux, as a thread is inside malloc or free");
}

bool flux_has_thread(const GlibcHeap *heap, int tid)
{
    VECTOR_EACH (inside, &heap->threads_in_malloc)
        if (*inside == tid)
            return true;
    return false;
}
