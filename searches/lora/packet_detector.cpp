#include <algorithm>
#include <cmath>
#include <numbers>
#include <tuple>
#include <utility>

#include "kernels/host/arithmetic.hpp"
#include "searches/lora/lora.hpp"
#include "searches/lora/packet.hpp"
#include "signal/significance.hpp"

namespace dechirp::lora {
namespace {

/// Nominations that wait, and packets that are followed, at one time.
constexpr std::size_t kMostNominations = 2048;
constexpr std::size_t kMostPackets = 256;
/// A strong preamble is nominated after two of its chirps, and better as more of them come.
constexpr double kGatheringChirps = 6;
/// Chirps this close, in bins, are echoes of one another.
constexpr double kEchoBins = 3;

/// The best of the fold's peaks on one preamble's lines.
struct Nomination {
  Train train;
  std::uint32_t fold;
  std::uint32_t sum;
  /// Until when it takes better peaks.
  double gathers_until_s;
  /// It then stays for as long again, as a rival of later ones.
  bool is_examined = false;
};

struct Followed {
  Packet packet;
  bool is_decided = false;
};

class PacketDetector final : public ChainDetector {
 public:
  PacketDetector(const SearchPlan& plan, const PacketSearch& search, const EpochContext& context, SearchStatus& status)
      : plan_(plan),
        search_(search),
        chain_(plan.bank.chain_of<ChirpFold>()),
        context_(context),
        status_(status),
        rate_hz_(plan.passband.sample_rate_hz),
        receiver_(chain_, rate_hz_),
        test_(receiver_, plan.passband) {
    for (const Setting& setting : search.settings) least_sums_.push_back(least_preamble_sum(plan, setting));
  }

  void begin_job(const ChainResults& results) override { results_ = &static_cast<const FoldResults&>(results); }

  void read(const Span& span, std::vector<Detection>& found) override {
    bridge_gap(span.number, found);
    const std::size_t bins = std::size_t{chain_.inputs} * chain_.cleaning.frame_bins();
    const std::size_t floors = std::size_t{chain_.inputs} * chain_.cleaning.frame_floors();
    receiver_.add_frame(results_->spectra.subspan(span.place * bins, bins),
                        results_->floors.subspan(span.place * floors, span.valid_fraction > 0.999 ? floors : 0));
    if (span.valid_fraction < 1) note_missing(span.number);
    next_frame_ = span.number + 1;
    excised_ += (span.excised - excised_) / std::min(++frames_, 64.0);
    status_.sensitivity_loss_db = 10 * std::log10(1 / std::max(1 - excised_, 1e-3));

    const std::span<const FoldPeak> peaks = results_->peaks[span.place];
    peaks_.assign(peaks.begin(), peaks.end());
    std::ranges::sort(peaks_, {}, [](const FoldPeak& p) { return std::tuple(p.fold, p.falls, p.window, p.bin); });
    for (const FoldPeak& peak : peaks_) nominate(peak, span.number);
    work(false, found);
  }

  void flush(std::vector<Detection>& found) override {
    work(true, found);
    packets_.clear();
    missing_.clear();
    next_frame_.reset();
  }

 private:
  [[nodiscard]] double time_s(std::int64_t position) const {
    return static_cast<double>(position - origin_) / rate_hz_;
  }
  [[nodiscard]] std::int64_t index_at(double time_s) const {
    return origin_ * plan_.decimation() + std::llround(time_s * plan_.stream.sample_rate_hz);
  }
  /// How far a fold's peak may be from the lines that caused it.
  [[nodiscard]] double reach_hz(std::uint32_t fold) const {
    return 4 * rate_hz_ / chain_.rates[chain_.folds[fold].rate].window_samples();
  }

  /// Times are kept small, for precision. Their origin is a round one, so that they round alike wherever it starts.
  void start_at(std::int64_t frame) {
    constexpr std::int64_t kOriginStep = std::int64_t{1} << 38U;
    const std::int64_t since_origin = frame % (kOriginStep / plan_.bank.hop);
    origin_ = plan_.span_start(frame - since_origin);
    receiver_.restart(since_origin);
  }

