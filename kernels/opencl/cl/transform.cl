// A transform of 2^LOG_LENGTH points by THREADS work-items, each holding POINTS of them in registers. A work-group runs
// LANES of them side by side. Work-item t brings the points t + THREADS i, and leaves with the bins t + THREADS i.
//
// There are two passes, or three, with an exchange through a tile of local memory between them:
//
//   tile[line][column][lane]     POINTS lines of THREADS columns, and one more column against bank conflicts
//
//   first pass    down a column: the line becomes the lowest digit of the bin
//   middle pass   along a line, over points LAST_RADIX apart, written back where they were read
//   last pass     along a line, over LAST_RADIX neighbours
//
// Since the middle pass works in place, an exchange needs one barrier, and arithmetic overlaps the traffic on both of
// its sides. With SPLIT_TILE the real and the imaginary parts take turns in a tile of half the size.

#define POINTS (1 << LOG_POINTS)
#define LOG_THREADS (LOG_LENGTH - LOG_POINTS)
#define THREADS (1 << LOG_THREADS)
#define HAS_MIDDLE_PASS (LOG_THREADS > LOG_POINTS)
#define LOG_LAST_RADIX (HAS_MIDDLE_PASS ? LOG_THREADS - LOG_POINTS : LOG_THREADS)
#define LAST_RADIX (1 << LOG_LAST_RADIX)
#define LINE (THREADS + 1)

#if SPLIT_TILE
typedef float TileCell;
#else
typedef float2 TileCell;
#endif

INLINE uint my_lane(void) { return (uint)get_local_id(0) % LANES; }
INLINE uint my_thread(void) { return (uint)get_local_id(0) / LANES; }

/// cos(2 pi i / 64).
__constant float kQuarterWave[17] = {1.0f,         0.995184727f, 0.980785280f, 0.956940336f, 0.923879533f, 0.881921264f,
                                     0.831469612f, 0.773010453f, 0.707106781f, 0.634393284f, 0.555570233f, 0.471396737f,
                                     0.382683432f, 0.290284677f, 0.195090322f, 0.098017140f, 0.0f};

/// exp(-2 pi i step / 64), for a constant step under 16.
INLINE float2 root(int step) { return (float2)(kQuarterWave[step], -kQuarterWave[16 - step]); }

/// z exp(-2 pi i step / 64), for a constant step under 32. Steps a quarter turn apart share their product.
INLINE float2 turned(float2 z, int step) {
  if (step % 16) z = times(z, root(step % 16));
  return step < 16 ? z : times_minus_i(z);
}

__constant uchar kReversed[32] = {0, 16, 8, 24, 4, 20, 12, 28, 2, 18, 10, 26, 6, 22, 14, 30,
                                  1, 17, 9, 25, 5, 21, 13, 29, 3, 19, 11, 27, 7, 23, 15, 31};

INLINE int reverse_bits(int x, int bits) { return kReversed[x] >> (5 - bits); }

/// (a, b) becomes (a + w b, a - w b) in six operations, the twiddle included.
INLINE void butterfly(float2* a, float2* b, float2 w) {
  const float2 sum = (float2)(fma(w.x, b->x, fma(-w.y, b->y, a->x)), fma(w.x, b->y, fma(w.y, b->x, a->y)));
  *b = (float2)(fma(2.0f, a->x, -sum.x), fma(2.0f, a->y, -sum.y));
  *a = sum;
}

/// The same for w = exp(-2 pi i step / 64).
INLINE void constant_butterfly(float2* a, float2* b, int step) {
  if (step % 16) {
    butterfly(a, b, step < 16 ? root(step % 16) : times_minus_i(root(step % 16)));
  } else {
    const float2 turned_b = turned(*b, step);
    *b = *a - turned_b;
    *a += turned_b;
  }
}

/// Transforms the sets = POINTS / radix interleaved sets v[set + sets n], each at the frequencies
/// k + twist + set / sets. The fraction of a bin stands for the twiddles between passes, which thus cost nothing.
INLINE void pass(float2* v, int log_radix, bool twisted, float twist) {
  const int sets = POINTS >> log_radix;
  UNROLLED(stage, LOG_POINTS) if (stage < log_radix) {
    const int reach = POINTS >> (stage + 1);
    const float2 base = twisted ? phasor(twist * (-M_PI_F / (1 << stage))) : (float2)(1, 0);
    UNROLLED(pair, POINTS / 2) {
      const int block = pair / reach, at = pair + block * reach;
      const int step = (pair % sets + sets * reverse_bits(block, stage)) * 32 / (sets << stage);
      if (twisted) {
        butterfly(v + at, v + at + reach, turned(base, step));
      } else {
        constant_butterfly(v + at, v + at + reach, step);
      }
    }
  }
  float2 ordered[POINTS];
  UNROLLED(i, POINTS) ordered[i] = v[i % sets + sets * reverse_bits(i / sets, log_radix)];
  UNROLLED(i, POINTS) v[i] = ordered[i];
}

enum Pass { kFirstPass, kMiddlePass, kLastPass };

/// Where in the tile a pass has work-item t's point i.
INLINE uint place(enum Pass which, uint t, int i) {
  const int sets = POINTS / LAST_RADIX, set = i % sets, n = i / sets;
  if (which == kFirstPass) return LANES * (t + i * LINE);
  if (which == kMiddlePass) return LANES * (t % POINTS * LINE + t / POINTS + i * LAST_RADIX);
  if (HAS_MIDDLE_PASS) return LANES * (t % POINTS * LINE + (t / POINTS + set * LAST_RADIX) * LAST_RADIX + n);
  return LANES * ((t + set * THREADS) * LINE + n);
}

INLINE void exchange(float2* v, __local TileCell* tile, uint t, enum Pass from, enum Pass to) {
#if SPLIT_TILE
  UNROLLED(i, POINTS) tile[place(from, t, i)] = v[i].x;
  SYNC_LOCAL();
  UNROLLED(i, POINTS) v[i].x = tile[place(to, t, i)];
  SYNC_LOCAL();
  UNROLLED(i, POINTS) tile[place(from, t, i)] = v[i].y;
  SYNC_LOCAL();
  UNROLLED(i, POINTS) v[i].y = tile[place(to, t, i)];
#else
  UNROLLED(i, POINTS) tile[place(from, t, i)] = v[i];
  SYNC_LOCAL();
  UNROLLED(i, POINTS) v[i] = tile[place(to, t, i)];
#endif
}

/// The whole group calls this, with t = my_thread(). `tile_in_use` says that others may still be reading the tile.
INLINE void transform(float2* v, __local void* memory, uint t, bool tile_in_use) {
  __local TileCell* tile = (__local TileCell*)memory + my_lane();
  pass(v, LOG_POINTS, false, 0);
  if (tile_in_use) SYNC_LOCAL();
#if HAS_MIDDLE_PASS
  exchange(v, tile, t, kFirstPass, kMiddlePass);
  pass(v, LOG_POINTS, true, (t % POINTS) * (1.0f / POINTS));
  exchange(v, tile, t, kMiddlePass, kLastPass);
#else
  exchange(v, tile, t, kFirstPass, kLastPass);
#endif
  pass(v, LOG_LAST_RADIX, true, t * ((float)LAST_RADIX / (1 << LOG_LENGTH)));
}
