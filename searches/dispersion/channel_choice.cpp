#include "searches/dispersion/channel_choice.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "pipeline/planning/channelising.hpp"
#include "signal/delay_law.hpp"

// A channel smears a pulse by the band's sweep over the number of channels. Narrower channels cure that only until
// their blocks are as long as the pulse. Beyond that the range of DMs is shared among branches, each of which removes
// one DM inside the channels coherently. A cell is one spectrum.
namespace dechirp::dispersion {
namespace {

/// An even transform has one channel that mixes the two edges of its input, so short ones are odd.
constexpr std::array<std::uint32_t, 7> kOddLengths{1, 3, 5, 9, 15, 25, 45};
constexpr std::uint32_t kLongestTransform = 1U << 20U;
/// Excision needs the least to tell channels apart.
constexpr double kLeastChannels = 64;
constexpr double kMostChannels = 16384;
/// A block's response to an impulse is itself a block wide.
constexpr double kLeastAverage = 3;
constexpr double kMostCellSamples = 1U << 30U;
/// The most by which a cell may differ from the width that was asked for, as a logarithm.
constexpr double kCellError = 0.12;
constexpr std::size_t kMostBranches = 32;
constexpr double kMostTaps = 1024;
constexpr double kMostPlaneBytes = 0x6p30;
/// The resolution by default has no longer sweep than this, no shorter cells, and no more branches.
constexpr double kDefaultSweepCells = 20000;
constexpr std::uint32_t kLeastDefaultSamples = 16;
constexpr std::size_t kDefaultBranches = 2;

class Chooser {
 public:
  explicit Chooser(const SearchPlan& plan)
      : plan_(plan),
        band_(covered_band(plan)),
        rate_hz_(plan.stream.sample_rate_hz),
        samples_per_dm_(rate_hz_ * dm_delay_s(1, band_.min, band_.max)) {
    std::tie(least_dm_, most_dm_) = dm_range(plan);
  }

  [[nodiscard]] double default_cell() const {
    std::uint32_t samples = kLeastDefaultSamples;
    for (; samples < kMostCellSamples; samples *= 2) {
      if (longest_sweep() > kDefaultSweepCells * samples) continue;
      const std::optional<ChannelChoice> choice = best(samples, kDefaultBranches);
      if (choice && choice->is_sharp) break;
    }
    return samples;
  }

  [[nodiscard]] std::optional<ChannelChoice> best(double cell_samples, std::size_t most_branches) const {
    std::optional<ChannelChoice> best;
    for (const std::uint32_t length : lengths(cell_samples)) {
      const auto average = static_cast<std::uint32_t>(std::max(std::round(cell_samples / length), 1.0));
      std::vector<double> dms = branch_dms(length, average, most_branches);
      // Without its last branches, the one before them serves the rest of the DMs at coarser resolutions.
      ChannelChoice choice = assess(length, average, dms);
      while (!is_affordable(choice) && !dms.empty()) {
        dms.pop_back();
        choice = assess(length, average, dms.empty() ? std::vector<double>{0} : dms);
      }
      if (!best || rank(choice) > rank(*best)) best = choice;
    }
    return best;
  }

 private:
  [[nodiscard]] double longest_sweep() const { return std::max(-least_dm_, most_dm_) * samples_per_dm_; }
  [[nodiscard]] double channels(double length) const { return (band_.max - band_.min) / rate_hz_ * length; }
  /// How far from its own a branch keeps DMs sharp.
  [[nodiscard]] double dm_reach(double length, double average) const {
    return channels(length) * length * average / samples_per_dm_;
  }

