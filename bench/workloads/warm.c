/* warm MEGABYTES: touches that much memory and gives it back. A virtual machine may hand its idle memory to the host,
 * and whoever touches that first pays up to twenty times the usual price. */
#include <stdlib.h>
#include <sys/mman.h>

enum { PAGE_BYTES = 4096 };

int main(int argc, char **argv)
{
    size_t size = argc == 2 ? strtoul(argv[1], NULL, 10) << 20 : 0;
    volatile char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return 1;
    madvise((void *)memory, size, MADV_HUGEPAGE);
    for (size_t at = 0; at < size; at += PAGE_BYTES)
        memory[at] = 1;
    return 0;
}
