// The screen's second step, as in kernels/host/line_sums.cpp: the scores of each line of an item. A work-item takes a
// run of 4 bins through all the item's lines, whose shifts are compiled in, so that every sum is made in registers.
// `scores` is [item][line] of the strongest and the isolated score, as the bits of floats, which order alike.

#define RUNS (BINS / 4)
#define RUN_MASK (SPECTRUM_LENGTH / 4 - 1)
/// Boxcars of 2 and 4 bins run on into the next run.
#define RUN_SUMS (LEVELS > 1 ? 6 : 4)

/// An item's spectra.
typedef struct {
  __global const Spectrum* first;
  uint terms;
} Spectra;

#if KEEPS_PHASES
INLINE float2 value_at(Spectra s, uint segment, uint term, uint bin) {
  return s.first[(size_t)(segment * s.terms + term) * SPECTRUM_LENGTH + (bin & (SPECTRUM_LENGTH - 1))];
}

INLINE float power_at(Spectra s, uint segment, uint bin) {
  float power = 0;
  for (uint term = 0; term < s.terms; ++term) power += power_of(value_at(s, segment, term, bin));
  return kWeights[segment] * power;
}

INLINE float4 run_powers(Spectra s, uint segment, uint run) {
  float4 powers = 0;
  for (uint term = 0; term < s.terms; ++term) {
    const float8 v =
        ((__global const float8*)s.first)[(size_t)(segment * s.terms + term) * (RUN_MASK + 1) + (run & RUN_MASK)];
    powers += v.even * v.even + v.odd * v.odd;
  }
  return kWeights[segment] * powers;
}
#else
INLINE float power_at(Spectra s, uint segment, uint bin) {
  return as_float((uint)s.first[segment * SPECTRUM_LENGTH + (bin & (SPECTRUM_LENGTH - 1))] << 16);
}

INLINE float4 run_powers(Spectra s, uint segment, uint run) {
  const uint2 pairs = ((__global const uint2*)s.first)[segment * (RUN_MASK + 1) + (run & RUN_MASK)];
  return as_float4((uint4)(pairs.x << 16, pairs.x & 0xFFFF0000, pairs.y << 16, pairs.y & 0xFFFF0000));
}
#endif

INLINE float score_of(float sum, uint level) {
  const float noise = NOISE * (1 << level);
  return (sum - noise) / (kBars[level] - noise);
}

INLINE float loudness_of(Spectra s, uint run) {
  float4 before = 0, after = 0;
  for (uint segment = 0; segment < SEGMENTS; ++segment) {
    before += run_powers(s, segment, run - 4) + run_powers(s, segment, run - 3);
    after += run_powers(s, segment, run + 3) + run_powers(s, segment, run + 4);
  }
  const float4 ones = 1;
  return fmax(1, fmax(dot(before, ones), dot(after, ones)) / (8 * QUIET_REFERENCE * NOISE));
}

#if COHERENT_STEPS > 0
INLINE float2 unwound(float turns) { return phasor((turns - rint(turns)) * (-2 * M_PI_F)); }

static bool adds_coherently(Spectra s, uint line, uint bin) {
  for (uint member = 0; member < LINE_TRIALS; ++member) {
    const float trial = (int)(line * LINE_TRIALS + member) - GROUP_LINES * LINE_TRIALS / 2;
    float powers[2 * COHERENT_STEPS];
    UNROLLED(step, 2 * COHERENT_STEPS) powers[step] = 0;
    for (uint term = 0; term < s.terms; ++term) {
      float2 values[SEGMENTS];
      UNROLLED(m, SEGMENTS) {
        const int shift = kShifts[line * SEGMENTS + m];
        const float centre = (bin * m * SEGMENT_POINTS & (SPECTRUM_LENGTH - 1)) - shift * ((SEGMENT_POINTS - 1) / 2.0f);
        const float2 turn = unwound(centre / SPECTRUM_LENGTH + trial * kStepTurns[m]);
        values[m] = kWeights[m] > 0 ? times(value_at(s, m, term, bin + shift), turn) : 0;
      }
      UNROLLED(step, 2 * COHERENT_STEPS) {
        const float2 turn = unwound(((float)step / COHERENT_STEPS - 0.5f) * SEGMENT_POINTS / SPECTRUM_LENGTH);
        float2 sum = 0;
        UNROLLED(m, SEGMENTS) sum = times(sum, turn) + values[SEGMENTS - 1 - m];
        powers[step] += power_of(sum);
      }
    }
    float largest = 0;
    UNROLLED(step, 2 * COHERENT_STEPS) largest = fmax(largest, powers[step]);
    if (largest >= COHERENT_BAR) return true;
  }
  return false;
}
#else
INLINE bool adds_coherently(Spectra s, uint line, uint bin) { return true; }
#endif

