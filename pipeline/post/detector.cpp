#include "pipeline/post/detector.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>
#include <tuple>
#include <utility>

#include "kernels/host/peak_finder.hpp"
#include "pipeline/chain_search.hpp"
#include "pipeline/planning/frame_cursor.hpp"
#include "pipeline/post/chain_reader.hpp"
#include "pipeline/post/stages.hpp"
#include "pipeline/search.hpp"
#include "signal/significance.hpp"

namespace dechirp {
namespace {

/// These bound the cost of a span, which grows with candidates times signals. Work counts such pairs.
constexpr std::size_t kMaxSignals = 256;
constexpr double kMaxSpanWork = 1 << 22;
constexpr std::string_view kDiffuse = "diffuse";
/// A pulse lies in up to three frames, so an estimate from fewer than this may have it in its median. That matters
/// when the pulse holds this share of a frame's power.
constexpr double kYoungEvidence = 6;
constexpr double kSwampingShare = 0.1;

/// The mean cell around a peak. The reference cells on one side may hold a neighbour, which says nothing of the
/// background.
double background(const Peak& peak) {
  const auto [quieter, louder] = std::minmax(peak.reference_before, peak.reference_after);
  return std::min((quieter + louder) / 2, 2 * quieter);
}

/// Whether a peak could be a chance high in its surroundings: a cell-averaging CFAR test against its reference cells.
bool is_blurred(const Candidate& candidate) {
  const Peak& peak = candidate.peak;
  if (background(peak) <= candidate.quiet_reference) return false;
  const double cell_noise = candidate.noise / peak.width;
  const double reference_powers = 2 * kReferenceSteps * std::max(1U, peak.width / 2) * cell_noise;
  const double doubt = (candidate.threshold - candidate.noise) / reference_powers;
  return peak.sum < background(peak) / cell_noise * candidate.threshold * std::expm1(doubt) / doubt;
}

class Detector final : public SpanReader {
 public:
  Detector(const SearchPlan& plan, const EpochContext& context, SearchStatus& status, std::int64_t report_from)
      : plan_(plan),
        context_(context),
        status_(status),
        report_from_(report_from),
        model_(coherent_search(plan).model(plan)),
        stages_(plan, context, status),
        distortion_(std::pow(10, -plan.settings.dynamic_range_db / 10)) {}

  void read(std::span<const Span> spans, const BankResults& results) override {
    status_.peaks_overflowed += results.peaks_overflowed;
    status_.confirmations_skipped += results.confirmations_skipped;
    sort_by_span(results.peaks, spans.back().place + 1);
    peaks_ = results.peaks;
  }

  void decide(const Span& span) override {
    const std::span<Rank> ranks(ranks_.begin() + span_starts_[span.place],
                                ranks_.begin() + span_starts_[span.place + 1]);
    const auto place_of = [&](Rank rank) { return std::pair(peaks_[rank.peak].trial, peaks_[rank.peak].cell); };
    // A circular span is clustered alone, and its sums are in order of significance.
    if (plan_.bank.circular)
      std::ranges::sort(ranks,
                        [&](Rank a, Rank b) { return a.sum != b.sum ? a.sum > b.sum : place_of(a) < place_of(b); });
    for (const Rank rank : ranks) consider(peaks_[rank.peak], span);
    if (plan_.bank.excision && !candidates_.empty() && candidates_.back().span == span.number) keep_evidence(span);
    // In a series, a signal in a later frame may yet explain what lies within the horizon.
    resolve(plan_.bank.circular ? kNever : plan_.span_start(span.number + 1) - plan_.horizon());
    stages_.pass_on(span.number, std::exchange(detections_, {}));
  }

  void flush() override {
    resolve(kNever);
    hand_over();
  }

  void hand_over() override { stages_.pass_on(kEndOfSpans, std::exchange(detections_, {})); }

 private:
  struct Rank {
    float sum = 0;
    std::uint32_t peak = 0;
  };

