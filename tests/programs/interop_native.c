/* The native side of Interop.cs. */
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    int x, y;
} Point;
typedef struct {
    float x, y;
} Vector;
typedef struct {
    long a, b, c;
} Large;
typedef struct {
    const char *text;
    size_t length;
} Slice;
typedef struct {
    int on;
    char name[6];
    short codes[3];
} Label;
typedef struct __attribute__((packed)) {
    char tag;
    int value;
} Packed;
typedef union {
    int whole;
    float real;
} Either;
typedef struct {
    float values[4];
} Floats;
typedef struct {
    unsigned low : 3, high : 20;
} Bits;
typedef struct {
    uint32_t a;
    uint16_t b, c;
    uint8_t d[8];
} Guid;
enum color { RED, GREEN };

int add(int a, int b)
{
    return a + b;
}
long widen(long value)
{
    return value + 1;
}
double halve(double value)
{
    return value / 2;
}
bool is_odd(int value)
{
    return value & 1;
}
int take_bool(bool flag)
{
    return flag + 2;
}
int take_char(char letter)
{
    return letter + 3;
}
uint16_t next_unit(uint16_t unit)
{
    return unit + 4;
}
int take_pointer(const void *pointer)
{
    return pointer != NULL;
}
int take_color(enum color color)
{
    return (int)color + 5;
}
void nothing(void)
{
    rand();
}
int store(int value, long *result)
{
    *result = value;
    return 0;
}
int sum(int count, ...)
{
    return count + 6;
}
Point mirror(Point point)
{
    return (Point){point.y, point.x};
}
float dot(Vector vector)
{
    return vector.x * vector.y;
}
Large make_large(int seed)
{
    return (Large){seed};
}
size_t measure(Slice slice)
{
    return slice.length;
}
int take_label(Label label)
{
    return label.on + 7;
}
int take_packed(Packed packed)
{
    return packed.value;
}
int take_either(Either either)
{
    return either.whole + 8;
}
float take_floats(Floats floats)
{
    return floats.values[3];
}
int take_bits(Bits bits)
{
    return bits.high;
}
int take_guid(Guid guid)
{
    return (int)guid.a + 9;
}
long double precise(void)
{
    return 1;
}
int old_style(value)
float value;
{
    return (int)value;
}
int other_name(int a, int b) __attribute__((alias("add")));
__asm__(".text\n .globl in_assembly\n .type in_assembly, @function\n in_assembly: ret\n .size in_assembly, 1");

const char *static_name(void)
{
    return "static";
}
char *fresh_name(void)
{
    return strdup("fresh");
}

const char *kept_name(void)
{
    static char *name;
    return name ? name : (name = strdup("kept"));
}

void consume(char *text)
{
    free(text);
} // CONSUME
void free_twice(void)
{
    void *block = malloc(8);
    free(block);
    free(block);
}

void free_local(void)
{
    char local[8];
    free(local);
}

static int (*callback)(int);
void remember(int (*function)(int))
{
    callback = function;
}
int call_back(int value)
{
    return callback(value) + 1;
} // CALL_BACK

void fill(void *buffer, size_t size)
{
    memset(buffer, 'B', size);
}
void crash(void)
{
    *(volatile int *)8 = 0;
}
