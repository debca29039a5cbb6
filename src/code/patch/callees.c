#include "code/patch/callees.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "code/linkage.h"
#include "code/stubs.h"
#include "symbols/demangle.h"

#define AT(position) (1U << (position))

/* gcc gives fwrite the length as its count, and clang as its size. */
static const struct {
    const char *pattern;
    Taking taking;
    unsigned strings; /* sets of the positions of arguments */
    unsigned lengths;
} known[] = {
    {"puts", TAKES_LINE, AT(0), 0},
    {"@(fputs?(_unlocked)|perror|strlen|strdup|getenv|fopen?(64)|open?(64))", TAKES_TEXT, AT(0), 0},
    {"@(strcmp|strcasecmp|strstr)", TAKES_TEXT, AT(0) | AT(1), 0},
    {"_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_PKc", TAKES_TEXT, AT(1), 0},
    {"_ZNSt7__cxx1112basic_stringIc*@(EEC[12]IS3_EEPKcRKS3_|EEC[12]EPKcRKS3_|6appendEPKc|6assignEPKc|pLEPKc|aSEPKc)",
     TAKES_TEXT, AT(1), 0},
    {"fwrite?(_unlocked)", TAKES_LENGTH, AT(0), AT(1) | AT(2)},
    {"@(?(__)write|pwrite?(64)|send|sendto)", TAKES_LENGTH, AT(1), AT(2)},
    {"@(_ZSt16__ostream_insertIc*|_ZNSo5writeEPKcl|_ZNSt3__124__put_character_sequence*)", TAKES_LENGTH, AT(1), AT(2)},
    {"_ZNSt*basic_stringIc*@(9_M_append|6append|6assign|6__init)EPKcm", TAKES_LENGTH, AT(1), AT(2)},
    {"_ZNSt*basic_stringIc*10_M_replaceEmmPKcm", TAKES_LENGTH, AT(3), AT(4)},
    {"?(__)@(memcpy|mempcpy|memmove|memcmp|bcmp|strncpy|strncat|strncmp|strncasecmp)?(_chk)", TAKES_BLOCK,
     AT(0) | AT(1), AT(2)},
    {"?(__)@(strcpy|stpcpy|strcat|sprintf)?(_chk)", TAKES_COPY, AT(1) | AT(2) | AT(3) | AT(4) | AT(5), 0},
};

static uint32_t registers_at(unsigned positions)
{
    uint32_t registers = 0;
    for (unsigned i = 0; i < ARGUMENT_COUNT; i++)
        registers |= positions & AT(i) ? argument_register(i) : 0;
    return registers;
}

/* Through the PLT or the GOT, or directly. NULL if it is not known. */
static char *symbol_called(const Scene *scene, const Instruction *call)
{
    Address target = instruction_target(call);
    const char *symbol = NULL;
    if (target && function_part_at(scene, target, &symbol).start == target && symbol)
        return copy_text(symbol);
    Address slot = target                                       ? stub_at(scene, target).slot
                   : call->references->kind == REFERS_TO_MEMORY ? call->references->address
                                                                : 0;
    int module = modules_at(&scene->modules, slot);
    if (module == NO_MODULE)
        return NULL;
    CLEANUP(linkage_deinit) Linkage linkage = linkage_read(scene, module);
    const Link *link = linkage_at(&linkage, slot);
    return link ? link_symbol(&linkage, link, &(Address){0}) : NULL;
}

Callee callee_of(const Scene *scene, const Course *course, size_t place, uint32_t holders)
{
    const Instruction *instruction = course_instruction(course, place);
    if (instruction->flow == FLOW_RETURN)
        return (Callee){.name = copy_text("its caller")};
    AUTO_FREE char *symbol = symbol_called(scene, instruction);
    if (!symbol)
        return (Callee){.name = format_text("the call at 0x%lx", instruction->address)};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if ((registers_at(known[i].strings) & holders) && fnmatch(known[i].pattern, symbol, FNM_EXTMATCH) == 0)
            return (Callee){demangle(symbol), known[i].taking, registers_at(known[i].lengths)};
    return (Callee){.name = demangle(symbol)};
}

void callee_deinit(Callee *callee)
{
    free(callee->name);
}