  void sort_by_span(std::span<const Peak> peaks, std::uint32_t spans) {
    span_starts_.assign(spans + 2, 0);
    for (const Peak& peak : peaks) ++span_starts_[peak.span + 2];
    std::partial_sum(span_starts_.begin(), span_starts_.end(), span_starts_.begin());
    ranks_.resize(peaks.size());
    for (std::uint32_t i = 0; i < peaks.size(); ++i) ranks_[span_starts_[peaks[i].span + 1]++] = {peaks[i].sum, i};
  }

  void consider(const Peak& peak, const Span& span) {
    const std::size_t boxcar = std::countr_zero(peak.width / plan_.bank.boxcars.front().width);
    const Boxcar& width = plan_.bank.boxcars[boxcar];
    // The threshold rises with the variance of the noise estimate, which is one over its evidence.
    const double least_doubt = 1 / plan_.full_evidence();
    const double youth = std::max(span.doubt - least_doubt, 0.0) / (1 - least_doubt);
    const double threshold =
        (width.threshold + youth * (plan_.first_frame_thresholds[boxcar] - width.threshold)) * leakage(span);
    if (peak.sum < threshold) return;
    const double noise = peak.width * span.cell_powers;
    candidates_.push_back(
        {.peak = peak,
         .span = span.number,
         .row_start = plan_.bank.circular ? 0 : plan_.span_start(span.number),
         .noise = noise,
         .threshold = threshold,
         .quiet_reference = width.quiet_reference + plan_.own_reference_share * (peak.sum - width.threshold),
         .score = plan_.bank.circular ? peak.sum : window_score<double>(peak.sum, noise),
         .valid_fraction = span.valid_fraction,
         .swamps_estimate = span.doubt > 1 / kYoungEvidence &&
                            peak.sum - noise > kSwampingShare * span.cell_powers * plan_.bank.length,
         .excised = static_cast<float>(span.excised)});
    model_->review(candidates_.back());
  }

  void keep_evidence(Span span) {
    const std::span<const float> profiles = std::exchange(span.profiles, {});
    SpanEvidence& kept = evidence_.emplace_back(SpanEvidence{span, std::nullopt});
    if (!profiles.empty()) kept.profile.emplace(plan_, profiles);
  }

  /// Few samples cannot resolve the bandpass: its loud parts leak into the quiet ones, which flattening then lifts.
  [[nodiscard]] double leakage(const Span& span) const {
    const Conditioning& conditioning = plan_.bank.conditioning.value();
    if (!plan_.bank.circular || conditioning.flatten_reach == 0) return 1;
    const double valid = span.valid_fraction * plan_.cell_powers() / span.cell_powers;
    return 1 + conditioning.segments() * (1 / valid - 1) / plan_.bank.length;
  }

  /// One signal explains most candidates by itself: the nearest, or else the strongest.
  bool is_explained(const Candidate& candidate) {
    if (signals_.empty()) return false;
    const AcceptedPeak& strongest = signals_[std::min(first_new_, signals_.size() - 1)];
    if (candidate.is_diffuse() && strongest.span == candidate.span && strongest.veto == kDiffuse) return true;
    if (signals_.size() == 1) return is_explained_by(signals_, candidate);
    const auto distance = [&](const AcceptedPeak& signal) { return std::abs(signal.start() - candidate.start()); };
    const AcceptedPeak* nearest = &*std::ranges::min_element(signals_, {}, distance);
    if (distance(*nearest) > plan_.bank.length / 32 || !plan_.bank.rows_are_spectra()) nearest = &strongest;
    return is_explained_by({nearest, 1}, candidate) || is_explained_by(signals_, candidate);
  }

