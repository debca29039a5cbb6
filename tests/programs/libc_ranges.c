/* Each libc function on a block of ten characters. With "fit" all touch exactly the block. With "over" each touches one
 * character more, in a child of its own, which first prints the finding that must come out. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wchar.h>

enum { SIZE = 10, LOTS = 1000 };

void *__memcpy_chk(void *, const void *, size_t, size_t), *__memmove_chk(void *, const void *, size_t, size_t);
void *__memset_chk(void *, int, size_t, size_t), *__wmemcpy_chk(void *, const void *, size_t, size_t);
char *__strcpy_chk(char *, const char *, size_t), *__strcat_chk(char *, const char *, size_t);
char *__strncpy_chk(char *, const char *, size_t, size_t), *__fgets_chk(char *, size_t, int, FILE *);
wchar_t *__wcscpy_chk(wchar_t *, const wchar_t *, size_t);
int __sprintf_chk(char *, int, size_t, const char *, ...), __fprintf_chk(FILE *, int, const char *, ...);
int __snprintf_chk(char *, size_t, int, size_t, const char *, ...);
ssize_t __read_chk(int, void *, size_t, size_t), __recv_chk(int, void *, size_t, size_t, int);
size_t __fread_chk(void *, size_t, size_t, size_t, FILE *);

static size_t n;          /* SIZE, or one more */
static char *b, *s, *out; /* a block, and one that holds a string of n characters with its end */
static wchar_t *wb, *ws;  /* the same, wide */
static char text[64], big[LOTS], *saved;
static wchar_t wide_text[64], wide_big[LOTS];
static FILE *sink, *wide_sink;

static void set_up(void)
{
    b = calloc(SIZE, 1), s = malloc(SIZE);
    wb = calloc(SIZE, sizeof *wb), ws = malloc(SIZE * sizeof *ws);
    memset(s, '7', SIZE), wmemset(ws, L'7', SIZE);
    if (n == SIZE)
        s[SIZE - 1] = '\0', ws[SIZE - 1] = L'\0';
    memset(text, '7', n - 1), wmemset(wide_text, L'7', n - 1);
    memset(big, '7', LOTS - 1), wmemset(wide_big, L'7', LOTS - 1);
}

/* A socket, a file and a stream that hold exactly n bytes. */
static int socket_with_data(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) != 0 || write(ends[0], big, n) < 0)
        abort();
    return ends[1];
}

static int file_with_data(void)
{
    int fd = fileno(tmpfile());
    if (pwrite(fd, big, n, 0) < 0)
        abort();
    return fd;
}

#define STREAM(size) fmemopen(big, size, "r")
#define PARTS(base, size) ((struct iovec[]){{big, 0}, {base, size}})
#define MESSAGE(base, size) ((struct msghdr){.msg_iov = PARTS(base, size), .msg_iovlen = 2})

static void announce(int line, const char *function, const char *access, size_t width)
{
    printf("%d %s %s %zu\n", line, function, access, SIZE * width);
    fflush(stdout);
}

