#include "kernels/simd/trials.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace dechirp::simd {
namespace {

/// A bank is cut into at least this many blocks, if it has the trials, so that one frame can occupy every thread.
constexpr std::uint32_t kLeastBlocks = 32;
/// But less work than this is not worth waking a thread for, and is cheaper as steps.
constexpr std::uint32_t kLeastBlockPoints = 1U << 16U;
/// Each step adds up to 1e-7 of error, and this many leave little to gain from a longer block.
constexpr std::uint32_t kMostSteps = 64;
/// How far from an even grid a rate's phase may stray at the ends of a span.
constexpr double kGridToleranceTurns = 1e-6;

double signed_turns(Turns phase) { return std::ldexp(static_cast<double>(static_cast<std::int64_t>(phase)), -64); }

template <class Value>
std::size_t bytes_of(const std::vector<AlignedVector<Value>>& tables) {
  return tables.empty() ? 0 : tables.size() * tables.front().size() * sizeof(Value);
}

/// Arranges `value(i)` for i from 0 to the transform's length.
template <class Function>
AlignedVector<float> tabulate(const RowTransform& transform, Function value) {
  std::vector<Iq> natural(transform.order().size());
  for (std::uint32_t i = 0; i < natural.size(); ++i) natural[i] = Iq(value(i));
  AlignedVector<float> arranged(2 * padded(natural.size()));
  transform.arrange(natural.data(), arranged.data());
  return arranged;
}

/// Trials whose factor is a phase. A block's first trial computes it outright. On an even grid each later one
/// multiplies the previous product by one fixed step, in place of the multiplication that it needed anyway.
class PhaseTrials : public Trials {
 public:
  [[nodiscard]] std::size_t memory_bytes() const final {
    return coordinates_.size() * sizeof(double) + bytes_of(steps_);
  }

  void run(const float* frame, std::uint32_t frame_in_span, TrialBlock block, std::uint32_t member,
           Workspace& workspace) const final {
    float* state = as_floats(workspace.state.data());
    float* product = member + 1 < block.count ? state : nullptr;
    if (member > 0) return transform().run({state, steps_[frame_in_span].data(), product}, workspace.tile.data());
    transform().unwind(phase(block.first, frame_in_span), coordinates_, state);
    transform().run({frame, state, product}, workspace.tile.data());
  }

 protected:
  template <class Function>
  PhaseTrials(const BankPlan& bank, const Kernels& kernels, Direction direction, Function coordinate)
      : Trials(RowTransform::make(kernels, bank.length, direction)), coordinates_(padded(bank.length)) {
    std::ranges::transform(transform().order(), coordinates_.begin(), coordinate);
  }

  /// `step(frame_in_span, i)` is the ratio of neighbouring trials' factors, and is used only if blocks exceed 1.
  /// The trials are grids of `grid` each, and no block lies in two.
  template <class Function>
  void use_blocks(const BankPlan& bank, std::uint32_t grid, std::uint32_t size, Function step) {
    for (std::uint32_t first = 0; first < bank.trial_count(); first += grid) add_blocks(first, grid, size);
    for (std::uint32_t frame = 0; size > 1 && frame < bank.integrate; ++frame) {
      steps_.push_back(tabulate(transform(), [&](std::uint32_t i) { return step(frame, i); }));
    }
  }

 private:
  [[nodiscard]] virtual Phase phase(std::uint32_t trial, std::uint32_t frame_in_span) const = 0;

  AlignedVector<double> coordinates_;
  std::vector<AlignedVector<float>> steps_;
};

/// With u counted from the frame's centre c, rate (c + u)^2 is u (2 rate c + rate u) and a constant, which no power
/// sees.
class Quadratic final : public PhaseTrials {
 public:
  Quadratic(const BankPlan& bank, const Kernels& kernels, std::uint32_t block)
      : PhaseTrials(bank, kernels, Direction::forward, [&](std::int64_t n) { return n - bank.length / 2; }),
        bank_(bank),
        rates_(std::get<QuadraticPhases>(bank.trials).rates) {
    const double range = static_cast<std::int64_t>(rates_.back() - rates_.front());
    const Turns step = rates_.size() == 1 ? 0 : std::llround(range / static_cast<double>(rates_.size() - 1));
    use_blocks(bank, rates_.size(), follows_grid(step, block) ? block : 1, [&](std::uint32_t frame, std::int64_t n) {
      const std::int64_t t = centre(frame) + n - bank.length / 2;
      return dechirp::unwind(step * static_cast<Turns>(t * t));
    });
  }

 private:
  [[nodiscard]] std::int64_t centre(std::int64_t frame_in_span) const {
    return frame_in_span * bank_.hop + bank_.length / 2 - bank_.span_length() / 2;
  }

  [[nodiscard]] bool follows_grid(Turns step, std::uint32_t block) const {
    const double largest_square = std::pow(0.5 * static_cast<double>(bank_.span_length()), 2);
    for (std::size_t trial = 0; trial < rates_.size(); ++trial) {
      const std::size_t member = trial % block;
      const Turns stray = rates_[trial] - rates_[trial - member] - member * step;
      if (std::abs(signed_turns(stray)) * largest_square > kGridToleranceTurns) return false;
    }
    return true;
  }

