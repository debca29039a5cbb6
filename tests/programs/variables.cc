// Classes and containers. It prints its process ID once it rests in Cart::wait.
#include <array>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <unistd.h>
#include <vector>

namespace shop
{
enum class State : unsigned char { open = 1, paid = 200 };

struct Item {
    virtual ~Item() = default;
    int id = 1;
};

struct Priced {
    virtual ~Priced() = default;
    long cents = 250;
};

struct Book : Item, Priced {
    int pages = 320;
};

struct Left : virtual Item {
    int left = 2;
};

struct Right : virtual Item {
    int right = 3;
};

struct Both : Left, Right {
    int both = 4;
};

struct Shelf {
    Book book;
};

template <typename T, unsigned long N> struct Box : Item {
    T content[N] = {};
    static int made;
};
template <typename T, unsigned long N> int Box<T, N>::made = 6;

int limit = 10;

namespace
{
volatile int hidden = 12;
}

class Cart
{
  public:
    static int count;
    static constexpr int most = 99;
    int total = 42;
    int &alias = total;
    Cart &self = *this;
    State state = State::paid;

    __attribute__((noinline)) long wait(const std::string &reason, int &tries)
    {
        char byte;
        printf("%d\n", getpid());
        fflush(stdout);
        long got = read(0, &byte, 1);
        return got + total + hidden + limit + most + static_cast<long>(reason.size()) + tries++;
    }
};
int Cart::count = 3;
} // namespace shop

int limit = 20;
shop::Book book;
shop::Both both;
shop::Shelf shelf, *shelf_pointer = &shelf;
shop::Priced *priced = &book;
shop::Right *right = &both;
shop::Box<unsigned long, 2> box;
shop::Item *boxed = &box;
std::string brief = "brief", lengthy = std::string("a text that is too long\0for the object", 38);
std::string_view view = "a view";
std::vector<int> numbers = {3, 1, 4}, empty, thousand(1000, 7);
std::vector<std::string> words = {"one", "two"};
std::array<short, 2> couple = {5, 6};
std::unique_ptr<shop::Book> unique = std::make_unique<shop::Book>();
std::shared_ptr<int> shared = std::make_shared<int>(8);

int main()
{
    shop::Cart cart;
    int tries = shop::Box<unsigned long, 2>::made;
    return static_cast<int>(cart.wait(brief, tries)) + tries;
}
