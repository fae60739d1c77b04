/* Grisu2, from Loitsch's "Printing Floating-Point Numbers Quickly and Accurately with Integers"
 * (2010). Now and then it gives more digits than it must; they are the digits that Valkey gives. */
#include "base/decimal.h"

#include "base/slice.h"

const uint64_t powers_of_ten[] = {
    1,
    10,
    100,
    1000,
    10000,
    100000,
    1000000,
    10000000,
    100000000,
    1000000000,
    10000000000,
    100000000000,
    1000000000000,
    10000000000000,
    100000000000000,
    1000000000000000,
    10000000000000000,
    100000000000000000,
    1000000000000000000,
    10000000000000000000U,
};

enum {
    FRACTION_BITS = 52,
    EXPONENT_BIAS = 1023 + FRACTION_BITS,
    FIRST_SCALE = -348,
    SCALE_STEP = 8,
    MOST_FRACTION_BITS = 60, /* of a scaled value, so that ten times its fraction fits a word */
};

/* The leading 64 bits, rounded, of 10^(FIRST_SCALE + SCALE_STEP * index). */
static const uint64_t scales[] = {
    0xfa8fd5a0081c0288, 0xbaaee17fa23ebf76, 0x8b16fb203055ac76, 0xcf42894a5dce35ea,
    0x9a6bb0aa55653b2d, 0xe61acf033d1a45df, 0xab70fe17c79ac6ca, 0xff77b1fcbebcdc4f,
    0xbe5691ef416bd60c, 0x8dd01fad907ffc3c, 0xd3515c2831559a83, 0x9d71ac8fada6c9b5,
    0xea9c227723ee8bcb, 0xaecc49914078536d, 0x823c12795db6ce57, 0xc21094364dfb5637,
    0x9096ea6f3848984f, 0xd77485cb25823ac7, 0xa086cfcd97bf97f4, 0xef340a98172aace5,
    0xb23867fb2a35b28e, 0x84c8d4dfd2c63f3b, 0xc5dd44271ad3cdba, 0x936b9fcebb25c996,
    0xdbac6c247d62a584, 0xa3ab66580d5fdaf6, 0xf3e2f893dec3f126, 0xb5b5ada8aaff80b8,
    0x87625f056c7c4a8b, 0xc9bcff6034c13053, 0x964e858c91ba2655, 0xdff9772470297ebd,
    0xa6dfbd9fb8e5b88f, 0xf8a95fcf88747d94, 0xb94470938fa89bcf, 0x8a08f0f8bf0f156b,
    0xcdb02555653131b6, 0x993fe2c6d07b7fac, 0xe45c10c42a2b3b06, 0xaa242499697392d3,
    0xfd87b5f28300ca0e, 0xbce5086492111aeb, 0x8cbccc096f5088cc, 0xd1b71758e219652c,
    0x9c40000000000000, 0xe8d4a51000000000, 0xad78ebc5ac620000, 0x813f3978f8940984,
    0xc097ce7bc90715b3, 0x8f7e32ce7bea5c70, 0xd5d238a4abe98068, 0x9f4f2726179a2245,
    0xed63a231d4c4fb27, 0xb0de65388cc8ada8, 0x83c7088e1aab65db, 0xc45d1df942711d9a,
    0x924d692ca61be758, 0xda01ee641a708dea, 0xa26da3999aef774a, 0xf209787bb47d6b85,
    0xb454e4a179dd1877, 0x865b86925b9bc5c2, 0xc83553c5c8965d3d, 0x952ab45cfa97a0b3,
    0xde469fbd99a05fe3, 0xa59bc234db398c25, 0xf6c69a72a3989f5c, 0xb7dcbf5354e9bece,
    0x88fcf317f22241e2, 0xcc20ce9bd35c78a5, 0x98165af37b2153df, 0xe2a0b5dc971f303a,
    0xa8d9d1535ce3b396, 0xfb9b7cd9a4a7443c, 0xbb764c4ca7a44410, 0x8bab8eefb6409c1a,
    0xd01fef10a657842c, 0x9b10a4e5e9913129, 0xe7109bfba19c0c9d, 0xac2820d9623bf429,
    0x80444b5e7aa7cf85, 0xbf21e44003acdd2d, 0x8e679c2f5e44ff8f, 0xd433179d9c8cb841,
    0x9e19db92b4e31ba9, 0xeb96bf6ebadf77d9, 0xaf87023b9bf0ee6b,
};

