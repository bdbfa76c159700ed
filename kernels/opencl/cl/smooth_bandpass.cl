// The twin of kernels/host/smooth_bandpass.cpp, which gives the reasons. A frame's row r is spectrum
// (first_row + r) % RING_SPECTRA of the ring. `averages` has AVERAGE_HALO more values at each end, which stay NaN.

#define AVERAGE_HALO (MEDIAN_REACH + 1)
#define MEDIAN_VALUES (2 * MEDIAN_REACH + 1)
#define PATCH_TEAM (GROUP_SIZE / PATCHES)

INLINE __global const float* spectrum_at(__global const float* ring, uint first_row, uint row) {
  return ring + (size_t)((first_row + row) % RING_SPECTRA) * RING_CHANNELS + FIRST_CHANNEL;
}
INLINE uint tile_channels(uint tile) { return tile + 1 < TILES ? TILE : CHANNELS - tile * TILE; }
INLINE float or_zero(float value) { return isnan(value) ? 0 : value; }
INLINE float over_bandpass(float power, float2 level_and_gain) { return (power - level_and_gain.x) * level_and_gain.y; }

KERNEL(GROUP_SIZE)
average_channels(__global const float* ring, uint first_row, __global const uchar* usable, __global float* averages,
                 __global uint* present) {
  const uint channel = get_global_id(0);
  if (channel >= CHANNELS) return;
  float loudest[LOUD_PARTS];
  UNROLLED(rank, LOUD_PARTS) loudest[rank] = -FLT_MAX;
  float quiet = 0;
  uint kept = 0;
  uint values = 0;
  for (uint part = 0; part < AVERAGE_PARTS; ++part) {
    float sum = 0;
    uint count = 0;
#pragma unroll 4
    for (uint row = part * ROWS / AVERAGE_PARTS; row < (part + 1) * ROWS / AVERAGE_PARTS; ++row) {
      const float power = spectrum_at(ring, first_row, row)[channel];
      sum += or_zero(power);
      count += !isnan(power);
    }
    values += count;
    kept += sum != 0;
    float mean = sum != 0 ? sum / count : -FLT_MAX;
    UNROLLED(rank, LOUD_PARTS) {
      const float louder = max(loudest[rank], mean);
      mean = min(loudest[rank], mean);
      loudest[rank] = louder;
    }
    if (mean > -FLT_MAX) quiet += mean;
  }
  const uint dropped = (LOUD_PARTS * kept + 2) / AVERAGE_PARTS;
  UNROLLED(rank, LOUD_PARTS) quiet += rank >= dropped && rank < kept ? loudest[rank] : 0;
  averages[AVERAGE_HALO + channel] = usable[channel] && kept > 0 ? quiet / (kept - dropped) : NAN;
  present[channel] = usable[channel] ? values : 0;
}

INLINE float value_at(__global const float* at, bool is_roughness) {
  return is_roughness ? fabs(at[-1] + at[1] - 2 * at[0]) : at[0];
}

/// A pair that lacks a value counts as one that is lower than all and one that is higher.
float median_around(__global const float* at, bool is_roughness) {
  float values[MEDIAN_VALUES];
  values[0] = value_at(at, is_roughness);
  if (isnan(values[0])) return NAN;
  UNROLLED(i, MEDIAN_REACH) {
    const float before = value_at(at - i - 1, is_roughness);
    const float after = value_at(at + i + 1, is_roughness);
    values[2 * i + 1] = isnan(before + after) ? -FLT_MAX : before;
    values[2 * i + 2] = isnan(before + after) ? FLT_MAX : after;
  }
  float median = -FLT_MAX;
  for (int i = 0; i < MEDIAN_VALUES; ++i) {
    int lower = 0;
    UNROLLED(j, MEDIAN_VALUES) lower += values[j] < values[i];
    if (lower <= MEDIAN_REACH) median = max(median, values[i]);
  }
  return median;
}

typedef struct {
  float centre, level, square, tilt, slope, curve;
} Parabola;

INLINE float bend(Parabola p, float x) { return x * (x - p.tilt) - p.square; }
INLINE float parabola_at(Parabola p, float channel) {
  return p.level + p.slope * (channel - p.centre) + p.curve * bend(p, channel - p.centre);
}

