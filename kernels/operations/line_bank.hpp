#pragma once

#include <cstdint>
#include <span>
#include <variant>
#include <vector>

#include "kernels/operations/chain.hpp"
#include "kernels/operations/line_tree.hpp"
#include "kernels/operations/running_baseline.hpp"
#include "kernels/operations/smooth_bandpass.hpp"

namespace dechirp {

/// A power beyond this, or not finite, counts as missing: its square could overflow.
inline constexpr float kLargestPower = 1e17F;

/// Sums along lines through a stream of spectra. Each frame ends with spectra of its own. What it has before those is
/// the past that its lines reach into, which the frames before it have put into the plane.
struct LineBank final : Chain {
  /// How a plane is made, and with that which way its lines run.
  std::variant<RunningBaseline, SmoothBandpass> plane{};
  /// The stretch of each spectrum that is searched, and in it 1 for each channel that is not masked.
  std::uint32_t first_channel = 0;
  std::uint32_t channels = 0;
  std::vector<std::uint8_t> usable{};
  /// The cells of the finest plane that a frame adds: a power of two, or a multiple of 16 of the coarsest cells.
  std::uint32_t cells = 0;
  /// A trial may be in several, each for other widths.
  std::vector<LineTree> trees{};

  /// Of a plane.
  [[nodiscard]] std::uint32_t rows() const {
    return std::holds_alternative<SmoothBandpass>(plane) ? spectra : channels;
  }
  [[nodiscard]] std::uint32_t levels() const;
  [[nodiscard]] std::uint32_t branches() const;
  /// The most cells that a tree reads before a stretch of that plane.
  [[nodiscard]] std::uint32_t reach(std::uint32_t branch, std::uint32_t level) const;
  /// Of a plane whose rows are rings: whole frames, enough for a job and that reach.
  [[nodiscard]] std::size_t plane_length(std::uint32_t branch, std::uint32_t level, std::uint32_t max_frames) const {
    const std::size_t frame = cells >> level;
    return ((reach(branch, level) + frame - 1) / frame + max_frames) * frame;
  }
  [[nodiscard]] Needs sum_needs() const;

  [[nodiscard]] std::vector<Needs> operations(const Geometry& geometry) const override;
  [[nodiscard]] const char* method() const override { return "tree"; }
  [[nodiscard]] double work_per_frame() const override;
  [[nodiscard]] const char* work_unit() const override { return "line sums"; }
  [[nodiscard]] std::unique_ptr<HostChain> on_host(const HostChainSetup& setup) const override;
  [[nodiscard]] float test_leniency() const override;
  void digest(const ChainResults& results, std::int64_t frame, ChainDigest& digest) const override;
};

/// Counts the frames of a chain that reads spectra, from the epoch's index 0.
std::int64_t first_frame_number(const BankPlan& bank, const BankJob& job);

/// How making a frame's plane went.
struct LineFrame {
  /// Shares of its values: those that are not missing, and those that were left out as interference.
  float valid = 0;
  float excised = 0;
  /// Of the values in the plane.
  float skewness = 0;
  /// Where frequency runs along the plane: a value's correlation with the next channel's, and its deviation over the
  /// mean power, which is 0 for values that may be negative.
  float correlation = 0;
  float spread = 0;
};

struct LineResults : ChainResults {
  /// [frame][branch], for the job's frames.
  std::span<const LineFrame> frames{};
  /// In any order.
  std::span<const LinePeak> peaks{};
  /// For each tree, [frame][cell] of its monitor. They may go on past the job.
  std::vector<std::span<const float>> monitors{};

  void set_frames(std::span<const LineFrame> reports, std::size_t branches);
};

}  // namespace dechirp