  /// Frames that lie wholly in a gap never come. Packets are followed across a few of them.
  void bridge_gap(std::int64_t frame, std::vector<Detection>& found) {
    if (next_frame_ && frame - *next_frame_ > chain_.kept_frames) flush(found);
    if (!next_frame_) start_at(frame);
    for (std::int64_t absent = next_frame_.value_or(frame); absent < frame; ++absent) {
      receiver_.add_frame({}, {});
      note_missing(absent);
      work(false, found);
    }
  }

  /// The timeline forgets long before a packet ends.
  void note_missing(std::int64_t frame) {
    constexpr std::size_t kMostKept = 1U << 16U;
    const std::int64_t step = chain_.cleaning.length / 2 * plan_.decimation();
    const std::int64_t first = plan_.span_start(frame) * plan_.decimation();
    for (std::int64_t index = first; index < first + step * BlockCleaning::kHopBlocks; index += step) {
      const std::int64_t count = step - context_.timeline.count(index, index + step);
      if (count > 0) missing_.emplace_back(index + step / 2, count);
    }
    while (missing_.size() > kMostKept) missing_.pop_front();
  }

  void nominate(const FoldPeak& peak, std::int64_t frame) {
    const ChirpRate& rate = chain_.rates[chain_.folds[peak.fold].rate];
    const std::int64_t first = rate.first_window(plan_.span_start(frame));
    const std::int64_t window = first + (peak.window - static_cast<std::uint32_t>(first));
    // The last of the chirps ends somewhere in that window.
    const double end_s = time_s(rate.window_end(window)) - rate.window_samples() / rate_hz_ / 2;
    const double end_hz = static_cast<double>(signed_bin(peak.bin, rate.length)) * rate_hz_ / rate.length;
    const Setting& setting = search_.settings[peak.fold];
    const int direction = peak.falls != 0 ? -1 : 1;
    const Train train{setting, direction, end_s - Fold::kChirps * setting.chirp_s(),
                      end_hz - direction * setting.bandwidth_hz / 2};

    const auto same = std::ranges::find_if(nominations_, [&](const Nomination& other) {
      return other.fold == peak.fold && end_s <= other.gathers_until_s &&
             share_lines(train, other.train, reach_hz(peak.fold), rate_hz_);
    });
    if (same != nominations_.end()) {
      if (peak.sum > same->sum) std::tie(same->train, same->sum) = std::tie(train, peak.sum);
    } else if (nominations_.size() < kMostNominations) {
      nominations_.push_back({train, peak.fold, peak.sum, end_s + kGatheringChirps * setting.chirp_s()});
    } else {
      ++status_.confirmations_skipped;
    }
  }

  /// Whether those eight chirps belong to a preamble that is already known. The lines of one with other settings must
  /// be nearer, since a packet that overlaps it is lost if theirs meet by chance.
  [[nodiscard]] bool is_known(const Train& train, double tolerance_hz) const {
    return std::ranges::any_of(packets_, [&](const Followed& followed) {
      const Packet& packet = followed.packet;
      const bool is_alike = packet.train().setting == train.setting;
      return (is_alike || packet.has_delimiter()) && train.start_s < packet.preamble_end_s() &&
             train.time_s(Fold::kChirps) > packet.start_s() &&
             share_lines(train, packet.train(), is_alike ? tolerance_hz : tolerance_hz / 2, rate_hz_);
    });
  }

  /// A very strong preamble is a comb under any other setting, and its teeth make crowds of marginal nominations.
  [[nodiscard]] bool is_lost_in_a_crowd(const Nomination& nomination) const {
    constexpr double kMarginal = 1.25;
    constexpr std::ptrdiff_t kCrowd = 2;
    if (nomination.sum >= kMarginal * chain_.folds[nomination.fold].threshold) return false;
    const Train& own = nomination.train;
    return std::ranges::count_if(nominations_, [&](const Nomination& other) {
             return other.fold == nomination.fold && other.sum > nomination.sum &&
                    std::abs(other.train.center_hz - own.center_hz) < 1.25 * own.setting.bandwidth_hz &&
                    !share_lines(own, other.train, reach_hz(other.fold), rate_hz_);
           }) >= kCrowd;
  }

