#include "base/sha1.h"

enum { BLOCK_BYTES = 64, BLOCK_WORDS = 16, ROUNDS = 80, STATE_WORDS = 5, LENGTH_BYTES = 8 };

static uint32_t rotate(uint32_t word, unsigned bits)
{
    return word << bits | word >> (32 - bits);
}

static uint32_t mix(unsigned round, uint32_t b, uint32_t c, uint32_t d)
{
    return round < 20   ? ((b & c) | (~b & d)) + 0x5a827999
           : round < 40 ? (b ^ c ^ d) + 0x6ed9eba1
           : round < 60 ? ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc
                        : (b ^ c ^ d) + 0xca62c1d6;
}

static void add_block(uint32_t state[STATE_WORDS], uint32_t words[ROUNDS])
{
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3], e = state[4];
    for (unsigned i = 0; i < ROUNDS; i++) {
        if (i >= BLOCK_WORDS)
            words[i] = rotate(words[i - 3] ^ words[i - 8] ^ words[i - 14] ^ words[i - 16], 1);
        uint32_t next = rotate(a, 5) + mix(i, b, c, d) + e + words[i];
        e = d, d = c, c = rotate(b, 30), b = a, a = next;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d, state[4] += e;
}

/* The message is followed by one set bit, zeros, and its length in bits. */
static uint8_t padded_byte(const uint8_t *bytes, size_t size, size_t padded, size_t at)
{
    if (at <= size)
        return at < size ? bytes[at] : 0x80;
    return padded - at <= LENGTH_BYTES ? (uint8_t)(8 * size >> 8 * (padded - at - 1)) : 0;
}

void sha1(const uint8_t *bytes, size_t size, uint8_t digest[SHA1_BYTES])
{
    uint32_t state[STATE_WORDS] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
    size_t padded = align_up(size + 1 + LENGTH_BYTES, BLOCK_BYTES);
    for (size_t start = 0; start < padded; start += BLOCK_BYTES) {
        uint32_t words[ROUNDS] = {0};
        for (size_t i = 0; i < BLOCK_BYTES; i++)
            words[i / 4] = words[i / 4] << 8 | padded_byte(bytes, size, padded, start + i);
        add_block(state, words);
    }
    for (size_t i = 0; i < SHA1_BYTES; i++)
        digest[i] = (uint8_t)(state[i / 4] >> 8 * (3 - i % 4));
}