/// A probe is its channel and its median.
INLINE Parabola fit_parabola(__local const float2* probes, uint count) {
  float2 mean = 0;
  for (uint i = 0; i < count; ++i) mean += probes[i] - probes[0];
  mean = probes[0] + mean / count;
  float3 moments = 0;
  for (uint i = 0; i < count; ++i) {
    const float2 d = probes[i] - mean;
    moments += d.x * (float3)(d.x, d.x * d.x, d.y);
  }
  Parabola p = {mean.x, mean.y, moments.x / count, moments.y / moments.x, moments.z / moments.x, 0};
  float2 bent = 0;
  for (uint i = 0; i < count; ++i) {
    const float2 d = probes[i] - mean;
    bent += bend(p, d.x) * (float2)(d.y, bend(p, d.x));
  }
  p.curve = bent.x / bent.y;
  return p;
}

INLINE bool fit_probes(__local float2* probes, uint count, float roughness, bool is_signed, __local Parabola* fitted) {
  for (uint dropped = 0; dropped <= BROAD_PROBES && count >= LEAST_PROBES; ++dropped, --count) {
    const Parabola parabola = *fitted = fit_parabola(probes, count);
    float misfit = 0;
    float highest = 0;
    uint odd = 0;
    for (uint i = 0; i < count; ++i) {
      const float error =
          (probes[i].y - parabola_at(parabola, probes[i].x)) / (is_signed ? 1 : probes[i].y) / roughness;
      misfit += error * error;
      if (error > highest) odd = i;
      highest = fmax(highest, error);
    }
    if (misfit <= LARGEST_MISFIT * (is_signed ? 1 : 1 + roughness * roughness) * (count - 3)) return true;
    if (highest < BROAD_PROBE_HEIGHT || odd == 0 || odd + 1 == count) break;
    for (uint i = odd; i + 1 < count; ++i) probes[i] = probes[i + 1];
  }
  return false;
}

/// A group takes a tile. Its `facts` are the values that are not missing, and whether they may be negative.
KERNEL(GROUP_SIZE)
smooth_tiles(__global const float* all_averages, __global const uint* present, __global float2* bandpass,
             __global uint2* facts) {
  __local float2 probes[2 * TILE / PROBE_CHANNELS];
  __local float roughnesses[2 * TILE / PROBE_CHANNELS];
  __local uint valid, negatives, fits;
  __local float signed_gain;
  __local Parabola parabola;
  const uint me = get_local_id(0);
  const uint tile = get_group_id(0);
  const uint channels = tile_channels(tile);
  __global const float* averages = all_averages + AVERAGE_HALO + tile * TILE;
  if (me == 0) valid = negatives = 0;
  SYNC_LOCAL();
  uint2 mine = 0;
  for (uint c = me; c < channels; c += GROUP_SIZE) mine += (uint2)(present[tile * TILE + c], averages[c] < 0);
  atomic_add(&valid, mine.x);
  if (mine.y > 0) atomic_add(&negatives, mine.y);
  for (uint i = me; i < channels / PROBE_CHANNELS; i += GROUP_SIZE) {
    const uint c = i * PROBE_CHANNELS + PROBE_CHANNELS / 2;
    probes[i] = (float2)((float)c / LEAST_TILE, median_around(averages + c, false));
    roughnesses[i] = median_around(averages + c, true);
  }
  SYNC_LOCAL();
  const bool is_signed = negatives > 0;
  if (me == 0) {
    uint count = 0;
    float roughness = 0;
    for (uint i = 0; i < channels / PROBE_CHANNELS; ++i) {
      if (isnan(roughnesses[i])) continue;
      roughness += roughnesses[i] / (is_signed ? 1 : probes[i].y);
      probes[count++] = probes[i];
    }
    roughness /= count;
    fits = fit_probes(probes, count, roughness, is_signed, &parabola);
    signed_gain = roughness > 0 ? 1 / roughness : 1;
    facts[tile] = (uint2)(valid, is_signed);
  }
  SYNC_LOCAL();
  for (uint c = me; c < channels; c += GROUP_SIZE) {
    float level = fits ? parabola_at(parabola, (float)c / LEAST_TILE) : median_around(averages + c, false);
    if (isnan(averages[c]) || !(is_signed || level > 0)) level = NAN;
    bandpass[tile * TILE + c] = (float2)(level, is_signed ? signed_gain : 1 / level);
  }
}

INLINE float team_total(__local const float* values, uint patch) {
  float total = 0;
  UNROLLED(i, PATCH_TEAM) total += values[patch * PATCH_TEAM + i];
  return total;
}