  void examine(const Nomination& nomination) {
    if (is_known(nomination.train, reach_hz(nomination.fold))) return;
    if (plan_.settings.screen && is_lost_in_a_crowd(nomination)) {
      ++status_.confirmations_skipped;
      return;
    }
    const auto preamble = test_.examine(nomination.train, reach_hz(nomination.fold), least_sums_[nomination.fold]);
    if (!preamble || is_known(preamble->train, kEchoBins * preamble->train.setting.bin_hz())) return;
    if (static_cast<std::size_t>(std::ranges::count(packets_, false, &Followed::is_decided)) == kMostPackets) {
      ++status_.confirmations_skipped;
      return;
    }
    packets_.push_back({Packet(receiver_, *preamble)});
    packets_.back().packet.advance();
  }

  void work(bool is_last, std::vector<Detection>& found) {
    for (Followed& followed : packets_) followed.packet.advance();
    // An examination may slide the chirps on by one more.
    const auto has_waited = [&](const Nomination& nomination, double chirps) {
      return is_last || nomination.gathers_until_s + chirps * nomination.train.setting.chirp_s() <= receiver_.end_s();
    };
    for (Nomination& nomination : nominations_) {
      if (has_waited(nomination, 1.2) && !std::exchange(nomination.is_examined, true)) examine(nomination);
    }
    std::erase_if(nominations_, [&](const Nomination& nomination) { return has_waited(nomination, kGatheringChirps); });
    for (Followed& followed : packets_) {
      if (is_last) followed.packet.finish();
    }
    const std::ptrdiff_t earlier = std::ssize(found);
    for (Followed& followed : packets_) {
      if (followed.packet.has_ended() && !std::exchange(followed.is_decided, true)) decide(followed.packet, found);
    }
    std::stable_sort(found.begin() + earlier, found.end(),
                     [](const Detection& a, const Detection& b) { return a.snr_db > b.snr_db; });
    std::erase_if(packets_, [this](const Followed& followed) {
      const Packet& packet = followed.packet;
      return followed.is_decided && packet.end_s() < receiver_.first_s();
    });
  }

  /// Whether it is the other's preamble again, under other settings or further along its lines, or its distortion.
  [[nodiscard]] bool is_ghost_of(const Packet& packet, const Packet& other) const {
    if (packet.start_s() >= other.end_s() || packet.preamble_end_s() <= other.start_s()) return false;
    // A preamble's distortion repeats as it does, but has no delimiter.
    constexpr double kDistortionDb = 40;
    const double range_db = plan_.settings.dynamic_range_db;
    const double least_db = packet.has_delimiter() ? range_db : std::min(range_db, kDistortionDb);
    if (other.power() > packet.power() * std::pow(10, least_db / 10)) return true;
    const auto rank = [](const Packet& one) {
      return std::pair(one.has_delimiter(), one.power() * one.train().setting.chirp_s());
    };
    const double bin_hz = std::max(packet.train().setting.bin_hz(), other.train().setting.bin_hz());
    // A tone's sidelobes fall as the square of the distance.
    const double bins = std::max(kEchoBins, std::sqrt(other.power() / packet.power()) * 2 / std::numbers::pi);
    return rank(other) > rank(packet) && packet.start_s() < other.preamble_end_s() &&
           share_lines(packet.train(), other.train(), bins * bin_hz, rate_hz_);
  }