  bool is_explained_by(std::span<const AcceptedPeak> signals, const Candidate& candidate) {
    const double spilt = model_->ghost(signals, candidate);
    work_ += static_cast<double>(signals.size()) + model_->take_extra_work();
    double ghost = spilt;
    for (const AcceptedPeak& signal : signals) {
      if (std::abs(signal.start() - candidate.start()) <= plan_.bank.length)
        ghost = std::max(ghost, distortion_ * signal.energy());
    }
    // Ghost and noise add as amplitudes.
    if (candidate.peak.sum <=
        candidate.threshold + ghost + 2 * std::sqrt(ghost * candidate.threshold / candidate.noise))
      return true;
    if (!is_blurred(candidate)) return false;
    // A loud background that a signal accounts for, even in small part, is that signal's skirt.
    const double loudness = background(candidate.peak) * candidate.peak.width - candidate.noise;
    return spilt > 0.05 * loudness || std::ranges::any_of(signals, [&](const AcceptedPeak& signal) {
             // A pulse at the widest width may run on past the end of its row, where its reference cells do not show
             // it.
             const bool is_widest = signal.peak.width > 1 && signal.peak.width == plan_.bank.boxcars.back().width;
             return (signal.is_blurred || is_widest) && model_->is_near(signal, candidate);
           });
  }

  /// Echoes that arrive close together make a loud background too, but the filter gathers them far over the power that
  /// came in. Without a profile, that cannot be ruled out.
  [[nodiscard]] bool is_reverberant(const AcceptedPeak& signal, const SpanEvidence& evidence) const {
    constexpr double kLeastCompression = 8;
    if (plan_.bank.circular) return false;
    return !evidence.profile || signal.peak.background > kLeastCompression * signal.noise * evidence.profile->loudest();
  }

  /// A loud background that a true signal accounts for is that signal's skirt, which has been allowed for.
  std::string_view veto(const AcceptedPeak& signal) {
    if (!plan_.bank.excision) return {};
    const SpanEvidence& evidence =
        *std::ranges::find(evidence_, signal.span, [](const SpanEvidence& kept) { return kept.span.number; });
    const auto casts_skirt = [&](const AcceptedPeak& other) {
      return other.veto.empty() && model_->ghost({&other, 1}, signal) > 0.05 * (signal.peak.background - signal.noise);
    };
    if (signal.is_diffuse() && !is_reverberant(signal, evidence) && std::ranges::none_of(signals_, casts_skirt))
      return kDiffuse;
    // At the edge of a patch of interference the background is low, but the lobes are as broad as within it.
    const bool is_broad = 10 * std::max(signal.peak.reference_before, signal.peak.reference_after) > signal.peak.sum;
    const auto is_patch_beside = [&](const AcceptedPeak& other) {
      return other.veto == kDiffuse && other.span == signal.span && model_->is_near(other, signal);
    };
    if (is_broad && plan_.bank.rows_are_spectra() && std::ranges::any_of(signals_, is_patch_beside)) return kDiffuse;
    return model_->veto(signal, evidence);
  }

  /// Reports the signals that start before `settled`.
  void resolve(std::int64_t settled) {
    if (!candidates_.empty() || !signals_.empty()) cluster(settled);
    if (!plan_.bank.circular) decided_ = settled;
  }

  void cluster(std::int64_t settled) {
    if (!plan_.bank.circular) {
      std::ranges::sort(candidates_, {},
                        [](const Candidate& c) { return std::tuple(-c.score, c.span, c.peak.trial, c.peak.cell); });
    }
    const std::size_t reported = first_new_ = signals_.size();
    work_ = 0;
    for (const Candidate& candidate : candidates_) {
      if (candidate.start() < decided_) continue;
      if (signals_.size() - reported == kMaxSignals || work_ > kMaxSpanWork) {
        status_.peaks_overflowed += candidate.start() < settled;
      } else if (!is_explained(candidate)) {
        AcceptedPeak signal = model_->accept(candidate, candidates_);
        signal.is_blurred = is_blurred(candidate);
        signal.measure_sidelobes();
        signal.veto = veto(signal);
        signals_.push_back(signal);
        work_ += static_cast<double>(candidates_.size()) / 8;
      }
    }
    signals_.erase(std::remove_if(signals_.begin() + reported, signals_.end(),
                                  [&](const AcceptedPeak& signal) { return signal.start() >= settled; }),
                   signals_.end());
    report(std::span(signals_).subspan(reported));

    // Decided candidates stay a little longer, to refine the signals just past them.
    std::erase_if(candidates_,
                  [&](const Candidate& c) { return c.start() + 4 * plan_.bank.boxcars.back().width < settled; });
    std::erase_if(signals_,
                  [&](const AcceptedPeak& signal) { return signal.start() + kNearWidths * plan_.horizon() < settled; });
    std::erase_if(evidence_, [&](const SpanEvidence& kept) {
      return plan_.span_start(kept.span.number) + plan_.bank.cells < settled;
    });
  }

