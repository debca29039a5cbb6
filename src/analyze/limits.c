/* The rule about nearness to the kernel's limits. */
#include "analyze/rules.h"

#include <stdlib.h>
#include <string.h>

#include "base/cgroup.h"
#include "base/hash.h"
#include "base/system.h"
#include "target/descriptors.h"
#include "target/proc.h"

enum { NEAR_PERCENT = 80, MAX_DESCRIBED = 4096 };

static uint64_t number_in(const char *path)
{
    char text[32] = "";
    system_read_file(path, text, sizeof text);
    return strtoull(text, NULL, 10);
}

static Finding *check(Examination *examination, Writer *summary, const char *things, uint64_t used, uint64_t limit,
                      const char *command, const char *next)
{
    if (limit)
        writer_format(summary, "%s%lu of %lu %s", summary->length ? ", " : "", used, limit, things);
    if (!limit || used < saturating_product(limit, NEAR_PERCENT) / 100)
        return NULL;
    return add_finding(examination, KIND_LIMIT, format_text("it has %lu %s, of at most %lu", used, things, limit),
                       copy_text(command), next);
}

/* By what they stand for, less any numbers. */
static void add_commonest(Examination *examination, Finding *finding, const IdList *fds)
{
    CLEANUP(descriptors_deinit) Descriptors descriptors = {.target = examination->subject->target};
    CLEANUP(index_deinit) Index places = {0};
    size_t sampled = min_u64(fds->count, MAX_DESCRIBED), most = 0;
    AUTO_FREE size_t *counts = allocate(sampled, sizeof *counts);
    AUTO_FREE char *example = NULL;
    for (size_t i = 0; i < sampled; i++) {
        char *text = descriptors_describe(&descriptors, fds->items[i * fds->count / sampled]);
        uint64_t hash = 0;
        for (const char *at = text; at && *at; at++)
            hash = *at >= '0' && *at <= '9' ? hash : hash_word(hash, (uint8_t)*at);
        size_t count = ++counts[index_intern(&places, hash, places.count)];
        bool is_commonest = text && count > most;
        free(is_commonest ? example : text);
        example = is_commonest ? text : example;
        most = is_commonest ? count : most;
    }
    if (example)
        add_evidence(examination, finding, format_text("%zu%% of them are like %s", 100 * most / sampled, example), 0);
}

Error *rule_limits(Examination *examination)
{
    const Subject *subject = examination->subject;
    if (!target_is_live(subject->target))
        return not_checked(examination, "a core does not hold them");
    char text[256];
    Writer summary = WRITER_OVER(text);
    IdList fds = proc_descriptors(target_pid(subject->target));
    Finding *finding =
        check(examination, &summary, "descriptors", fds.count, target_soft_limit(subject->target, "Max open files"),
              NULL, "find what is opened and never closed, or raise the limit with prlimit --nofile");
    if (finding)
        add_commonest(examination, finding, &fds);
    free(fds.items);
    bool is_root = proc_status_number(subject->scene.view, "Uid") == 0; /* whom that limit does not bind */
    uint64_t own = is_root ? 0 : target_soft_limit(subject->target, "Max processes"),
             machine = number_in("/proc/sys/kernel/threads-max"), tasks, most_tasks;
    check(examination, &summary, "threads", subject->threads.count, own ? min_u64(own, machine) : machine, "threads",
          "find what starts threads that never end, or raise the limit with prlimit --nproc");
    if (cgroup_tasks(subject->scene.view, &tasks, &most_tasks))
        check(examination, &summary, "threads in its cgroup", tasks, most_tasks, "threads",
              "find what starts threads that never end, or raise pids.max");
    check(examination, &summary, "mappings", subject->scene.mappings.count, number_in("/proc/sys/vm/max_map_count"),
          "maps",
          "find what is mapped and never unmapped, such as the stacks of threads that nobody joins, or raise "
          "vm.max_map_count");
    return checked(examination, "%s", text);
}
