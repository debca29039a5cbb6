// C++'s allocation operators: their contracts, and mismatches.
#include <cstdint>
#include <new>
#include <string>
#include <vector>

#include "case.h"

namespace shop
{
struct Base {
    long id;
};
struct Derived : Base {
    long more[4];
};
struct Tracked {
    ~Tracked()
    {
        OPAQUE(1);
    }
    long value;
};
struct alignas(256) Wide {
    char bytes[256];
};

template <class T> struct Cart {
    __attribute__((noinline)) long total(const T *item, int count)
    {
        return *(const volatile T *)item * count;
    }
};
} // namespace shop

CASE(new_then_free)
{
    long *block = OPAQUE(new long); // allocated
    free(block);                    // access
}

CASE(malloc_then_delete)
{
    long *block = (long *)OPAQUE((char *)malloc(8)); // allocated
    delete block;                                    // access
}

CASE(array_then_delete)
{
    long *block = OPAQUE(new long[4]); // allocated
    delete block;                      // access
}

CASE(new_then_array_delete)
{
    long *block = OPAQUE(new long); // allocated
    delete[] block;                 // access
}

CASE(counted_array_then_delete)
{
    shop::Tracked *block = OPAQUE(new shop::Tracked[3]); // allocated
    delete block;                                        // access
}

CASE(new_then_realloc)
{
    long *block = OPAQUE(new long); // allocated
    free(realloc(block, 64));       // access
}

CASE(wrong_sized_delete)
{
    shop::Base *block = OPAQUE(new shop::Derived); // allocated
    delete block;                                  // access
}

CASE(mismatch_in_a_loop)
{
    for (int i = 0; i < OPAQUE(1000); i++)
        free(OPAQUE(new long));
}

CASE(dangling_reference)
{
    std::vector<long> prices(4, 1);
    const long *first = OPAQUE(prices.data());
    prices.resize(1000);
    OPAQUE(OPAQUE(new shop::Cart<long>)->total(first, OPAQUE(2)));
}

CASE(count_failures)
{
    int thrown = 0, null = 0;
    for (int i = 0; i < 10; i++) {
        try {
            delete OPAQUE(new long);
        } catch (const std::bad_alloc &) {
            thrown++;
        }
        long *block = OPAQUE(new (std::nothrow) long[2]);
        null += !block;
        delete[] block;
    }
    printf("%d %d\n", thrown, null);
}

static int handler_calls;

CASE(contracts)
{
    const size_t huge = OPAQUE(size_t{1} << 50);
    CHECK(OPAQUE(new (std::nothrow) char[huge]) == nullptr);
    std::set_new_handler([] {
        if (++handler_calls == 3)
            std::set_new_handler(nullptr);
    });
    bool caught = false;
    try {
        OPAQUE(new char[huge]);
    } catch (const std::bad_alloc &) {
        caught = true;
    }
    CHECK(caught && handler_calls == 3);
    std::set_new_handler([] { throw std::bad_alloc(); });
    CHECK(operator new (huge, std::align_val_t{64}, std::nothrow) == nullptr);

    shop::Wide *one = OPAQUE(new shop::Wide), *many = OPAQUE(new (std::nothrow) shop::Wide[3]);
    CHECK((uintptr_t)one % 256 == 0 && (uintptr_t)many % 256 == 0);
    delete one;
    delete[] many;
    delete[] OPAQUE(new shop::Tracked[5]);
    char *empty = OPAQUE(new char[0]), *another = OPAQUE(new char[0]);
    CHECK(empty && empty != another);
    operator delete(nullptr);
}

#ifdef OWN_OPERATORS
static long own_news, own_deletes;

// With a header, so that a block that reaches the wrong delete is an invalid free.
void *operator new(size_t size)
{
    own_news++;
    return (char *)malloc(size + 16) + 16;
}

void operator delete(void *pointer) noexcept
{
    own_deletes++;
    free((char *)pointer - 16);
}

CASE(own_operators)
{
    long news = own_news, deletes = own_deletes;
    delete OPAQUE(new long);
    delete[] OPAQUE(new long[3]);
    delete OPAQUE(new (std::nothrow) long);
    delete[] OPAQUE(new (std::nothrow) shop::Tracked[2]);
    CHECK(own_news == news + 4 && own_deletes == deletes + 4);
    CHECK(std::to_string(1e100).size() > 100);
}
#endif
