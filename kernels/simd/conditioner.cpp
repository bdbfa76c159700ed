#include "kernels/simd/conditioner.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/host/arithmetic.hpp"
#include "kernels/host/blanking.hpp"

namespace dechirp::simd {
namespace {

/// To either side of a frame, so that whole vectors can be read across its ends.
constexpr std::size_t kMargin = padded(1);

/// Part p is the usable bins in [edges[p], edges[p + 1]), counted in rising frequency.
std::vector<BinRun> cut_into_runs(const std::vector<std::uint8_t>& usable, const std::vector<std::uint32_t>& edges) {
  std::vector<BinRun> runs;
  std::uint32_t part = 0;
  for (std::uint32_t b = 0; b < usable.size(); ++b) {
    while (part + 2 < edges.size() && b >= edges[part + 1]) ++part;
    BinRun run{.first = transform_bin(b, usable.size()), .part = usable[b] != 0 ? part : BinRun::kMasked};
    if (runs.empty() || runs.back().part != run.part || run.first == 0) {
      run.bin_share = 1.0F / static_cast<float>(edges[part + 1] - edges[part]);
      run.before = (static_cast<float>(b) - static_cast<float>(edges[part])) * run.bin_share;
      runs.push_back(run);
    }
    ++runs.back().count;
  }
  std::ranges::sort(runs, {}, &BinRun::first);
  return runs;
}

/// The band's ends, and the segments' centres between them.
std::vector<std::uint32_t> ramp_edges(const Conditioning& plan) {
  std::vector<std::uint32_t> edges{plan.edges.front()};
  for (std::uint32_t s = 0; s < plan.segments(); ++s) edges.push_back((plan.edges[s] + plan.edges[s + 1]) / 2);
  edges.push_back(plan.edges.back());
  return edges;
}

/// A window, with zeros for padding, and the sum of its squares.
class Taper {
 public:
  Taper() = default;
  explicit Taper(const std::vector<float>& window) : weights_(padded(window.size())) {
    std::ranges::copy(window, weights_.begin());
    for (const double weight : window) energy_ += weight * weight;
  }

  [[nodiscard]] const AlignedVector<float>& weights() const { return weights_; }

  /// The part of that sum that lies on the `valid` samples. Without a window, their number.
  [[nodiscard]] float exposure(std::span<const Iq> samples, std::uint32_t valid) const {
    if (weights_.empty()) return static_cast<float>(valid);
    if (valid == samples.size()) return static_cast<float>(energy_);
    double sum = 0;
    for (std::size_t n = 0; n < samples.size(); ++n) sum += is_missing(samples[n]) ? 0 : weights_[n] * weights_[n];
    return static_cast<float>(sum);
  }

 private:
  AlignedVector<float> weights_;
  double energy_ = 0;
};

}  // namespace

struct Conditioner::Tables {
  Tables(const BankPlan& bank, const Kernels& kernels, const RowTransform& trials_transform) {
    if (const auto* quadratic = std::get_if<QuadraticPhases>(&bank.trials)) window = Taper(quadratic->window);
    if (const auto* filters = std::get_if<PhaseFilters>(&bank.trials)) {
      lead_shift.resize(padded(bank.length));
      for (std::uint64_t k = 0; k < bank.length; ++k) {
        const double turns = static_cast<double>(k * filters->lead % bank.length) / bank.length;
        lead_shift[k] = std::polar(1.0 / bank.length, 2 * std::numbers::pi * turns);
      }
    }
    if (bank.conditioning) {
      hann = Taper(hann_window(bank.length));
      segments = cut_into_runs(bank.conditioning->usable, bank.conditioning->edges);
      ramps = cut_into_runs(bank.conditioning->usable, ramp_edges(*bank.conditioning));
    } else if (lead_shift.empty()) {
      return;
    }
    const bool trials_go_forward = bank.rows_are_spectra();
    own = RowTransform::make(kernels, bank.length, trials_go_forward ? Direction::inverse : Direction::forward);
    forward = trials_go_forward ? &trials_transform : own.get();
    inverse = trials_go_forward ? own.get() : &trials_transform;
  }