/// A group takes one spectrum's tile, and a team of its work-items each patch. `noise` is the mean and one over the
/// deviation, and `sums` is a TileSums. Both are [row][tile].
KERNEL(GROUP_SIZE)
measure_tiles(__global const float* ring, uint first_row, uint first_tile, __global const float2* all_bandpass,
              __global const uint2* facts, __global float2* noise, __global float8* sums) {
  __local float counts[GROUP_SIZE], totals[GROUP_SIZE], squares[GROUP_SIZE], steps[GROUP_SIZE];
  // A patch's count, mean and variance, and whether it has a vote.
  __local float4 patches[PATCHES];
  __local float usual_mean, usual_variance;
  __local uint varies;
  __local float2 pooled;
  const uint me = get_local_id(0);
  const uint row = get_group_id(0);
  const uint tile = first_tile + get_group_id(1);
  const uint channels = tile_channels(tile);
  const uint patch_count = clamp(channels / PATCH_CHANNELS, 1U, (uint)PATCHES);
  const uint patch = me / PATCH_TEAM;
  const uint first = patch * channels / patch_count + me % PATCH_TEAM;
  const uint end = patch < patch_count ? (patch + 1) * channels / patch_count : 0;
  __global const float* powers = spectrum_at(ring, first_row, row) + tile * TILE;
  __global const float2* bandpass = all_bandpass + tile * TILE;

  float count = 0;
  float total = 0;
  bool differs = false;
  const float leading = powers[0];
#pragma unroll 4
  for (uint c = first; c < end; c += PATCH_TEAM) {
    const float value = over_bandpass(powers[c], bandpass[c]);
    count += !isnan(value);
    total += or_zero(value);
    differs |= powers[c] != leading;
  }
  counts[me] = count;
  totals[me] = total;
  if (me == 0) {
    varies = 0;
    usual_mean = 0;
    usual_variance = 0;
  }
  SYNC_LOCAL();
  count = team_total(counts, patch);
  const float mean = team_total(totals, patch) / max(count, 1.0f);
  float square = 0;
#pragma unroll 4
  for (uint c = first; c < end; c += PATCH_TEAM) {
    const float deviation = over_bandpass(powers[c], bandpass[c]) - mean;
    square += or_zero(deviation * deviation);
  }
  squares[me] = square;
  if (differs) varies = 1;
  SYNC_LOCAL();
  if (me % PATCH_TEAM == 0) {
    const float variance = team_total(squares, patch) / max(count, 1.0f);
    patches[patch] = (float4)(count, mean, variance, 2 * count >= PATCH_CHANNELS && variance > 0);
  }
  SYNC_LOCAL();

  float4 own = 0;
  uint votes = 0;
  if (me < PATCHES) {
    own = patches[me];
    uint mean_rank = 0;
    uint variance_rank = 0;
    UNROLLED(i, PATCHES) {
      const float4 other = patches[i];
      if (other.w == 0) continue;
      ++votes;
      if (other.y < own.y || (other.y == own.y && i < me)) ++mean_rank;
      if (other.z < own.z || (other.z == own.z && i < me)) ++variance_rank;
    }
    if (own.w != 0 && mean_rank == votes / 2) usual_mean = own.y;
    if (own.w != 0 && variance_rank == votes / 2) usual_variance = own.z;
  }
  SYNC_LOCAL();
  if (me < PATCHES) {
    const float offset = own.y - usual_mean;
    const bool is_usual = offset * offset * own.x <= PATCH_SIGMAS * PATCH_SIGMAS * usual_variance &&
                          own.z <= PATCH_RATIO * usual_variance && PATCH_RATIO * own.z >= usual_variance;
    // What it adds to the count and to the first two moments about the median patch, and its count in any case.
    patches[me] = (float4)(is_usual || votes == 0 ? own.x * (float3)(1, offset, own.z + offset * offset) : 0, own.x);
  }
  SYNC_LOCAL();
  float8 result = 0;
  if (me == 0) {
    float4 all = 0;
    UNROLLED(i, PATCHES) all += patches[i];
    const float offset = all.y / all.x;
    const float variance = all.z / all.x - offset * offset;
    const bool is_live = varies && variance > LEAST_SPREAD * LEAST_SPREAD && variance < LARGEST_POWER;
    noise[row * TILES + tile] = pooled = is_live ? (float2)(usual_mean + offset, rsqrt(variance)) : 0;
    if (is_live) result.s127 = (float3)(all.w, facts[tile].y ? 0 : all.w / (pooled.y * (1 + pooled.x)), 1);
    sums[row * TILES + tile] = result;
  }
  if ((row + tile) % SAMPLE_STEP != 0) return;

  SYNC_LOCAL();
  float4 sample = 0;
  for (uint c = first; c < end && patches[patch].x > 0 && pooled.y > 0; c += PATCH_TEAM) {
    const float value = over_bandpass(powers[c], bandpass[c]);
    if (isnan(value)) continue;
    sample.xy += (float2)(1, clamp((value - pooled.x) * pooled.y, -1.0f, 1.0f));
    if (c + 3 >= end) continue;
    const float2 later =
        (float2)(over_bandpass(powers[c + 1], bandpass[c + 1]), over_bandpass(powers[c + 3], bandpass[c + 3]));
    const float2 apart = (later - value) * pooled.y;
    if (!isnan(later.x + later.y)) sample.zw += min(apart * apart, LARGEST_STEP);
  }
  counts[me] = sample.x;
  totals[me] = sample.y;
  squares[me] = sample.z;
  steps[me] = sample.w;
  SYNC_LOCAL();
  if (me % PATCH_TEAM == 0) {
    patches[patch] = (float4)(team_total(counts, patch), team_total(totals, patch), team_total(squares, patch),
                              team_total(steps, patch));
  }
  SYNC_LOCAL();
  if (me != 0) return;
  UNROLLED(i, PATCHES) result.s3456 += patches[i];
  sums[row * TILES + tile] = result;
}

