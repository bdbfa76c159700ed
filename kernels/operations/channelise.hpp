#pragma once

#include <cstdint>
#include <vector>

#include "kernels/backend.hpp"

// A polyphase filterbank, which makes spectra of powers from voltages:
//
//   fold        `taps` blocks of input, weighted by the prototype, into one of `length` samples
//   transform   that into a voltage for each channel
//   filter      each channel's voltages along time, once for each branch
//   detect      and sum the powers over the polarisations and over `average` blocks
//
// Block m stands for the input samples [m * length, (m + 1) * length), and spectrum s for the blocks
// [s * average, (s + 1) * average). A value that reads a missing sample is NaN. An input of several coarse channels has
// each of them split in this way.
namespace dechirp {

/// A filter's taps are a multiple of this.
inline constexpr std::uint32_t kBranchTapGroup = 4;

/// Output m of channel c is the sum over j of values[j][c] * block[m - behind() + j][c]. With no taps it is block m.
struct BranchFilter {
  std::uint32_t taps = 0;
  std::vector<Iq> values{};

  [[nodiscard]] std::uint32_t ahead() const { return taps / 2; }
  [[nodiscard]] std::uint32_t behind() const { return taps == 0 ? 0 : taps / 2 - 1; }
};

struct Channeliser {
  /// The input samples from one block to the next, and the channels that each of the input's is split into. Channel
  /// length / 2 of those is centred on its 0 Hz.
  std::uint32_t length = 1;
  std::uint32_t average = 1;
  /// Of the prototype filter, in blocks. With 1 this is a plain transform.
  std::uint32_t taps = 1;
  /// Of the input, and whether they come highest first.
  std::uint32_t coarse_channels = 1;
  bool coarse_descend = false;
  /// The stretch of all the channels, counted from the lowest frequency, that a spectrum keeps.
  std::uint32_t first_channel = 0;
  std::uint32_t channels = 1;
  std::vector<BranchFilter> branches{BranchFilter{}};

  /// `taps * length` values of unit energy, so that white noise keeps its power in every channel.
  [[nodiscard]] std::vector<float> prototype() const;
  /// The input sample that the prototype's first value weighs.
  [[nodiscard]] std::int64_t window_start(std::int64_t block) const {
    return block * length - std::int64_t{length} * (taps - 1) / 2;
  }
  [[nodiscard]] const BranchFilter& longest_filter() const;
  /// The last input sample that output 0 reads. None lies further before it.
  [[nodiscard]] std::int64_t reach() const {
    return window_start(longest_filter().ahead()) + std::int64_t{length} * taps - 1;
  }

  /// The coarse channels that a spectrum has a part of, counted from the lowest frequency.
  [[nodiscard]] std::uint32_t first_coarse() const { return first_channel / length; }
  [[nodiscard]] std::uint32_t coarse_used() const {
    return (first_channel + channels - 1) / length - first_coarse() + 1;
  }
  /// Where such a one lies in a sample.
  [[nodiscard]] std::uint32_t place_of(std::uint32_t coarse) const {
    return coarse_descend ? coarse_channels - 1 - coarse : coarse;
  }

  /// The most blocks that one job reads.
  [[nodiscard]] std::size_t job_blocks(const InputPlan& input) const {
    return input.slot_samples / length + 1 + longest_filter().behind() + longest_filter().ahead();
  }
  /// How many spectra a branch's ring holds, for frames that have that many of their own.
  [[nodiscard]] std::size_t ring_spectra(const InputPlan& input, std::uint32_t frame_spectra) const {
    return frame_spectra + input.slot_samples / (std::size_t{length} * average) + 1;
  }
  [[nodiscard]] Needs needs(const Geometry& geometry) const;
};

/// Each polarisation of one band has a ring of input. Coarse channels share one, which holds whole samples as they
/// come: so many values for each position.
inline std::size_t ring_values(const InputPlan& input) { return input.frequency_channels > 1 ? input.values() : 1; }
inline std::uint32_t ring_count(const InputPlan& input) { return input.frequency_channels > 1 ? 1 : input.channels; }

/// The spectrum that an output is added to.
constexpr std::int64_t spectrum_of(std::int64_t output, std::int64_t average) {
  return output / average - (output % average < 0 ? 1 : 0);
}

/// What a job asks of a channeliser.
struct ChannelWork {
  /// The outputs to detect. If they are `missing`, each reads a sample of a gap and nothing need be computed.
  std::int64_t first = 0;
  std::uint32_t count = 0;
  bool missing = false;
  /// The blocks to make first. Those before them are left from the job before.
  std::int64_t first_block = 0;
  std::uint32_t blocks = 0;
};

/// Remembers which blocks a back end has made, so that filters that reach across jobs cost no block twice.
class BlockCursor {
 public:
  ChannelWork advance(const Channeliser& channeliser, const Job& job, std::size_t bank);

 private:
  /// The output whose earlier blocks are held, if any.
  std::int64_t next_ = 0;
  bool holds_blocks_ = false;
};

}  // namespace dechirp
