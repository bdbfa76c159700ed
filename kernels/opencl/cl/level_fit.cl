// kernels/host/level_fit.hpp, for one work-item. A sum of blocks is their mean powers' total, and their count.

typedef struct {
  __local const float2* sums;
  uint parts;
  float independent_share, expected, loudest;
} Profile;

typedef struct {
  uint split;
  float before, after;
} Levels;

INLINE float block_mean(float2 sum) { return sum.x / fmax(sum.y, 1); }
INLINE float sigma_of(Profile profile, float blocks) {
  return rsqrt(blocks * BLOCK_SAMPLES * profile.independent_share);
}

INLINE float2 sum_of_parts(Profile profile, uint first, uint end) {
  float2 total = 0;
#pragma unroll LOADS_IN_FLIGHT
  for (uint part = first; part < end; ++part) total += profile.sums[part];
  return total;
}

INLINE float counted_level(float level, float sigma) {
  return level > LEAST_FLOOR && fabs(log(level)) > LEVEL_SIGMAS * sigma ? level * (1 + sigma) : 1;
}

INLINE float level_of_side(Profile profile, uint first, uint end, float edge, uint signal_parts) {
  uint loudest = first;
  float most = 0, excess = 0;
#pragma unroll LOADS_IN_FLIGHT
  for (uint part = first; part + signal_parts < end; ++part) {
    const float2 gained = profile.sums[part + signal_parts], lost = profile.sums[part];
    excess += (gained.x - edge * gained.y) - (lost.x - edge * lost.y);
    if (excess > most) most = excess, loudest = part + 1;
  }
  const float2 rest = sum_of_parts(profile, first, loudest) + sum_of_parts(profile, loudest + signal_parts, end);
  const float2 used = rest.y >= EDGE_BLOCKS ? rest : sum_of_parts(profile, first, end);
  const float edge_sigma = sigma_of(profile, EDGE_BLOCKS);
  const bool trusts_edge = used.y < EDGE_BLOCKS || block_mean(used) > edge * (1 + LEVEL_SIGMAS * edge_sigma);
  const float level = trusts_edge ? counted_level(edge, edge_sigma)
                                  : counted_level(block_mean(used), sigma_of(profile, fmax(rest.y, EDGE_BLOCKS)));
  return level < RINGING_SHARE * profile.loudest ? fmin(level, profile.expected) : level;
}

INLINE uint find_step(Profile profile, float before, float after) {
  const float odds = log(after / before);
  uint step = 0;
  float best = 0, likelihood = 0;
  for (uint part = 0; part < profile.parts; ++part) {
    const float level = fmin(block_mean(profile.sums[part]), 1.5f * fmax(before, after));
    likelihood += profile.sums[part].y * (odds + level / after - level / before);
    if (likelihood > best) best = likelihood, step = part + 1;
  }
  return step;
}

/// An edge is a sum of blocks, and their mean correlation.
INLINE Levels fit_levels(const FrameJob* job, Profile profile, float3 first_edge, float3 last_edge) {
  const float2 all = sum_of_parts(profile, 0, profile.parts);
  Levels levels = {0, 1, 1};
  if (all.y < 2 * EDGE_BLOCKS) return levels;
  if (job->circular) {
    levels.after = counted_level(block_mean(all), sigma_of(profile, all.y));
    return levels;
  }
  const bool is_wide = profile.independent_share > WIDEBAND_SHARE;
  const bool first_is_chirp = first_edge.z > NARROWBAND_CORRELATION && is_wide;
  const bool last_is_chirp = last_edge.z > NARROWBAND_CORRELATION && is_wide;
  const float first = fmax(block_mean(first_edge.xy), LEAST_FLOOR), last = fmax(block_mean(last_edge.xy), LEAST_FLOOR);
  const float quieter = fmin(fmin(first, last), first_is_chirp && last_is_chirp ? profile.expected : first);
  const float before = first_is_chirp ? quieter : first, after = last_is_chirp ? quieter : last;
  if (fabs(log(after / before)) < STEP_SIGMAS * sigma_of(profile, EDGE_BLOCKS)) {
    levels.after = level_of_side(profile, 0, profile.parts, (before + after) / 2, job->signal_parts);
    return levels;
  }
  const uint step = find_step(profile, before, after), early = max(step, 1U) - 1, late = min(step + 1, profile.parts);
  levels.split = after > before ? early : late;
  levels.before = level_of_side(profile, 0, early, before, job->signal_parts);
  levels.after = level_of_side(profile, late, profile.parts, after, job->signal_parts);
  return levels;
}