#define TRY(access, width, function, ...)                                                \
    if (n == SIZE || fork() == 0) {                                                      \
        if (n > SIZE)                                                                    \
            announce(__LINE__, #function, access, width);                                \
        set_up();                                                                        \
        __typeof__(&(function)) volatile call = function; /* or a pure one is dropped */ \
        call(__VA_ARGS__);                                                               \
        if (n > SIZE)                                                                    \
            _exit(0);                                                                    \
    }                                                                                    \
    wait(NULL)

#define READS(...) TRY("read", 1, __VA_ARGS__)
#define WRITES(...) TRY("write", 1, __VA_ARGS__)
#define READS_WIDE(...) TRY("read", sizeof(wchar_t), __VA_ARGS__)
#define WRITES_WIDE(...) TRY("write", sizeof(wchar_t), __VA_ARGS__)

static void memory_functions(void)
{
    WRITES(memcpy, b, big, n);
    READS(memcpy, big, b, n);
    WRITES(memmove, b, big, n);
    WRITES(mempcpy, b, big, n);
    WRITES(memset, b, 1, n);
    WRITES(explicit_bzero, b, n);
    WRITES(memccpy, b, text, '\0', LOTS);
    READS(memcmp, big, b, n);
    READS(memchr, s, '\0', LOTS);
    READS(rawmemchr, s, n == SIZE ? '\0' : 0xc1);
    READS(memrchr, b, 'x', n);
    READS(memmem, b, n, "xy", 2);
    WRITES(__memcpy_chk, b, big, n, SIZE);
    WRITES(__memmove_chk, b, big, n, SIZE);
    WRITES(__memset_chk, b, 1, n, SIZE);
    WRITES_WIDE(wmemcpy, wb, wide_big, n);
    READS_WIDE(wmemmove, wide_big, wb, n);
    WRITES_WIDE(wmemset, wb, L'x', n);
    READS_WIDE(wmemcmp, wb, wide_big, n);
    READS_WIDE(wmemchr, ws, L'\0', LOTS);
    WRITES_WIDE(__wmemcpy_chk, wb, wide_big, n, SIZE);
}

static void string_functions(void)
{
    READS(strlen, s);
    READS(strnlen, s, LOTS);
    WRITES(strcpy, b, text);
    READS(strcpy, big, s);
    WRITES(stpcpy, b, text);
    WRITES(strncpy, b, "", n);
    READS(strncpy, big, s, 100);
    WRITES(strcat, b, text);
    WRITES(strncat, b, big, n - 1);
    READS(strcmp, s, big);
    READS(strncmp, big, s, LOTS);
    READS(strcasecmp, s, big);
    READS(strcoll, s, big);
    WRITES(strxfrm, b, text, LOTS);
    READS(strchr, s, 'x');
    READS(strchrnul, s, 'x');
    READS(strrchr, s, '7');
    READS(strstr, s, "xy");
    READS(strstr, big, s);
    READS(strspn, s, "7");
    READS(strcspn, s, "xy");
    READS(strpbrk, s, "xy");
    READS(strtok, s, ",");
    READS(strtok_r, s, ",", &saved);
    READS(strsep, &s, ",");
    READS(strdup, s);
    READS(strndup, s, LOTS);
    READS(strtod, s, NULL);
    WRITES(__strcpy_chk, b, text, SIZE);
    WRITES(__strcat_chk, b, text, SIZE);
    WRITES(__strncpy_chk, b, text, n, SIZE);
    READS_WIDE(wcslen, ws);
    WRITES_WIDE(wcscpy, wb, wide_text);
    WRITES_WIDE(wcsncpy, wb, L"", n);
    WRITES_WIDE(wcscat, wb, wide_text);
    READS_WIDE(wcscmp, ws, wide_big);
    READS_WIDE(wcsncmp, ws, wide_big, LOTS);
    READS_WIDE(wcschr, ws, L'x');
    READS_WIDE(wcsdup, ws);
    WRITES_WIDE(__wcscpy_chk, wb, wide_text, SIZE);
}

static void formatted_output(void)
{
    WRITES(sprintf, b, "%s", text);
    WRITES(snprintf, b, LOTS, "%s", text);
    WRITES(snprintf, b, n, "%s", big);
    WRITES(__sprintf_chk, b, 1, SIZE, "%s", text);
    WRITES(__snprintf_chk, b, n, 1, SIZE, "%s", big);
    WRITES_WIDE(swprintf, wb, LOTS, L"%ls", wide_text);
    READS(fprintf, sink, s);
    READS(fprintf, sink, "%d %f %Lf %% %*d %s", 1, 2.0, 3.0L, 4, 5, s);
    READS(fprintf, sink, "%2$s %1$f", 1.0, s);
    READS(fprintf, sink, "%.*s", (int)n, (char *)memset(b, 'x', SIZE));
    READS(fprintf, sink, "%.100s", s);
    READS(__fprintf_chk, sink, 1, "%s", s);
    READS(dprintf, fileno(sink), "%s", s);
    READS(asprintf, &out, "%s", s);
    READS(sprintf, big, "%s", s);
    WRITES(fprintf, sink, "%n", (int *)(b + n - sizeof(int)));
    READS_WIDE(fprintf, sink, "%ls", ws);
    READS_WIDE(fwprintf, wide_sink, L"%ls", ws);
}

static void input_and_output(void)
{
    READS(fputs, s, sink);
    READS(fwrite, b, 1, n, sink);
    WRITES(fread, b, 1, LOTS, STREAM(n));
    WRITES(fread, b, 4, 100, STREAM(n));
    WRITES(__fread_chk, b, SIZE, 1, n, STREAM(n));
    WRITES(fgets, b, LOTS, STREAM(n - 1));
    WRITES(__fgets_chk, b, SIZE, LOTS, STREAM(n - 1));
    WRITES(read, socket_with_data(), b, LOTS);
    WRITES(pread, file_with_data(), b, 1 << 20, 0);
    WRITES(readv, file_with_data(), PARTS(b, LOTS), 2);
    WRITES(preadv, file_with_data(), PARTS(b, LOTS), 2, 0);
    WRITES(recv, socket_with_data(), b, LOTS, 0);
    WRITES(recvfrom, socket_with_data(), b, LOTS, 0, NULL, NULL);
    WRITES(recvmsg, socket_with_data(), &MESSAGE(b, LOTS), 0);
    WRITES(recvmmsg, socket_with_data(), &((struct mmsghdr){MESSAGE(b, LOTS), 0}), 1, 0, NULL);
    WRITES(__read_chk, socket_with_data(), b, n, SIZE);
    WRITES(__recv_chk, socket_with_data(), b, n, SIZE, 0);
    READS(write, file_with_data(), b, n);
    READS(pwrite, file_with_data(), b, n, 0);
    READS(writev, file_with_data(), PARTS(b, n), 2);
    READS(send, socket_with_data(), b, n, 0);
    READS(sendto, socket_with_data(), b, n, 0, NULL, 0);
    READS(sendmsg, socket_with_data(), &MESSAGE(b, n), 0);
    READS(open, s, O_RDONLY);
    READS(fopen, s, "r");
    READS(stat, s, (struct stat *)big);
    READS(puts, s);
}

int main(int argc, char **argv)
{
    n = argc > 1 && strcmp(argv[1], "over") == 0 ? SIZE + 1 : SIZE;
    sink = fopen("/dev/null", "w");
    wide_sink = fopen("/dev/null", "w");
    memory_functions();
    string_functions();
    formatted_output();
    input_and_output();
    return 0;
}
