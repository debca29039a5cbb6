/* Functions whose machine code is worth looking at. It prints its ID, and waits for the end of its input. */
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <pthread.h>
#include <stdexcept>
#include <string>
#include <unistd.h>

#define KEPT extern "C" __attribute__((noinline, used))

#ifndef LIMIT
#define LIMIT 1000
#endif

int counter = 42;
double rate;

KEPT void greet(void)
{
    puts("Hello, \"world\"!\n\033[31m"); // greeting
    counter += 123456;
    rate *= 2.75;
}

KEPT void give_up(const char *why)
{
    fputs(why, stderr);
    abort();
}

KEPT int choose(int kind, int value)
{
    switch (kind) {
    case 0:
        return puts("zero");
    case 1:
    case 2:
        return putchar(value) + 1;
    case 3:
        return value * counter;
    case 5:
        return getpid() + value;
    case 6:
        give_up("six");
        return 6;
    case 7:
        return value > LIMIT ? getuid() : value;
    default:
        return -1;
    }
}

KEPT int check(int value)
{
    if (value < 0)
        throw std::runtime_error("negative");
    return value + counter;
}

KEPT int guarded(int value)
{
    try {
        return check(value) + 1;
    } catch (const std::exception &error) {
        return puts(error.what());
    }
}

__attribute__((noinline, used)) int twice(int value)
{
    return 2 * value;
}

__attribute__((noinline, used)) double twice(double value)
{
    return 2 * value;
}

struct Cart {
    __attribute__((noinline, used)) ~Cart()
    {
        counter--;
    }
    __attribute__((noinline, used)) bool operator<(const Cart &other) const
    {
        return this < &other;
    }
    __attribute__((noinline, used)) std::string label() const
    {
        return "cart";
    }
    template <typename Item> __attribute__((noinline)) static int weigh()
    {
        return counter + sizeof(Item);
    }
};

struct Named {
    virtual int size() = 0;
};
struct Priced {
    virtual int price() = 0;
};
struct Article : Named, Priced {
    int size() override;
    int price() override;
};
int Article::size()
{
    return 1;
}
int Article::price()
{
    return counter;
}

void (*hook)(void) = greet;

KEPT int through_hook(void)
{
    hook();
    return Cart::weigh<unsigned long>() + static_cast<int>(time(nullptr));
}

KEPT void *rest(void *)
{
    printf("%d\n", getpid());
    fflush(stdout);
    for (;;)
        pause();
}

int main(int, char **words)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    pthread_attr_setguardsize(&attributes, 16 << 10);
    counter += !strlen(words[0]);
    free(malloc(1));
    pthread_create(&thread, &attributes, rest, nullptr);
    return getchar() == EOF ? 0 : 1; // waits
}