/* The power of two that goes with the leading bits of 10^power; 217706 / 2^16 is log2(10). */
static int binary_exponent_of(int power) {
    return (power * 217706 >> 16) - 63;
}

static uint64_t multiply_rounded(uint64_t a, uint64_t b) {
    return (uint64_t)(((__uint128_t)a * b + ((uint64_t)1 << 63)) >> 64);
}

/* The numbers that read back as one double, times 10^scale, in fixed point. */
typedef struct Interval {
    uint64_t low, value, high;
    int fraction_bits;
    int scale;
} Interval;

static Interval interval_of(double value) {
    const uint64_t hidden_bit = (uint64_t)1 << FRACTION_BITS;
    uint64_t bits = load64(&value), mantissa = bits % hidden_bit;
    int exponent = (int)(bits >> FRACTION_BITS);
    if (exponent) mantissa += hidden_bit;
    int shift = __builtin_clzll(mantissa);
    exponent = MAX(exponent, 1) - EXPONENT_BIAS - shift;
    uint64_t middle = mantissa << shift, above = (uint64_t)1 << (shift - 1);
    uint64_t below = mantissa == hidden_bit ? above / 2 : above;

    /* The least scale that leaves few enough fraction bits; 1233 / 2^12 is log10(2). */
    int index = ((-(exponent + MOST_FRACTION_BITS + 1) * 1233 >> 12) - FIRST_SCALE) / SCALE_STEP;
    int scale, fraction_bits;
    for (;; index++) {
        scale = FIRST_SCALE + SCALE_STEP * index;
        fraction_bits = -(exponent + binary_exponent_of(scale) + 64);
        if (fraction_bits <= MOST_FRACTION_BITS) break;
    }
    /* Each end gives up one unit, for what the multiplication may have rounded. */
    return (Interval){multiply_rounded(middle - below, scales[index]) + 1,
                      multiply_rounded(middle, scales[index]),
                      multiply_rounded(middle + above, scales[index]) - 1, fraction_bits, scale};
}

/* How many units to step down from a candidate that lies `gap` under the interval's top, to come
 * nearest to the value, which lies `target` under it, without leaving the interval. */
static uint64_t steps_to_nearest(uint64_t gap, uint64_t unit, uint64_t target, uint64_t width) {
    uint64_t steps = 0;
    for (; gap < target && width - gap >= unit; gap += unit, steps++) {
        if (gap + unit >= target && target - gap <= gap + unit - target) break;
    }
    return steps;
}

/* Cuts the interval's top down to the fewest digits that stay inside. */
Decimal decimal_of(double value) {
    Interval interval = interval_of(value);
    int point = interval.fraction_bits;
    uint64_t one = (uint64_t)1 << point;
    uint64_t width = interval.high - interval.low, target = interval.high - interval.value;
    Decimal decimal = {interval.high >> point, -interval.scale};
    uint64_t gap = interval.high & (one - 1), unit = one;
    if (gap <= width) {
        while (decimal.digits >= 10 && decimal.digits % 10 * unit <= width - gap) {
            gap += decimal.digits % 10 * unit;
            unit *= 10;
            decimal = (Decimal){decimal.digits / 10, decimal.exponent + 1};
        }
    } else {
        do {
            gap *= 10;
            width *= 10;
            target *= 10;
            decimal = (Decimal){decimal.digits * 10 + (gap >> point), decimal.exponent - 1};
            gap &= one - 1;
        } while (gap >= width);
    }
    decimal.digits -= steps_to_nearest(gap, unit, target, width);
    return decimal;
}
