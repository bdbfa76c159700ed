#pragma once

#include <cstdint>

namespace dechirp::opencl {

/// Where a frame comes from.
struct Origin {
  std::uint32_t stream, first_sample;
  /// Its place in its stream's history of noise, and how many frames precede it there.
  std::uint32_t history_at, frames_before;
};

/// What the kernels of conditioning and excision know of a bank and a job. Mirrors cl/measure.cl.
struct FrameJob {
  std::uint32_t length, hop, channels, parts;
  std::uint32_t remove_dc, rows_are_spectra, windowed, circular, has_shares, even_first;
  std::uint32_t first_bin, end_bin, segments, flatten_reach, history_frames;
  float impulse_limit, segment_sigma, frame_novelty, total_share, unfaded_share;
  std::uint32_t excises, impulse_reach, follows_falls, fade_samples, notches, signal_segments, signal_parts;
  std::uint32_t ring_mask;
  Origin first;
  std::uint32_t reports_at, first_item;
};

}  // namespace dechirp::opencl
