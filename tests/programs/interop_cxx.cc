// The native side of Generated.cs.
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <xmmintrin.h>

namespace shop
{

enum class Mode : uint8_t { SLOW, FAST };
enum class Wide : int64_t;
enum Color { RED, GREEN };

struct Point {
    int x, y;
    static int made;
};
struct Flags {
    bool on;
    Mode mode;
    char16_t unit;
};
struct Large {
    long a, b, c;
};
template <typename T> struct Pair {
    T first, second;
};
struct Derived : Point {
    int z;
};
struct Owner {
    int *pointer;
    ~Owner();
};
struct Holder {
    Owner owner;
};
struct Lanes {
    __m128 all;
};
struct Tag {
};

class Cart
{
  public:
    virtual ~Cart() = default;
    int total(int extra) const;
    int sum = 0;
};

Owner::~Owner()
{
    delete pointer;
}
int Cart::total(int extra) const
{
    return sum + extra;
}

template <typename... Items> long add_all(Items... items)
{
    return (items + ...);
}
template long add_all(int, int);

static int level;

extern "C" {
void start()
{
    level++;
}
void stop() noexcept
{
    level -= 2;
}
Cart *cart_new()
{
    return new Cart;
}
int cart_add(Cart &cart, const int &price)
{
    return cart.sum += price;
}
int take_moved(Point &&point)
{
    return point.y;
}
bool negate(bool flag)
{
    return !flag;
}
int take_flag(int flag)
{
    return flag + 1;
}
Mode next_mode(Mode mode)
{
    return Mode(uint8_t(mode) ^ 3);
}
int take_wide(Wide wide)
{
    return int(wide) + 2;
}
int take_color(Color color)
{
    return color + 3;
}
char16_t next_unit(char16_t unit)
{
    return unit + 4;
}
int take_descriptor(int descriptor)
{
    return descriptor + 5;
}
int give_descriptor()
{
    return level + 6;
}
size_t length_of(const char *text)
{
    return strlen(text);
}
size_t size_of(const std::string &text)
{
    return text.size();
}
int add_up(const int *items, int count = 1)
{
    return items[count - 1];
}
auto halve(double value)
{
    return value / 2;
}
Point mirror(Point point)
{
    return {point.y, point.x};
}
int take_flags(Flags flags)
{
    return flags.unit;
}
float dot(Pair<float> pair)
{
    return pair.first * pair.second;
}
Large make_large(int seed)
{
    return {seed, 1, 2};
}
int take_derived(Derived derived)
{
    return derived.z;
}
int take_owner(Owner owner)
{
    return *owner.pointer;
}
int take_holder(Holder holder)
{
    return *holder.owner.pointer + 7;
}
Owner make_owner(int value)
{
    return {new int(value)};
}
float take_lanes(Lanes lanes)
{
    return lanes.all[3];
}
int after_tag(Tag, int value)
{
    return value + 8;
}
int take_member(int (Cart::*member)(int) const)
{
    return member != nullptr;
}
const char *static_name()
{
    return "static";
}
}

} // namespace shop
