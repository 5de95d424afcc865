/* A tile of 16-bit rows in local memory is BLOCKS blocks of 64 columns, each a strip of 128 bytes for every row. The
 * eight pieces of a strip are permuted by its number, so that reading down the strips meets every bank. */
#define TILE_BYTES(rows) (BLOCKS * (rows)*128)

INLINE uint byte_of(uint rows, uint row, uint column) {
    return (column / 64 * rows + row) * 128 + (column % 64 * 2 ^ row % 8 * 16);
}