  [[nodiscard]] std::vector<std::uint32_t> lengths(double cell_samples) const {
    std::vector<std::uint32_t> all(kOddLengths.begin(), kOddLengths.end());
    for (std::uint32_t length = 64; length <= kLongestTransform; length *= 2) all.push_back(length);
    std::erase_if(all, [&](double length) {
      const double average = std::round(cell_samples / length);
      if (length == 1) return !plan_.stream.spectra || channels(length) < 2 - 1e-3;
      return !can_be_split(plan_.stream) || average < kLeastAverage || channels(length) < 2 ||
             channels(length) > 1.001 * kMostChannels ||
             std::abs(std::log(average * length / cell_samples)) > kCellError;
    });
    while (all.size() > 1 && channels(all.front()) < kLeastChannels) all.erase(all.begin());
    return all;
  }

  /// Rising, and no more than `most`, though more might be needed.
  [[nodiscard]] std::vector<double> branch_dms(double length, double average, std::size_t most) const {
    const double reach = dm_reach(length, average);
    std::vector<double> dms;
    const auto add = [&](double first, double last) {
      dms.push_back(std::max(-first, last) <= reach ? 0 : std::midpoint(first, last));
    };
    if (const auto* listed = std::get_if<std::vector<double>>(&plan_.settings.trials)) {
      std::vector<double> sorted = *listed;
      std::ranges::sort(sorted);
      for (auto first = sorted.begin(); first != sorted.end() && dms.size() < most;) {
        const auto end = std::upper_bound(first, sorted.end(), *first + 2 * reach);
        add(*first, end[-1]);
        first = end;
      }
    } else {
      const double count = std::max(std::ceil((most_dm_ - least_dm_) / (2 * reach)), 1.0);
      const double share = (most_dm_ - least_dm_) / count;
      for (std::size_t i = 0; i < most && static_cast<double>(i) < count; ++i)
        add(least_dm_ + static_cast<double>(i) * share, least_dm_ + static_cast<double>(i + 1) * share);
    }
    dms.erase(std::unique(dms.begin(), dms.end()), dms.end());
    return dms;
  }

  /// The filter of the lowest channel is the longest. Its ends ring, for longer the longer it is.
  [[nodiscard]] std::uint32_t taps_for(double dm, double length) const {
    if (dm == 0) return 0;
    const double width_hz = rate_hz_ / length;
    const double blocks = 2 * width_hz * std::abs(dm_delay_s(dm, band_.min, band_.min + width_hz / 2));
    const double taps = std::min(blocks + std::sqrt(blocks) + 4, 2 * kMostTaps);
    return kBranchTapGroup * static_cast<std::uint32_t>(std::ceil(taps / kBranchTapGroup));
  }

  /// Each plane is half as long as the one before. The last branch's hold only the DMs that they smear by two cells.
  [[nodiscard]] double plane_cells(const ChannelChoice& choice) const {
    constexpr int kLevels = 20;
    constexpr double kCheapCells = 8192;
    const double cells_per_dm = samples_per_dm_ / choice.length / choice.average;
    const double reach = dm_reach(choice.length, choice.average);
    const double longest = std::max(-least_dm_, most_dm_);
    double cells = 0;
    for (const double dm : choice.dms) {
      for (int level = 0; level < kLevels; ++level) {
        const double scale = std::exp2(level);
        const double last = std::max(std::abs(dm) + 2 * scale * reach, kCheapCells * scale / cells_per_dm);
        cells += std::min(dm == choice.dms.back() ? last : std::abs(dm) + reach, longest) * cells_per_dm / scale;
      }
    }
    return cells;
  }