/// The largest sums of 1, 2 and 4 bins that start in a run.
INLINE float3 largest_sums(const float* sums) {
  float3 largest = (float3)(fmax(fmax(sums[0], sums[1]), fmax(sums[2], sums[3])), 0, 0);
#if LEVELS > 1
  const float4 pairs = (float4)(sums[0] + sums[1], sums[1] + sums[2], sums[2] + sums[3], sums[3] + sums[4]);
  largest.y = fmax(fmax(pairs.x, pairs.y), fmax(pairs.z, pairs.w));
  largest.z = pairs.z + fmax(pairs.x, sums[4] + sums[5]);
#endif
  return largest;
}

/// For the few runs that are bright.
INLINE float2 score_run(Spectra s, uint line, uint run, float loudness) {
  float sums[RUN_SUMS], largest_parts[4];
  UNROLLED(i, RUN_SUMS) sums[i] = 0;
  UNROLLED(i, 4) largest_parts[i] = 0;
  UNROLLED(segment, SEGMENTS) UNROLLED(i, RUN_SUMS) {
    const float power = power_at(s, segment, 4 * run + i + kShifts[line * SEGMENTS + segment]);
    sums[i] += power;
    if (i < 4) largest_parts[i] = fmax(largest_parts[i], power);
  }
  float2 score = 0;
  UNROLLED(level, 3) UNROLLED(first, 4) if (level > 0 && level < LEVELS && first % level == 0) {
    float sum = 0;
    UNROLLED(i, 2 * level) sum += sums[min(first + i, RUN_SUMS - 1)];
    const float wide = score_of(sum, level);
    if (wide >= 1) score = fmax(score, (float2)(wide, wide < FAINT_SCORE && loudness < LOUD_REFERENCE ? wide : 0));
  }

  float best = 0, largest_part = 0;
  uint bin = 0;
  UNROLLED(i, 4) if (sums[i] > best) best = sums[i], largest_part = largest_parts[i], bin = 4 * run + i;
  const float single = score_of(best, 0), contrast = score_of(best / loudness, 0);
  if (single < 1 || !(single >= SURE_SCORE || loudness >= LOUD_REFERENCE || adds_coherently(s, line, bin)))
    return score;
  return fmax(score, (float2)(single, contrast >= 1 && largest_part <= LARGEST_SHARE * best ? contrast : 0));
}

INLINE void raise_scores(__global uint2* scores, float2 score) {
  if (score.x > 0) atomic_max((__global uint*)scores, as_uint(score.x));
  if (score.y > 0) atomic_max((__global uint*)scores + 1, as_uint(score.y));
}

