#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "pipeline/post/line_detector.hpp"
#include "searches/dispersion/dedispersion.hpp"

// Incoherent dedispersion: the search for bursts in spectra of powers. A cell of the finest plane is one spectrum.
namespace dechirp::dispersion {

struct BurstWidths {
  double min_s = 0;
  double max_s = 0.1;
};

/// Lays out the frames, the trials and the trees. The passband's sample rate must be set, and any channeliser.
std::shared_ptr<const ChainSearch> outline_bursts(SearchPlan& plan, const BurstBand& band, BurstWidths widths);

/// In place of a trial's index: DM 0, searched only to tell what is not dispersed.
inline constexpr std::uint32_t kGuardTrial = std::numeric_limits<std::uint32_t>::max();
/// The guard also sees what is this much under the threshold.
inline constexpr double kGuardLeniency = 1;

struct BurstSearch final : ChainSearch, Dedispersion {
  /// The narrowest and the widest boxcar in spectra, and the levels of their planes.
  std::int64_t min_width = 1;
  std::int64_t max_width = 1;
  std::uint32_t base_level = 0;
  std::uint32_t top_level = 0;
  bool has_zero_dm_filter = false;

  /// The finest plane in which that DM is searched.
  [[nodiscard]] std::uint32_t level_of(double dm) const;
  [[nodiscard]] bool is_filtered(const LineTree& tree) const { return has_zero_dm_filter && !tree.restores_common; }
  /// Whether a tree, whatever its trials so far, is to search that trial with a boxcar of so many cells.
  [[nodiscard]] bool searches(const LineTree& tree, const LineTrial& trial, std::uint32_t cells) const;
  /// Of that boxcar's sum, on white noise.
  [[nodiscard]] double deviation(const LineTree& tree, const LineTrial& trial, std::uint32_t cells) const;
  /// How many noise powers a boxcar of so many spectra sums.
  [[nodiscard]] double powers(double width) const { return band.powers * width * std::ssize(positions); }

  void tabulate(SearchPlan& plan) const override;
  [[nodiscard]] std::string memory_advice(const SearchPlan& plan) const override;
  [[nodiscard]] std::unique_ptr<ChainDetector> detector(const SearchPlan& plan, const EpochContext& context,
                                                        SearchStatus& status) const override;
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> explain(const SearchPlan& plan) const override;
  [[nodiscard]] double memory_samples(const SearchPlan& plan) const override;
  /// The least sigma of a detection, where the noise is Gaussian.
  [[nodiscard]] double threshold_sigma(const SearchPlan& plan) const;
};

}  // namespace dechirp::dispersion
