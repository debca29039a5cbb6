/* Reads NAME=VALUE arguments, and crashes on one without a value. */
#include <stdio.h>
#include <string.h>

static void apply(char *setting)
{
    char *equals = strchr(setting, '=');
    *equals = '\0';
    printf("%s is %s\n", setting, equals + 1);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        apply(argv[i]);
    return 0;
}
