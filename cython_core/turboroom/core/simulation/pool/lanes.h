/* The vector type of the lane kernels: one candidate in each lane.
 *
 * The build sets LANE_BITS to 16 or 32. Without AVX2 the vectors have 16 bytes, which the compiler
 * maps to SSE2 or NEON. Lanes are unsigned so that running sums may wrap, and compare as signed.
 * A comparison gives a mask: all ones, which is -1, where it holds.
 */
#include <stdint.h>

#if LANE_BITS == 16
typedef int16_t lane_t;
typedef uint16_t unsigned_lane_t;
#else
typedef int32_t lane_t;
typedef uint32_t unsigned_lane_t;
#endif

#ifdef __AVX2__
#include <immintrin.h>
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif
#define LANES (VECTOR_BYTES * 8 / LANE_BITS)

typedef unsigned_lane_t lanes __attribute__((vector_size(VECTOR_BYTES)));
typedef lane_t signed_lanes __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t word_lanes __attribute__((vector_size(VECTOR_BYTES)));

static inline lanes each(lane_t value) { return (lanes){0} + (unsigned_lane_t)value; }
static inline lanes less(lanes a, lanes b) { return (lanes)((signed_lanes)a < (signed_lanes)b); }
static inline lane_t get_lane(lanes a, int lane) { return (lane_t)a[lane]; }
static inline void set_lane(lanes *a, int lane, lane_t value) { (*a)[lane] = value; }

#ifdef __AVX2__
#if LANE_BITS == 16
#define larger(a, b) ((lanes)_mm256_max_epi16((__m256i)(a), (__m256i)(b)))
#define smaller(a, b) ((lanes)_mm256_min_epi16((__m256i)(a), (__m256i)(b)))
static inline uint32_t bits_of(lanes mask) {
    __m256i both = (__m256i)mask;
    __m128i low = _mm256_castsi256_si128(both), high = _mm256_extracti128_si256(both, 1);
    return _mm_movemask_epi8(_mm_packs_epi16(low, high));
}
#else
#define larger(a, b) ((lanes)_mm256_max_epi32((__m256i)(a), (__m256i)(b)))
#define smaller(a, b) ((lanes)_mm256_min_epi32((__m256i)(a), (__m256i)(b)))
static inline uint32_t bits_of(lanes mask) { return _mm256_movemask_ps((__m256)mask); }
#endif
static inline int any_of(lanes mask) { return _mm256_movemask_epi8((__m256i)mask) != 0; }

#else
static inline lanes larger(lanes a, lanes b) { return a ^ ((a ^ b) & less(a, b)); }
static inline lanes smaller(lanes a, lanes b) { return b ^ ((a ^ b) & less(a, b)); }
static inline int any_of(lanes mask) { return (((word_lanes)mask)[0] | ((word_lanes)mask)[1]) != 0; }
static inline uint32_t bits_of(lanes mask) {
    lanes weights;
    for (int lane = 0; lane < LANES; lane++) weights[lane] = 1 << lane;
    word_lanes words = (word_lanes)(mask & weights);
    uint64_t bits = words[0] | words[1];
    bits |= bits >> 32;
    return (bits | bits >> 16) & 0xFF;
}
#endif

/* Adds `value` to the sums of the lanes in the mask. */
static inline void add_where(uint64_t *restrict sums, lanes mask, uint64_t value) {
    for (int lane = 0; lane < LANES; lane++) sums[lane] += (int64_t)(lane_t)mask[lane] & value;
}
