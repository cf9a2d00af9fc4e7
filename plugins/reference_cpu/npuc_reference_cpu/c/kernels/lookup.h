/* Any function of one 8-bit value: a table with an entry for each byte. */
#ifndef NPUC_LOOKUP_H
#define NPUC_LOOKUP_H

#include "base.h"

NPUC_KERNEL void npuc_lookup(const void *table, int32_t entry_bytes, const void *input,
                             void *output, int32_t count) {
    const uint8_t *entries = table, *in = input;
    uint8_t *out = output;
    if (entry_bytes == 1) {
        int32_t i = 0;
#if NPUC_HELIUM
        for (; i < (count & ~15); i += 16)
            vstrbq_u8(out + i, vldrbq_gather_offset_u8(entries, vldrbq_u8(in + i)));
#endif
        for (; i < count; i++) out[i] = entries[in[i]];
        return;
    }
    for (int32_t i = 0; i < count; i++) {
        const uint8_t *entry = entries + in[i] * entry_bytes;
        for (int32_t byte = 0; byte < entry_bytes; byte++) *out++ = entry[byte];
    }
}

#endif
