#include "kernels/reference/reference.hpp"

#include <deque>
#include <map>
#include <numbers>

#include "kernels/host/arithmetic.hpp"
#include "kernels/host/chain.hpp"
#include "kernels/host/channeliser.hpp"
#include "kernels/host/front_end.hpp"
#include "kernels/host/peak_finder.hpp"
#include "kernels/reference/conditioner.hpp"
#include "kernels/reference/screen.hpp"

namespace dechirp {
namespace {

using Complex = std::complex<double>;

/// What a BankResults views.
struct BankOutput {
  std::vector<FrameReport> frames;
  std::vector<Peak> peaks;
  std::uint64_t peaks_overflowed = 0;
  std::vector<float> rows;
  std::uint64_t confirmations_skipped = 0;
  std::vector<float> profiles;
};

class Bank {
 public:
  Bank(const BankPlan& plan, std::uint32_t channels)
      : plan_(plan),
        forward_(plan.length, Direction::forward),
        inverse_(plan.length, Direction::inverse),
        peak_finder_(plan, channels),
        in_(plan.length),
        out_(plan.length),
        row_(plan.cells) {
    for (std::uint32_t channel = 0; channel < channels; ++channel) channels_.emplace_back(plan);
  }

  BankOutput run(const BankJob& job, const FrontEnd<double>& front_end, std::size_t bank) {
    BankOutput output;
    const Rehearsal whole{.trials = {{0, plan_.trial_count()}}, .boxcars = plan_.boxcars};
    const Rehearsal& scope = job.rehearsal ? *job.rehearsal : whole;
    if (job.restart) {
      frames_done_ = 0;
      frame_in_span_ = scope.absent_frames;
      terms_.clear();
    }
    std::uint32_t spans = 0;
    for (std::int64_t i = 0; i < job.frames; ++i) {
      for (std::uint32_t c = 0; c < channels_.size(); ++c) {
        channels_[c].measure(frames_done_, front_end.source(bank, c), job.first_sample + i * plan_.hop, in_);
        output.frames.push_back(channels_[c].finish(frames_done_, in_));
        if (plan_.returns_profiles())
          std::ranges::copy(channels_[c].profile(frames_done_), std::back_inserter(output.profiles));
        if (output.frames.back().valid_samples == 0) continue;
        const Complex* values = channels_[c].frame(frames_done_);
        terms_.push_back({frame_in_span_, {values, values + plan_.length}});
      }
      ++frames_done_;
      if (++frame_in_span_ < plan_.integrate) continue;
      peak_finder_.use_boxcars(scope.boxcars);
      const Confirmations chosen = plan_.screen && !job.rehearsal ? screen() : Confirmations{scope.trials};
      output.confirmations_skipped += chosen.skipped;
      for (const TrialBlock& block : chosen.rows) search_span(spans, block, output);
      ++spans;
      frame_in_span_ = 0;
      terms_.clear();
    }
    return output;
  }

  [[nodiscard]] std::size_t memory_bytes() const { return channels_.size() * channels_[0].memory_bytes(); }

 private:
  /// One input of one frame of the span in hand, unless it is wholly missing.
  struct Term {
    std::uint32_t frame_in_span;
    std::vector<Complex> values;
  };

  Confirmations screen() {
    return screen_plainly(plan_, terms_.size(), [&](std::uint32_t group, std::size_t term, Complex* points) {
      const CoherentBank& coarse = plan_.screen->coarse;
      std::visit([&](const auto& trials) { multiply(trials, group, terms_[term].values.data(), 0); }, coarse);
      std::ranges::transform(in_, points, [&](Complex z) { return plan_.rows_are_spectra() ? z : std::conj(z); });
    });
  }

  void search_span(std::uint32_t span, TrialBlock block, BankOutput& output) {
    for (std::uint32_t trial = block.first; trial < block.first + block.count; ++trial) {
      std::ranges::fill(row_, 0);
      for (const Term& term : terms_) {
        std::visit([&](const auto& trials) { multiply(trials, trial, term.values.data(), term.frame_in_span); },
                   plan_.trials);
        (plan_.rows_are_spectra() ? forward_ : inverse_)(in_.data(), out_.data());
        for (std::uint32_t cell = 0; cell < plan_.cells; ++cell) row_[cell] += power_of(out_[cell]);
      }
      if (plan_.returns_rows()) {
        output.rows.insert(output.rows.end(), row_.begin(), row_.end());
      } else {
        output.peaks_overflowed += peak_finder_.find(row_, span, trial, output.peaks);
      }
    }
  }

  /// These leave what is to be transformed in `in_`.
  void multiply(const QuadraticPhases& trials, std::uint32_t trial, const Complex* samples,
                std::int64_t frame_in_span) {
    const Turns rate = trials.rate(trial);
    const Turns shift = trials.shift(trial, plan_.length);
    for (std::uint32_t n = 0; n < plan_.length; ++n) {
      const std::int64_t t = frame_in_span * plan_.hop + n - plan_.span_length() / 2;
      in_[n] = times(samples[n], unwind(rate * static_cast<Turns>(t * t) + shift * n));
    }
  }

  void multiply(const PhaseFilters& trials, std::uint32_t trial, const Complex* spectrum, std::int64_t /*frame*/) {
    for (std::uint32_t k = 0; k < plan_.length; ++k) {
      in_[k] = times(spectrum[k], std::polar(1.0, -2 * std::numbers::pi * trials.scales[trial] * trials.unit_turns[k]));
    }
  }