  [[nodiscard]] ChannelChoice assess(std::uint32_t length, std::uint32_t average,
                                     const std::vector<double>& dms) const {
    // Of making a cell of the planes and summing it into the lines of one tree, and of searching one line's sum.
    constexpr double kValueOperations = 100;
    constexpr double kSumOperations = 100;
    ChannelChoice choice{.length = length, .average = average, .dms = dms};
    for (const double dm : dms) choice.taps.push_back(taps_for(dm, length));
    const double reach = dm_reach(length, average) * (1 + 1e-9);
    const double cell = static_cast<double>(length) * average;
    choice.worst_smear = cell * std::max(dms.front() - least_dm_, most_dm_ - dms.back()) / reach;
    choice.is_sharp = choice.worst_smear <= cell;
    choice.bytes = sizeof(float) * channels(length) * plane_cells(choice);

    const auto* listed = std::get_if<std::vector<double>>(&plan_.settings.trials);
    const double trials = listed != nullptr ? std::ssize(*listed) : (most_dm_ - least_dm_) * samples_per_dm_ / cell;
    const double filters = 8 * channels(1) * std::accumulate(choice.taps.begin(), choice.taps.end(), 0.0);
    const double lines = kValueOperations * std::ssize(dms) * channels(length) + kSumOperations * trials;
    const double coarse = std::max(channels(1), 1.0);
    choice.operations = (length > 1 ? 4 * kPrototypeTaps + 5 * std::log2(length) : 0) +
                        (filters + lines / cell / plan_.stream.channels) / coarse;
    return choice;
  }

  static bool is_affordable(const ChannelChoice& choice) {
    return choice.bytes <= kMostPlaneBytes && std::accumulate(choice.taps.begin(), choice.taps.end(), 0.0) <= kMostTaps;
  }

  static std::tuple<bool, bool, double, double> rank(const ChannelChoice& choice) {
    const bool fits = is_affordable(choice);
    return {fits, fits && choice.is_sharp,
            !fits             ? -choice.bytes
            : choice.is_sharp ? 0
                              : -choice.worst_smear,
            -choice.operations};
  }

  const SearchPlan& plan_;
  FrequencyRange band_;
  double rate_hz_;
  /// Of the sweep across the band.
  double samples_per_dm_;
  double least_dm_ = 0;
  double most_dm_ = 0;
};

}  // namespace

FrequencyRange covered_band(const SearchPlan& plan) {
  const Stream& stream = plan.stream;
  if (!stream.spectra) {
    const double centre_hz = stream.center_frequency_hz + plan.passband.offset_hz;
    return {centre_hz + plan.passband.low_hz, centre_hz + plan.passband.high_hz};
  }
  const double half_hz = ((stream.spectra->count - 1) * std::abs(stream.spectra->step_hz) + stream.sample_rate_hz) / 2;
  FrequencyRange range{stream.spectra->middle_hz() - half_hz, stream.spectra->middle_hz() + half_hz};
  if (const std::optional<BandSettings>& band = plan.settings.band) {
    range.min = std::max(range.min, band->center_hz - band->width_hz / 2);
    range.max = std::min(range.max, band->center_hz + band->width_hz / 2);
  }
  return range;
}

std::pair<double, double> dm_range(const SearchPlan& plan) {
  if (const auto* grid = std::get_if<TrialGrid>(&plan.settings.trials)) return {grid->min, grid->max};
  const auto [least, most] = std::ranges::minmax(std::get<std::vector<double>>(plan.settings.trials));
  return {least, most};
}

std::optional<ChannelChoice> choose_channels(const SearchPlan& plan, std::optional<double> min_width_s) {
  // A boxcar of several cells finds a pulse wherever it falls, so the narrowest has that many where they are cheap.
  constexpr double kMostCellsInWidth = 3;
  // Short blocks make wide channels, which would hide the bursts at the other DMs.
  constexpr double kMostSmear = 32;
  const Chooser chooser(plan);
  const double cheap = chooser.default_cell();
  if (!min_width_s) return chooser.best(cheap, kDefaultBranches);
  const double samples = std::clamp(*min_width_s * plan.stream.sample_rate_hz, 1.0, kMostCellSamples);
  const auto choice =
      chooser.best(samples / std::clamp(std::floor(samples / cheap), 1.0, kMostCellsInWidth), kMostBranches);
  return choice && choice->worst_smear <= kMostSmear * std::max(cheap, samples) ? choice : std::nullopt;
}

}  // namespace dechirp::dispersion