  /// `signals` come strongest first.
  void report(std::span<const AcceptedPeak> signals) {
    for (const AcceptedPeak& signal : signals) {
      if (signal.is_artefact || (signal.is_blurred && (plan_.settings.sharp_only || signal.eclipsed))) continue;
      if (!plan_.bank.circular && signal.start() * plan_.decimation() < report_from_) continue;
      Detection detection{.search = plan_.settings.name,
                          .kind = plan_.settings.kind,
                          .epoch = context_.epoch,
                          .snr_db = 10 * std::log10(signal.peak.sum / signal.noise),
                          .log10_p = log_tail(signal.noise, signal.peak.sum) / std::numbers::ln10,
                          .valid_fraction = signal.valid_fraction,
                          .veto = std::string(signal.veto),
                          .sigma = signal.energy() / std::sqrt(signal.noise)};
      model_->describe(signal, candidates_, context_, detection);
      detection.time_s = time_s(detection.index);
      detection.time_ns = context_.timeline.time_ns(detection.index);
      detections_.push_back(std::move(detection));
    }
  }

  [[nodiscard]] double time_s(std::int64_t index) const {
    return static_cast<double>(index) / (plan_.passband.sample_rate_hz * plan_.decimation());
  }

  const SearchPlan& plan_;
  EpochContext context_;
  SearchStatus& status_;
  std::int64_t report_from_;
  std::unique_ptr<SignalModel> model_;
  Stages stages_;
  double distortion_;

  /// A job's peaks, the same by span, and where each span's begin.
  std::span<const Peak> peaks_;
  std::vector<Rank> ranks_;
  std::vector<std::uint32_t> span_starts_;
  std::vector<Candidate> candidates_;
  /// Those reported that can still explain a candidate.
  std::vector<AcceptedPeak> signals_;
  /// Where those of the span in hand begin, and what it has cost so far.
  std::size_t first_new_ = 0;
  double work_ = 0;
  /// Of the spans that have candidates.
  std::vector<SpanEvidence> evidence_;
  std::vector<Detection> detections_;
  /// Candidates that start before this have been reported or explained.
  std::int64_t decided_ = -kNever;
};

}  // namespace

/// In a series, what is remembered was itself decided by what was remembered then, so that counts twice.
double detector_memory_samples(const SearchPlan& plan) {
  if (plan.chain_search) return plan.chain_search->memory_samples(plan);
  const std::int64_t step = std::int64_t{plan.bank.hop} * plan.bank.integrate;
  const std::int64_t clustered = plan.bank.circular ? 0 : 2 * ((kNearWidths + 1) * plan.horizon() + step);
  return static_cast<double>((clustered + coherent_search(plan).remembered_spans() * step) * plan.decimation());
}

std::unique_ptr<SpanReader> make_detector(const SearchPlan& plan, const EpochContext& context, SearchStatus& status,
                                          std::int64_t report_from) {
  if (plan.bank.chain) return make_chain_reader(plan, context, status, report_from);
  return std::make_unique<Detector>(plan, context, status, report_from);
}

}  // namespace dechirp
