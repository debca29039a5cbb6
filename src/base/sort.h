/* A sort for the agent, since qsort allocates. */
#pragma once

#include "base/compiler.h"

/* A Shell sort. `before(a, b)` takes two pointers to items. */
#define SORT(items, count, before)                                                     \
    for (size_t gap_ = (count); gap_ > 1;) {                                           \
        gap_ = gap_ < 5 ? 1 : gap_ * 5 / 11;                                           \
        for (size_t i_ = gap_; i_ < (count); i_++) {                                   \
            __typeof__(*(items)) moving_ = (items)[i_];                                \
            size_t at_ = i_;                                                           \
            for (; at_ >= gap_ && before(&moving_, &(items)[at_ - gap_]); at_ -= gap_) \
                (items)[at_] = (items)[at_ - gap_];                                    \
            (items)[at_] = moving_;                                                    \
        }                                                                              \
    }
