/* TN__LU_PANEL, of at most WIDTH columns, by one group in the result's own memory. Crout's method finishes one column
 * and one row at each step, so it reads the panel often, from the cache, but writes each element once. */

#define SCANNERS (GROUP < 32 ? GROUP : 32)

/* Orders rows by the leading bits of a magnitude, and then prefers the first. */
INLINE ulong key_of(T value, uint row) {
    const union {
        T value;
        uint words[sizeof(T) / sizeof(uint)];
    } bits = {fabs(value)};
    return upsample(bits.words[sizeof(T) / sizeof(uint) - 1], ~row);
}

kernel GROUPED void dense(DENSE_PARAMETERS) {
    local T upper[WIDTH][WIDTH], pivot_row[WIDTH];
    local ulong keys[GROUP], winners[SCANNERS];
    const uint id = get_local_id(0), w = sizes.columns, m = sizes.rows;
    const long matrix = get_group_id(0);
    global T *panel = result + result_offset + matrix * w * m;
    global long *rows = order + order_offset + matrix * m;
    for (uint i = id; i < m; i += GROUP) {
        rows[i] = i;
#pragma unroll 8
        for (uint c = 0; c < w; c++)
            panel[c * m + i] = ELEMENT(a, matrix, i, c);
    }
    for (uint j = 0; j < w; j++) {
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        ulong key = 0;
        for (uint i = id < j ? id + (j - id + GROUP - 1) / GROUP * GROUP : id; i < m; i += GROUP) {
            T value = panel[j * m + i];
#pragma unroll 8
            for (uint c = 0; c < j; c++)
                value = mad(-panel[c * m + i], upper[c][j], value);
            panel[j * m + i] = value;
            key = max(key, key_of(value, i));
        }
        keys[id] = key;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        if (id < SCANNERS) {
            EACH(s, GROUP / SCANNERS)
                key = max(key, keys[s * SCANNERS + id]);
            winners[id] = key;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint c = id; c <= w; c += GROUP) {
            EACH(s, SCANNERS)
                key = max(key, winners[s]);
            const uint p = ~(uint)key;
            if (c < w) {
                const T chosen = panel[c * m + p];
                panel[c * m + p] = panel[c * m + j];
                panel[c * m + j] = pivot_row[c] = chosen;
            } else {
                const long chosen = rows[p];
                rows[p] = rows[j];
                rows[j] = chosen;
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        for (uint c = j + 1 + id; c < w; c += GROUP) {
            T value = pivot_row[c];
            for (uint earlier = 0; earlier < j; earlier++)
                value = mad(-pivot_row[earlier], upper[earlier][c], value);
            panel[c * m + j] = upper[j][c] = value / pivot_row[j];
        }
    }
}