  /// A receiver whose I and Q are unbalanced mirrors a packet about its centre frequency.
  [[nodiscard]] bool is_image_of(const Packet& packet, const Packet& other) const {
    constexpr double kLeastRejection = 30;
    const Train& own = packet.train();
    const Train& theirs = other.train();
    return own.setting == theirs.setting && own.direction != theirs.direction &&
           other.power() > kLeastRejection * packet.power() &&
           std::abs(packet.preamble_end_s() - other.preamble_end_s()) < 3 * own.setting.chirp_s() &&
           std::abs(own.center_hz + theirs.center_hz + 2 * plan_.passband.offset_hz) < own.setting.bandwidth_hz / 8;
  }

  void decide(const Packet& packet, std::vector<Detection>& found) const {
    std::string veto = packet.has_delimiter() ? "" : "no_delimiter";
    for (const Followed& other : packets_) {
      if (is_ghost_of(packet, other.packet)) return;
      if (is_image_of(packet, other.packet)) veto = "image";
    }
    const double powers = Fold::kChirps * chain_.inputs;
    const double snr = packet.channel_snr();
    const double sum = std::max(packet.preamble_sum(), powers * (1 + snr * packet.train().setting.chips()));
    if (sum < least_reported_sum(plan_)) return;
    Detection& detection = found.emplace_back(describe(packet, snr));
    detection.snr_db = 10 * std::log10(sum / powers);
    detection.sigma = (sum - powers) / std::sqrt(powers);
    detection.log10_p = log_tail(powers, packet.preamble_sum()) / std::numbers::ln10;
    if (plan_.settings.excise) detection.veto = veto;
  }

  [[nodiscard]] Detection describe(const Packet& packet, double snr) const {
    const Train& train = packet.train();
    const double bandwidth_hz = train.setting.bandwidth_hz;
    const double hz = context_.center_frequency_hz + plan_.passband.offset_hz + train.center_hz;
    const std::int64_t first = std::max<std::int64_t>(index_at(packet.start_s()), 0);
    const std::int64_t samples = std::max<std::int64_t>(index_at(packet.end_s()) - first, 1);
    std::int64_t missing = 0;
    for (const auto& [index, count] : missing_) missing += index >= first && index < first + samples ? count : 0;
    return {.search = {},
            .index = first,
            .valid_fraction = std::max(1 - static_cast<double>(missing) / static_cast<double>(samples), 0.0),
            .values = {std::int64_t{train.setting.spreading_factor}, bandwidth_hz, hz,
                       packet.end_s() - packet.start_s(), 10 * std::log10(snr), packet.preamble_chirps(),
                       std::string(train.direction > 0 ? "normal" : "inverted")},
            .extent = {first, samples, hz - bandwidth_hz / 2, hz + bandwidth_hz / 2}};
  }

  const SearchPlan& plan_;
  const PacketSearch& search_;
  const ChirpFold& chain_;
  const EpochContext& context_;
  SearchStatus& status_;
  double rate_hz_;
  std::vector<double> least_sums_;
  Receiver receiver_;
  PreambleTest test_;

  const FoldResults* results_ = nullptr;
  /// The position of the receiver's time 0, after tuning.
  std::int64_t origin_ = 0;
  std::optional<std::int64_t> next_frame_;
  double frames_ = 0;
  double excised_ = 0;
  /// Input samples: about where, and how many.
  std::deque<std::pair<std::int64_t, std::int64_t>> missing_;
  std::vector<FoldPeak> peaks_;
  std::vector<Nomination> nominations_;
  /// Those that have been decided stay for as long as they can explain a nomination.
  std::vector<Followed> packets_;
};

}  // namespace

/// A packet is decided at its end, by the noise before its start, and by the packets that were on the air then.
double PacketSearch::memory_samples(const SearchPlan& plan) const {
  const auto frames = static_cast<std::int64_t>(Receiver::remembered_frames(plan.bank.chain_of<ChirpFold>()));
  return static_cast<double>(2 * longest_signal_samples(plan) + frames * plan.bank.hop * plan.decimation());
}

std::unique_ptr<ChainDetector> PacketSearch::detector(const SearchPlan& plan, const EpochContext& context,
                                                      SearchStatus& status) const {
  return std::make_unique<PacketDetector>(plan, *this, context, status);
}

}  // namespace dechirp::lora
