#include "code/stubs.h"

#include <string.h>

#include "code/body.h"

static bool starts_with(const Instruction *instruction, const char *bytes)
{
    return memcmp(instruction->bytes, bytes, strlen(bytes)) == 0;
}

static Instruction after(const Scene *scene, const Instruction *instruction)
{
    return code_instruction_at(scene, instruction_end(instruction));
}

/* .NET counts calls with "mov rax, [cell]; dec word [rax]; jz promote", and then jumps on. */
static Instruction skip_counter(const Scene *scene, Instruction first)
{
    Instruction second = starts_with(&first, "\x48\x8b\x05") ? after(scene, &first) : first;
    if (!starts_with(&second, "\x66\xff\x08"))
        return first;
    Instruction third = after(scene, &second);
    return third.flow == FLOW_BRANCH ? after(scene, &third) : first;
}

Stub stub_at(const Scene *scene, Address address)
{
    Stub stub = {0};
    Instruction at = code_instruction_at(scene, address);
    at = skip_counter(scene, at.is_idle ? after(scene, &at) : at);
    if (starts_with(&at, "\x48\xb8")) { /* mov rax, target; jmp rax */
        Instruction jump = after(scene, &at);
        return (Stub){.target = starts_with(&jump, "\xff\xe0") ? at.references->address : 0};
    }
    if (starts_with(&at, "\x4c\x8b\x15")) { /* mov r10, [argument] */
        stub.argument = code_read_word(scene, at.references->address);
        at = after(scene, &at);
    }
    if (at.flow != FLOW_JUMP)
        return (Stub){0};
    stub.slot = at.references->kind == REFERS_TO_MEMORY ? at.references->address : 0;
    stub.target = stub.slot ? code_read_word(scene, stub.slot) : instruction_target(&at);
    return stub;
}