/// `run_sums` is [item][line][run], for the boxcars of more than 4 bins.
KERNEL(GROUP_SIZE)
sum_lines(Items items, __global const Spectrum* restrict spectra, __global uint2* restrict scores,
          __global float* restrict run_sums) {
  const uint item = get_global_id(0) / RUNS, run = get_global_id(0) % RUNS;
  if (item >= items.count) return;
  const uint terms = KEEPS_PHASES ? TERMS(items) : 1;
  const Spectra s = {spectra + (size_t)item * SEGMENTS * terms * SPECTRUM_LENGTH, terms};

  // Runs that no line reads are never loaded.
  float near[SEGMENTS][2 * MAX_SHIFT + 8];
  UNROLLED(segment, SEGMENTS) UNROLLED(i, MAX_SHIFT / 2 + 2) {
    const float4 four = run_powers(s, segment, run + i - MAX_SHIFT / 4);
    float* to = near[segment] + 4 * i;
    to[0] = four.x, to[1] = four.y, to[2] = four.z, to[3] = four.w;
  }
  uint bright = 0;
  UNROLLED(line, GROUP_LINES) {
    float sums[RUN_SUMS];
    UNROLLED(i, RUN_SUMS) {
      // From the middle outwards, since lines differ least there and so share these sums.
      sums[i] = -0.0f;
      UNROLLED(k, SEGMENTS) {
        const int segment = k % 2 ? SEGMENTS / 2 + k / 2 : SEGMENTS / 2 - 1 - k / 2;
        sums[i] += near[segment][MAX_SHIFT + kShifts[line * SEGMENTS + segment] + i];
      }
    }
    const float3 largest = largest_sums(sums);
    if (largest.x >= kBars[0] || (LEVELS > 1 && (largest.y >= kBars[1] || largest.z >= kBars[2]))) bright |= 1U << line;
    if (LEVELS > 3)
      run_sums[(size_t)(item * GROUP_LINES + line) * RUNS + run] = sums[0] + sums[1] + (sums[2] + sums[3]);
  }
  if (bright == 0) return;

  const float loudness = loudness_of(s, run);
  while (bright) {
    const uint line = 31 - clz(bright);
    bright ^= 1U << line;
    raise_scores(scores + (items.first + item) * GROUP_LINES + line, score_run(s, line, run, loudness));
  }
}

#if LEVELS > 3

/// Of the boxcar of 2^level bins from that run on, with zeros beyond the line's ends.
INLINE float score_from(__global const float* sums, int first, uint level) {
  float sum = 0;
  for (int run = max(first, 0); run < min(first + (1 << level) / 4, RUNS); ++run) sum += sums[run];
  return score_of(sum, level);
}

INLINE float2 score_wide_boxcar(__global const float* sums, int first, uint level, float sum) {
  const float wide = score_of(sum, level);
  if (wide < 1 || wide >= FAINT_SCORE) return (float2)(wide < 1 ? 0 : wide, 0);
  const int away = 3 * (1 << level) / 8;
  const float beside = fmax(score_from(sums, first - away, level), score_from(sums, first + away, level));
  return (float2)(wide, beside < QUIET_SCORE ? wide : 0);
}

/// A work-item takes the boxcars that start in 8 runs of a line.
KERNEL(GROUP_SIZE) sum_wide_boxcars(Items items, __global const float* restrict run_sums, __global uint2* scores) {
  const uint line = get_global_id(0) / (RUNS / 8), first = get_global_id(0) % (RUNS / 8) * 8;
  if (line >= items.count * GROUP_LINES) return;
  __global const float* sums = run_sums + (size_t)line * RUNS;
  __global const float4* fours = (__global const float4*)(sums + first);
  const float4 a = fours[0], b = fours[1], c = first + 8 < RUNS ? fours[2] : (float4)(0);
  float parts[12] = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w, c.x, c.y, c.z, c.w};
  float2 score = 0;
  UNROLLED(halvings, 3) {
    const int level = 3 + halvings;
    UNROLLED(i, 8) if (level < LEVELS && i < 8 >> halvings && parts[i] + parts[i + 1] >= kBars[level]) {
      score = fmax(score, score_wide_boxcar(sums, first + (i << halvings), level, parts[i] + parts[i + 1]));
    }
    UNROLLED(i, 6) if (i < 6 >> halvings) parts[i] = parts[2 * i] + parts[2 * i + 1];
  }
  float sum = parts[0];
  for (uint level = 6, step = 8; level < LEVELS && first % step == 0; ++level, step *= 2) {
    float4 more = 0;
    for (uint run = step; run < min(2 * step, RUNS - first); run += 4) more += fours[run / 4];
    sum += more.x + more.y + (more.z + more.w);
    if (sum >= kBars[level]) score = fmax(score, score_wide_boxcar(sums, first, level, sum));
  }
  raise_scores(scores + items.first * GROUP_LINES + line, score);
}

#endif
