#include "case.h"

#include <mutex>
#include <stdexcept>

namespace shop
{
struct SoldOut : std::runtime_error {
    using runtime_error::runtime_error;
};
} // namespace shop

__attribute__((noinline)) static void order()
{
    throw shop::SoldOut("no more");
}

CASE(uncaught)
{
    order();
}

CASE(through_noexcept)
{
    []() noexcept { order(); }(); // NOLINT
}

CASE(abort_while_catching)
{
    try {
        order();
    } catch (...) {
        abort();
    }
}

CASE(foreign_unlock)
{
    static std::mutex mutex;
    mutex.unlock();
}