  [[nodiscard]] std::size_t memory_bytes() const {
    return (window.weights().size() + hann.weights().size()) * sizeof(float) + lead_shift.size() * sizeof(Iq) +
           (segments.size() + ramps.size()) * sizeof(BinRun) + (own ? own->memory_bytes() : 0);
  }

  Taper window;
  Taper hann;
  AlignedVector<Iq> lead_shift;
  std::vector<BinRun> segments;
  std::vector<BinRun> ramps;
  KurtosisBlanker<float> kurtosis;
  /// All null if frames stay samples throughout.
  std::unique_ptr<RowTransform> own;
  const RowTransform* forward = nullptr;
  const RowTransform* inverse = nullptr;
};

Conditioner::Conditioner(const BankPlan& bank, const Kernels& kernels, const RowTransform& trials_transform)
    : bank_(bank),
      kernels_(kernels),
      tables_(std::make_shared<Tables>(bank, kernels, trials_transform)),
      frames_(bank.max_frames),
      values_(bank.max_frames * (padded(bank.length) + 2 * kMargin)),
      levels_(bank.max_frames + kNoiseFrames - 1) {
  if (!bank.excision) return;
  for (Frame& frame : frames_) frame.exciser.emplace(bank);
}

std::size_t Conditioner::offset(std::uint64_t number) const {
  return number % frames_.size() * (padded(bank_.length) + 2 * kMargin) + kMargin;
}

void Conditioner::measure(std::uint64_t number, const SampleRing<float>& source, std::int64_t first_sample,
                          Workspace& workspace) {
  const std::optional<Conditioning>& plan = bank_.conditioning;
  Frame& frame = frames_[number % frames_.size()];
  FrameLevels<float>& measured = levels_[number % levels_.size()];
  frame.report = {};
  measured = {.floor = kLeastFloor};
  if (source.all_missing(first_sample, bank_.length)) return;
  Iq* values = &values_[offset(number)];
  const std::span<Iq> vectors(tables_->forward != nullptr ? workspace.tile.data() : values, padded(bank_.length));
  const std::span<Iq> samples = vectors.first(bank_.length);
  source.read(first_sample, samples);
  std::ranges::fill(vectors.subspan(bank_.length), kMissing<float>);

  if (plan) mark_stuck_runs(samples);
  if (plan && plan->impulse_limit > 0) frame.report.blanked_samples = blank_impulses(samples, plan->impulse_limit);
  const SampleSums valid = kernels_.conditioning.survey(vectors);
  const double divisor = std::max(valid.count, 1U);
  frame.report.valid_samples = valid.count;
  frame.exposure = tables_->window.exposure(samples, valid.count);
  const float hann_exposure = tables_->hann.exposure(samples, valid.count);
  const Iq mean = plan && plan->remove_dc ? Iq(valid.sum / divisor) : Iq{};
  frame.report.dc_power = power_of(mean);
  if (frame.exciser) frame.exciser->note_missing(samples, frame.report);
  kernels_.conditioning.centre(vectors, mean);
  if (frame.exciser) {
    frame.exciser->fade_ends(samples);
    frame.exciser->limit_impulses(samples, frame.report);
  }
  const float noise_share = frame.exciser ? frame.exciser->noise_share(number, samples) : 1;
  if (tables_->forward != nullptr) tables_->forward->transform(workspace.tile.data(), workspace.state.data(), values);
  if (!plan) return;

  if (plan->remove_dc) values[0] = {};  // What is left there is rounding.
  if (plan->blank_kurtosis) frame.report.blanked_bins = tables_->kurtosis(bank_, {values, bank_.length}, valid.count);
  measured.floor = static_cast<float>(kRoundingFloor * valid.power / divisor + kLeastFloor);
  if (hann_exposure >= kLeastHannExposure) measure_levels(values, hann_exposure, measured);
  measured.keep_noise(noise_share);
}

void Conditioner::measure_levels(Iq* spectrum, float hann_exposure, FrameLevels<float>& measured) const {
  // The first and last bins are neighbours.
  spectrum[-1] = spectrum[bank_.length - 1];
  spectrum[bank_.length] = spectrum[0];
  const SegmentSums sums = kernels_.conditioning.sum_segments(spectrum, tables_->segments);
  const std::uint32_t segments = bank_.conditioning.value().segments();
  float total = 0;
  for (std::uint32_t s = 0; s < segments; ++s) {
    total += measured.levels[s] = sums.powers[s] / (static_cast<float>(std::max(sums.bins[s], 1U)) * hann_exposure);
  }
  if (total > measured.floor * segments) measured.weight = hann_exposure / (0.375F * bank_.length);
}

void Conditioner::flatten(std::uint64_t number, Iq* flat) {
  Frame& frame = frames_[number % frames_.size()];
  std::array<const FrameLevels<float>*, kNoiseFrames> recent{};
  const std::size_t count = std::min<std::uint64_t>(number + 1, kNoiseFrames);
  for (std::size_t i = 0; i < count; ++i) recent[i] = &levels_[(number + 1 - count + i) % levels_.size()];
  const NoiseEstimate<float> noise = kernels_.conditioning.estimate_noise(bank_, {recent.data(), count});
  report_noise(bank_.conditioning.value(), noise, frame.report);
  if (frame.report.valid_samples == 0) return;
  if (noise.evidence == 0 || frame.exposure == 0) {
    std::fill_n(flat, padded(bank_.length), Iq{});
    return;
  }
  // The inverse transform's factor goes in here too, unless the trials do that transform.
  const float scale =
      1 / std::sqrt(noise.remainder * gathered_noise(bank_, frame.exposure)) / (makes_samples() ? bank_.length : 1);
  kernels_.conditioning.flatten(&values_[offset(number)], tables_->ramps,
                                {noise.bandpass.data(), bank_.conditioning.value().segments()}, scale, flat);
}

bool Conditioner::makes_samples() const {
  return bank_.conditioning && (tables_->lead_shift.empty() || bank_.excision);
}

/// From the flattened bins in the workspace's tile.
void Conditioner::make_samples(Frame& frame, Workspace& workspace, Iq* samples) const {
  const bool excises = frame.exciser && !bank_.rows_are_spectra() && frame.report.evidence > 0;
  if (excises && bank_.notches()) frame.exciser->notch({workspace.tile.data(), bank_.length}, frame.report);
  tables_->inverse->transform(workspace.tile.data(), workspace.state.data(), samples);
  if (excises) frame.exciser->limit_impulses({samples, bank_.length}, frame.report);
  if (excises && bank_.notches()) frame.exciser->follow_level({samples, bank_.length}, frame.report);
}

FrameReport Conditioner::finish(std::uint64_t number, Workspace& workspace) {
  Frame& frame = frames_[number % frames_.size()];
  Iq* values = &values_[offset(number)];
  const std::size_t points = padded(bank_.length);
  if (bank_.conditioning) flatten(number, workspace.tile.data());
  if (frame.report.valid_samples == 0) return frame.report;
  if (makes_samples()) make_samples(frame, workspace, values);
  if (const auto& window = tables_->window.weights(); !window.empty())
    kernels_.conditioning.taper({values, points}, window.data());
  if (tables_->lead_shift.empty()) return frame.report;

  if (makes_samples()) {
    std::copy_n(values, points, workspace.tile.data());
    tables_->forward->transform(workspace.tile.data(), workspace.state.data(), values);
  }
  Iq* spectrum = bank_.conditioning && !makes_samples() ? workspace.tile.data() : values;
  kernels_.multiply({as_floats(spectrum), as_floats(tables_->lead_shift.data()), as_floats(values)}, points);
  return frame.report;
}

std::size_t Conditioner::memory_bytes() const {
  const std::optional<Exciser<float>>& exciser = frames_.front().exciser;
  return (exciser ? frames_.size() * exciser->memory_bytes() : 0) + values_.size() * sizeof(Iq) +
         levels_.size() * sizeof levels_[0] + tables_->memory_bytes() / tables_.use_count();
}

}  // namespace dechirp::simd
