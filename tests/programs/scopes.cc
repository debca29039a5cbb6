// Inlined functions with internal linkage, to which gcc gives no mangled names.
static volatile int sink;

#define INLINE inline __attribute__((always_inline))

namespace shop
{
namespace
{
struct Cart {
    struct Line;
};

struct Cart::Line {
    static INLINE void weigh(int grams)
    {
        sink = grams * 3;
    }
};
} // namespace

static INLINE void pack(int grams)
{
    Cart::Line::weigh(grams + sink);
}

void ship(int grams);
__attribute__((noinline)) void ship(int grams)
{
    auto wrap = [&]() __attribute__((always_inline))
    {
        pack(grams + sink);
    };
    wrap();
}

extern "C" __attribute__((noinline)) void plain_c(int grams)
{
    sink = grams * 5;
}
} // namespace shop

int main(int argc, char **)
{
    shop::ship(argc);
    shop::plain_c(argc);
}
