/* Transforms each RADIX points in registers. RADIX is EVEN, which is 2^LEVELS, times ODD. Those have no common divisor,
 * so with the points in Good's order they are two transforms with no twiddle factors between them. */
{
    const Complex roots[] = {ROOTS};
    EACH_BUTTERFLY(b, j, OWN_SEAT, RADIX) {
        Complex x[EVEN][ODD], y[EVEN][ODD];
        EACH(i, RADIX)
            x[i / ODD][i % ODD] = v[b * RADIX + (i / ODD * ODD + i % ODD * EVEN) % RADIX];

        EACH(level, LEVELS) {
            EACH(i, RADIX / 2) {
                const int e = i / ODD, o = i % ODD, done = 1 << level, k = e % done;
                const Complex own = x[e + EVEN / 2][o];
                const Complex turned = k == 0          ? own
                                       : 2 * k == done ? -times_i(own)
                                                       : times(own, KNOWN_ROOT(k, 2 * done));
                y[2 * e - k][o] = x[e][o] + turned;
                y[2 * e - k + done][o] = x[e][o] - turned;
            }
            EACH(i, RADIX)
                x[i / ODD][i % ODD] = y[i / ODD][i % ODD];
        }

        /* Frequencies k and ODD - k share the sums and the differences of opposite points. */
        EACH(e, EVEN) {
            y[e][0] = x[e][0];
            EACH(k, ODD / 2) {
                Complex even = x[e][0], odd = (x[e][1 % ODD] - x[e][ODD - 1]) * KNOWN_ROOT(k + 1, ODD).y;
                EACH(o, ODD / 2) {
                    const Complex turn = KNOWN_ROOT((o + 1) * (k + 1), ODD);
                    even = mad(x[e][o + 1] + x[e][ODD - 1 - o], turn.xx, even);
                    odd = o ? mad(x[e][o + 1] - x[e][ODD - 1 - o], turn.yy, odd) : odd;
                }
                y[e][0] += x[e][k + 1] + x[e][ODD - 1 - k];
                y[e][k + 1] = even + times_i(odd);
                y[e][ODD - 1 - k] = even - times_i(odd);
            }
        }
        EACH(k, RADIX)
            v[b * RADIX + k] = y[k % EVEN][k % ODD];
    }
}