  [[nodiscard]] Phase phase(std::uint32_t trial, std::uint32_t frame_in_span) const override {
    const auto& trials = std::get<QuadraticPhases>(bank_.trials);
    const Turns rate = trials.rate(trial);
    const Turns linear = rate * static_cast<Turns>(2 * centre(frame_in_span)) + trials.shift(trial, bank_.length);
    return {signed_turns(linear), signed_turns(rate)};
  }

  const BankPlan& bank_;
  const std::vector<Turns>& rates_;
};

class Filtered final : public PhaseTrials {
 public:
  Filtered(const BankPlan& bank, const PhaseFilters& trials, const Kernels& kernels, std::uint32_t block)
      : PhaseTrials(bank, kernels, Direction::inverse, [&](std::uint32_t k) { return trials.unit_turns[k]; }),
        scales_(trials.scales) {
    const double step = trials.step.value_or(0);
    use_blocks(bank, scales_.size(), trials.step ? block : 1, [&](std::uint32_t /*frame*/, std::uint32_t k) {
      return std::polar(1.0, -2 * std::numbers::pi * step * trials.unit_turns[k]);
    });
  }

 private:
  [[nodiscard]] Phase phase(std::uint32_t trial, std::uint32_t /*frame_in_span*/) const override {
    return {.linear = scales_[trial]};
  }

  const std::vector<double>& scales_;
};

/// A block is one Doppler shift, whose spectrum all its responses share.
class Matched final : public Trials {
 public:
  Matched(const BankPlan& bank, const MatchedFilters& trials, const Kernels& kernels, std::uint32_t max_block)
      : Trials(RowTransform::make(kernels, bank.length, Direction::inverse)),
        kernels_(kernels),
        length_(bank.length),
        filters_(trials),
        forward_(bank.length, Direction::forward),
        times_(padded(bank.length)) {
    for (std::uint32_t n = 0; n < length_; ++n) times_[n] = n;
    for (const std::vector<Iq>& response : trials.responses) {
      responses_.push_back(
          tabulate(transform(), [&](std::uint32_t k) { return response[k] / static_cast<float>(length_); }));
    }
    const std::uint32_t count = responses_.size();
    const std::uint32_t shifts = trials.dopplers.size();
    const std::uint32_t blocks_wanted = (kLeastBlocks + shifts - 1) / shifts;
    const std::uint32_t block = std::min(max_block, (count + blocks_wanted - 1) / blocks_wanted);
    for (std::uint32_t shift = 0; shift < shifts; ++shift) add_blocks(shift * count, count, block);
  }

  [[nodiscard]] std::size_t tile_points() const override { return std::max(Trials::tile_points(), times_.size() * 2); }
  [[nodiscard]] std::size_t memory_bytes() const override {
    return times_.size() * sizeof(double) + bytes_of(responses_);
  }

  void stage(const Iq* conditioned, float* frame) const override {
    std::copy_n(as_floats(conditioned), 2 * length_, frame);
  }

  void run(const float* frame, std::uint32_t frame_in_span, TrialBlock block, std::uint32_t member,
           Workspace& workspace) const override {
    float* state = as_floats(workspace.state.data());
    if (member == 0) {
      Iq* shifted = workspace.tile.data();
      Iq* spectrum = shifted + times_.size();
      const std::size_t shift = block.first / responses_.size();
      const Phase doppler{.linear = signed_turns(filters_.dopplers[shift])};
      kernels_.unwind(doppler, Layout::interleaved, times_, as_floats(shifted));
      kernels_.multiply({frame, as_floats(shifted), as_floats(shifted)}, times_.size());
      if (const std::uint32_t rotation = filters_.rotation(shift, frame_in_span, length_); rotation > 0) {
        std::rotate_copy(shifted, shifted + length_ - rotation, shifted + length_, spectrum);
        std::swap(shifted, spectrum);
      }
      forward_(shifted, spectrum);
      transform().arrange(spectrum, state);
    }
    transform().run({state, responses_[(block.first + member) % responses_.size()].data()}, workspace.tile.data());
  }

 private:
  const Kernels& kernels_;
  std::size_t length_;
  const MatchedFilters& filters_;
  Fft<float> forward_;
  AlignedVector<double> times_;
  std::vector<AlignedVector<float>> responses_;
};

}  // namespace

void Trials::add_blocks(std::uint32_t first, std::uint32_t count, std::uint32_t size) {
  for (std::uint32_t done = 0; done < count; done += size)
    blocks_.push_back({first + done, std::min(size, count - done)});
}

std::unique_ptr<Trials> Trials::make(const BankPlan& bank, const Kernels& kernels, std::uint32_t max_block) {
  if (const auto* matched = std::get_if<MatchedFilters>(&bank.trials)) {
    return std::make_unique<Matched>(bank, *matched, kernels, max_block);
  }
  const std::uint32_t worth_a_thread = bank.integrate == 1 ? kLeastBlockPoints / bank.length : 1;
  const std::uint32_t block =
      std::clamp(std::max(bank.trial_count() / kLeastBlocks, std::min(bank.trial_count(), worth_a_thread)), 1U,
                 std::min(kMostSteps, max_block));
  if (const auto* filters = std::get_if<PhaseFilters>(&bank.trials)) {
    return std::make_unique<Filtered>(bank, *filters, kernels, block);
  }
  return std::make_unique<Quadratic>(bank, kernels, block);
}

}  // namespace dechirp::simd
