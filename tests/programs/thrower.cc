// Throws exceptions of several types, and catches them. With an argument it does so for each byte of its input.
#include <cstdio>
#include <stdexcept>
#include <unistd.h>

namespace shop
{
struct Tagged {
    int tag = 0;
};
struct SoldOut : Tagged, std::runtime_error {
    SoldOut() : std::runtime_error("sold out")
    {
    }
};

template <typename Thrown> __attribute__((noinline)) void attempt(Thrown thrown)
{
    try {
        throw thrown; // thrown
    } catch (...) {
    }
}
} // namespace shop

static void attempt_all()
{
    for (int i = 0; i < 100; i++)
        shop::attempt(i);
    shop::attempt(std::logic_error("wrong"));
    shop::attempt(shop::SoldOut());
}

int main(int count, char **)
{
    if (count == 1)
        attempt_all();
    for (std::printf("%d\n", getpid()); count > 1 && std::fflush(stdout) == 0 && std::getchar() != EOF;
         std::puts("alive"))
        attempt_all();
}