  void multiply(const MatchedFilters& trials, std::uint32_t trial, const Complex* samples, std::int64_t frame_in_span) {
    const std::size_t shift = trial / trials.responses.size();
    const std::uint32_t rotation = trials.rotation(shift, frame_in_span, plan_.length);
    const std::vector<Iq>& response = trials.responses[trial % trials.responses.size()];
    for (std::uint32_t n = 0; n < plan_.length; ++n) {
      in_[(n + rotation) % plan_.length] = times(samples[n], unwind(trials.dopplers[shift] * n));
    }
    forward_(in_.data(), out_.data());
    for (std::uint32_t k = 0; k < plan_.length; ++k)
      in_[k] = times<double>(out_[k], response[k]) / double(plan_.length);
  }

  const BankPlan& plan_;
  std::vector<Conditioner> channels_;
  Fft<double> forward_;
  Fft<double> inverse_;
  PeakFinder<double> peak_finder_;
  AlignedVector<Complex> in_;
  AlignedVector<Complex> out_;
  std::vector<double> row_;
  std::vector<Term> terms_;
  std::uint64_t frames_done_ = 0;
  std::uint32_t frame_in_span_ = 0;
};

class ReferenceBackend final : public Backend {
 public:
  explicit ReferenceBackend(BackendPlan plan)
      : plan_(std::move(plan)), slot_(plan_.input.slot_samples * plan_.input.sample_bytes()), front_end_(plan_) {
    for (std::size_t b = 0; b < plan_.banks.size(); ++b) {
      if (plan_.banks[b].chain) {
        if (plan_.banks[b].channeliser) channelisers_.try_emplace(b, plan_, b, front_end_.voltages());
        chains_[b] = make_host_chain({plan_.input, plan_.banks[b]}, b, front_end_,
                                     channelisers_.contains(b) ? &channelisers_.at(b) : nullptr);
      } else {
        banks_.try_emplace(b, plan_.banks[b], plan_.input.channels);
      }
    }
  }

  [[nodiscard]] std::string name() const override { return "reference"; }
  [[nodiscard]] std::string device() const override { return "one core, double precision"; }
  [[nodiscard]] std::string method(std::size_t /*bank*/) const override { return "plain"; }
  [[nodiscard]] std::size_t memory_bytes() const override {
    std::size_t bytes = slot_.size() + front_end_.memory_bytes();
    for (const auto& [b, bank] : banks_) bytes += bank.memory_bytes();
    for (const auto& [b, channeliser] : channelisers_) bytes += channeliser.memory_bytes();
    for (const auto& [b, bank] : chains_) bytes += bank->memory_bytes();
    return bytes;
  }

  std::span<std::byte> free_slot() override { return slot_; }

  void submit(const Job& job) override {
    Output& output = finished_.emplace_back();
    for (std::size_t piece = 0; piece < front_end_.pieces(job); ++piece)
      output.clipped_samples += front_end_.unpack(job, slot_, piece);
    output.banks.resize(plan_.banks.size());
    for (std::size_t b = 0; b < plan_.banks.size(); ++b) {
      if (plan_.banks[b].tuner) front_end_.tune(b, job.banks[b].first_tuned, job.banks[b].tuned);
    }
    for (auto& [b, bank] : banks_) output.banks[b] = bank.run(job.banks[b], front_end_, b);
    output.slot = submitted_++ % kSlots;
    for (auto& [b, channeliser] : channelisers_) {
      channeliser.accept(output.slot, job);
      for (std::size_t step = 0; step < HostChanneliser<double>::kSteps; ++step) {
        for (std::size_t task = 0; task < channeliser.task_count(output.slot, step); ++task)
          channeliser.run_task(output.slot, step, task);
      }
    }
    for (auto& [b, bank] : chains_) {
      bank->accept(output.slot, job.banks[b]);
      for (std::size_t step = 0; step < HostChain::kSteps; ++step) {
        for (std::size_t task = 0; task < bank->task_count(output.slot, step); ++task)
          bank->run_task(output.slot, step, task, 0);
      }
    }
  }

  const JobResults* collect(std::chrono::microseconds /*patience*/) override {
    collected_ = std::move(finished_.front());
    finished_.pop_front();
    results_ = {.clipped_samples = collected_.clipped_samples};
    for (const BankOutput& bank : collected_.banks) {
      results_.banks.push_back(
          {bank.frames, bank.peaks, bank.peaks_overflowed, bank.rows, bank.confirmations_skipped, bank.profiles});
    }
    for (auto& [b, bank] : chains_) results_.banks[b].chain = &bank->results(collected_.slot);
    return &results_;
  }

 private:
  struct Output {
    std::uint64_t clipped_samples = 0;
    std::vector<BankOutput> banks;
    std::size_t slot = 0;
  };

  BackendPlan plan_;
  std::vector<std::byte> slot_;
  FrontEnd<double> front_end_;
  /// By their places in the plan.
  std::map<std::size_t, Bank> banks_;
  std::map<std::size_t, HostChanneliser<double>> channelisers_;
  std::map<std::size_t, std::unique_ptr<HostChain>> chains_;
  std::size_t submitted_ = 0;
  std::deque<Output> finished_;
  Output collected_;
  JobResults results_;
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend(const BackendPlan& plan) {
  return std::make_unique<ReferenceBackend>(plan);
}

}  // namespace dechirp
