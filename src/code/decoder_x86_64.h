/* Zydis, for the files that need to know more of an instruction than its header tells. */
#pragma once

#include <Zydis/Zydis.h>

#include "base/compiler.h"

typedef struct {
    ZydisDecodedInstruction head;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
} Decoded;

static inline bool decode_fully(const uint8_t *bytes, size_t size, Decoded *decoded)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &decoded->head, decoded->operands));
}