/// Leaves each tile's sums over all rows in its first row's place.
KERNEL(GROUP_SIZE)
sum_up_tiles(__global float8* sums, __global const uint2* facts, __global float* weights) {
  const uint tile = get_global_id(0);
  if (tile >= TILES) return;
  float8 total = 0;
#pragma unroll 8
  for (uint row = 0; row < ROWS; ++row) total += sums[row * TILES + tile];
  total.s0 = facts[tile].x;
  sums[tile] = total;
  weights[tile] = rsqrt(max(total.s7, 1.0f));
}

/// Writes a LineFrame, as SmoothBandpass::summarise does.
KERNEL(GROUP_SIZE)
report_frame(__global const float8* sums, __global float* summary, uint first_word) {
  __local float8 totals[GROUP_SIZE];
  float8 total = 0;
  for (uint tile = get_local_id(0); tile < TILES; tile += GROUP_SIZE) total += sums[tile];
  totals[get_local_id(0)] = total;
  SYNC_LOCAL();
  if (get_local_id(0) != 0) return;
  for (uint i = 1; i < GROUP_SIZE; ++i) total += totals[i];
  const float valid = total.s0, live = total.s1, sampled = total.s3;
  const bool has_sample = sampled > 0 && total.s6 > 0;
  const float lean = clamp(-total.s4 / sampled / LEAN_UNIT, 0.0f, LARGEST_LEAN);
  const float correlation = 1 - total.s5 / total.s6;
  __global float* report = summary + first_word;
  report[0] = min(valid / USABLE_VALUES, 1.0f);
  report[1] = max(valid - live, 0.0f) / USABLE_VALUES;
  report[2] = has_sample ? lean + LEAN_CUBED * pown(lean, 3) + LEAN_ELEVENTH * pown(lean, 11) : 0;
  report[3] = has_sample && correlation > CHANCE_SIGMAS * rsqrt(sampled) ? correlation : 0;
  report[4] = has_sample ? total.s2 / live : 0;
}

/// Fills `cells` of each row of a plane, from its `first_cell` on. A work-item takes one cell of several rows.
KERNEL(GROUP_SIZE)
normalise_cells(__global const float* ring, uint first_row, __global const float2* bandpass,
                __global const float2* noise, __global const float* weights, uint level, int first_cell, uint cells,
                __global float* plane, uint stride) {
  const uint cell = get_global_id(0);
  if (cell >= cells) return;
  const uint top = get_group_id(1) * ROWS_AT_ONCE;
  const bool is_inside = first_cell + (int)cell >= 0;
  const uint first = (uint)(first_cell + cell) << level;
  const uint end = is_inside ? min(first + (1U << level), (uint)CHANNELS) : 0;
  const uint tile = is_inside ? min(first / TILE, TILES - 1U) : 0;
  float2 noises[ROWS_AT_ONCE];
  float sums[ROWS_AT_ONCE];
  UNROLLED(r, ROWS_AT_ONCE) {
    noises[r] = noise[min(top + r, ROWS - 1U) * TILES + tile];
    sums[r] = 0;
  }
  for (uint channel = first; channel < end; ++channel) {
    const float2 own = bandpass[channel];
    UNROLLED(r, ROWS_AT_ONCE) {
      const float power = spectrum_at(ring, first_row, min(top + r, ROWS - 1U))[channel];
      sums[r] += clamp(or_zero((over_bandpass(power, own) - noises[r].x) * noises[r].y), LOWEST_VALUE, HIGHEST_VALUE);
    }
  }
  const float weight = weights[tile] * rsqrt((float)(1U << level));
  UNROLLED(r, ROWS_AT_ONCE) {
    if (top + r < ROWS) plane[(size_t)(top + r) * stride + cell] = sums[r] * weight;
  }
}
