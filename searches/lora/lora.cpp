#include "searches/lora/lora.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "config/search.hpp"
#include "kernels/host/arithmetic.hpp"
#include "pipeline/joining/emitters.hpp"
#include "pipeline/planning/usable_bins.hpp"
#include "pipeline/search.hpp"

namespace dechirp::lora {
namespace {

constexpr std::array kPacketFields{Field{"spreading_factor", Field::Type::whole, "", "Spreading factor", "SF{}"},
                                   Field{"bandwidth_hz", Field::Type::real, "Hz", "Bandwidth", " in {:g} Hz"},
                                   Field{"frequency_hz", Field::Type::real, "Hz", "Frequency", " at {:.0f} Hz"},
                                   Field{"duration_s", Field::Type::real, "s", "Duration", " for {:.4g} s"},
                                   Field{"channel_snr_db", Field::Type::real, "dB", "Channel SNR", ", {:.1f} dB"},
                                   Field{"preamble_chirps", Field::Type::whole, "", "Preamble", ""},
                                   Field{"iq", Field::Type::text, "", "IQ", ", {} IQ"}};

constexpr std::array kUsualBandwidthsHz{125e3, 250e3, 500e3};
constexpr std::size_t kMostBandwidths = 16;
constexpr std::uint32_t kMostInputs = 64;
/// Of the longest chirp, and of one bandwidth's worth of time.
constexpr double kMostChirpSamples = 1U << 21U;
constexpr double kMostChipSamples = 1024;

void describe_packet(const Detection& packet, Signal& signal) {
  const Setting setting{static_cast<std::uint32_t>(packet.number("spreading_factor")), packet.number("bandwidth_hz")};
  signal.class_name = packet.kind->name;
  signal.rate_hz_per_s = (packet.text("iq") == "normal" ? 1 : -1) * setting.rate_hz_per_s();
  signal.period_s = setting.chirp_s();
}

class LoraSearch final : public Search {
 public:
  std::vector<std::uint32_t> spreading_factors{7, 8, 9, 10, 11, 12};
  /// Empty for those of the usual ones that fit.
  std::vector<double> bandwidths_hz;

  [[nodiscard]] std::shared_ptr<const ChainSearch> outline_chain(SearchPlan& plan) const override;
  [[nodiscard]] std::shared_ptr<Joiner> joiner(const SearchPlan& plan, double center_hz) const override {
    return join_nothing(JoinGrid(plan, center_hz), describe_packet);
  }

 private:
  [[nodiscard]] std::vector<Setting> choose_settings(const SearchPlan& plan) const;
};

template <class T>
void sort_distinct(std::vector<T>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

std::vector<std::uint32_t> read_spreading_factors(const config::Value& value) {
  std::vector<std::uint32_t> factors;
  if (value.is(config::Node::Type::table)) {
    value.expect_keys({"min", "max"});
    const std::uint32_t least = value.require("min", "7").count(7, 12);
    for (std::uint32_t factor = value.require("max", "12").count(least, 12); factor >= least; --factor)
      factors.push_back(factor);
  } else {
    for (const config::Value& item : value.items()) factors.push_back(item.count(7, 12));
  }
  if (factors.empty()) value.reject("one or more of 7 to 12", "Leave it out to search them all.");
  sort_distinct(factors);
  return factors;
}

std::vector<double> read_bandwidths(const config::Value& value) {
  std::vector<double> bandwidths_hz = value.numbers();
  sort_distinct(bandwidths_hz);
  if (bandwidths_hz.front() < 1e3) value.fail("has one under 1000 Hz", "It is in hertz, such as [125e3, 250e3].");
  if (bandwidths_hz.size() > kMostBandwidths)
    value.fail("has too many", fmt::format("List {} at most.", kMostBandwidths));
  return bandwidths_hz;
}

std::shared_ptr<const Search> read_keys(const config::Value& table, const std::filesystem::path& /*folder*/,
                                        SearchSettings& /*settings*/) {
  auto search = std::make_shared<LoraSearch>();
  if (const auto value = table.find("spreading_factors")) search->spreading_factors = read_spreading_factors(*value);
  if (const auto value = table.find("bandwidths_hz")) search->bandwidths_hz = read_bandwidths(*value);

  return search;
}

void check_common_keys(const SearchPlan& plan) {
  const SearchSettings& keys = plan.settings;
  if (plan.stream.spectra) refuse(plan, "a lora search needs the voltages of one band, and this input is spectra.");
  if (plan.stream.channels > kMostInputs)
    refuse(plan, fmt::format("a lora search adds {} inputs at most. Give it fewer channels.", kMostInputs));
  if (keys.fft_length) refuse(plan, "a lora search fits its transforms to each chirp. Remove fft_length.");
  if (keys.blank_kurtosis) refuse(plan, "a chirp's kurtosis is not that of noise. Remove blank_kurtosis.");
}

/// Shortest chirps first.
std::vector<Setting> LoraSearch::choose_settings(const SearchPlan& plan) const {
  const double band_hz = plan.passband.high_hz - plan.passband.low_hz;
  std::vector<double> chosen_hz = bandwidths_hz;
  for (const double usual_hz : kUsualBandwidthsHz) {
    if (bandwidths_hz.empty() && (chosen_hz.empty() || usual_hz <= band_hz)) chosen_hz.push_back(usual_hz);
  }
  if (chosen_hz.back() > band_hz) {
    refuse(plan, fmt::format("a channel of {:g} Hz does not fit the {:g} Hz that are searched. Widen the band, or list "
                             "narrower bandwidths_hz.",
                             chosen_hz.back(), band_hz));
  }
  const double most_hz =
      chosen_hz.front() * std::min(kMostChipSamples, kMostChirpSamples / (1U << spreading_factors.back()));
  if (plan.passband.sample_rate_hz > most_hz) {
    refuse(plan, fmt::format("{:g} samples a second are too many for chirps of SF{} in {:g} Hz. Give it a band of {:g} "
                             "Hz or less.",
                             plan.passband.sample_rate_hz, spreading_factors.back(), chosen_hz.front(), 0.4 * most_hz));
  }
  std::vector<Setting> settings;
  for (const double bandwidth_hz : chosen_hz) {
    for (const std::uint32_t factor : spreading_factors) settings.push_back({factor, bandwidth_hz});
  }
  std::ranges::stable_sort(settings, {}, &Setting::chirp_s);
  return settings;
}

/// Settings of one rate share the windows of the shortest of them.
void add_fold(ChirpFold& chain, const Setting& setting, double sample_rate_hz) {
  constexpr double kLongestPeriod = 4;
  constexpr double kLeastPadding = 1.25;
  const double rate = setting.rate_hz_per_s() / sample_rate_hz / sample_rate_hz;
  const double samples = setting.chirp_s() * sample_rate_hz;
  const double step = std::ldexp(samples, ChirpRate::kFractionBits);
  const auto period_in = [&](const ChirpRate& shared) { return std::round(step / static_cast<double>(shared.step)); };
  auto shared = std::ranges::find_if(
      chain.rates, [&](const ChirpRate& other) { return other.rate == rate && period_in(other) <= kLongestPeriod; });
  if (shared == chain.rates.end()) {
    const std::uint32_t length = std::bit_ceil(static_cast<std::uint32_t>(kLeastPadding * samples));
    shared = chain.rates.insert(shared, {.rate = rate, .step = std::llround(step), .length = length});
  }
  Fold fold{.rate = static_cast<std::uint32_t>(shared - chain.rates.begin()),
            .period = static_cast<std::uint32_t>(period_in(*shared))};
  const double bins_a_window = setting.bandwidth_hz / sample_rate_hz * shared->length / fold.period;
  for (std::uint32_t piece = 0; piece <= fold.period; ++piece)
    fold.shifts.push_back(std::lround(piece * bins_a_window) % shared->length);
  // In a band no wider than the channel, a chirp's end and the next one's start are one tone.
  if (fold.shifts.back() == 0) fold.shifts.pop_back();
  shared->past_windows = std::max(shared->past_windows, Fold::kChirps * fold.period);
  chain.folds.push_back(std::move(fold));
}

std::shared_ptr<const ChainSearch> LoraSearch::outline_chain(SearchPlan& plan) const {
  // A notch then takes a few percent of a channel.
  constexpr double kLeastChannelBins = 48;
  // A preamble is examined up to 16 chirps after those that nominated it began, and may have begun before them.
  constexpr double kKeptChirps = 24;
  check_common_keys(plan);
  auto search = std::make_shared<PacketSearch>();
  search->settings = choose_settings(plan);
  const double rate_hz = plan.passband.sample_rate_hz;
  const double narrowest_hz = std::ranges::min(search->settings, {}, &Setting::bandwidth_hz).bandwidth_hz;

  auto chain = std::make_shared<ChirpFold>();
  BlockCleaning& cleaning = chain->cleaning;
  cleaning.length = std::bit_ceil(static_cast<std::uint32_t>(kLeastChannelBins * rate_hz / narrowest_hz));
  for (const Setting& setting : search->settings) add_fold(*chain, setting, rate_hz);
  chain->trial_count = search->settings.size();
  chain->inputs = plan.stream.channels;
  plan.signal_samples = std::ceil(search->settings.back().chirp_s() * rate_hz);
  chain->kept_frames = static_cast<std::uint32_t>(kKeptChirps * plan.signal_samples / cleaning.hop()) + 3;

  plan.trials.assign(spreading_factors.begin(), spreading_factors.end());
  plan.lead = plan.tail = cleaning.lead();
  plan.bank.length = cleaning.frame_samples();
  plan.bank.cells = plan.bank.hop = cleaning.hop();
  plan.bank.circular = false;
  plan.bank.chain = chain;
  return search;
}

}  // namespace

extern const SearchKind kKind{
    {"lora", kPacketFields, "spreading_factor"}, {"spreading_factors", "bandwidths_hz"}, read_keys};

void PacketSearch::tabulate(SearchPlan& plan) const {
  constexpr double kImpulseRatio = 4;
  constexpr std::int64_t kDcBins = 3;
  const SearchSettings& keys = plan.settings;
  auto& chain = plan.bank.edit_chain<ChirpFold>();
  BlockCleaning& cleaning = chain.cleaning;
  cleaning.impulse_ratio = static_cast<float>(keys.blank_impulses_db ? std::pow(10, *keys.blank_impulses_db / 10)
                                              : keys.excise          ? kImpulseRatio
                                                                     : 0);
  const std::vector<std::uint8_t> usable = usable_bins(plan, cleaning.length);
  if (std::ranges::count(usable, 1) == 0) refuse(plan, "the masks leave nothing to search. Mask less.");
  cleaning.treatments.assign(cleaning.length, BlockCleaning::masked);
  for (std::uint32_t rising = 0; rising < cleaning.length; ++rising) {
    if (usable[rising] == 0) continue;
    const std::uint32_t bin = transform_bin(rising, cleaning.length);
    const bool is_dc = plan.passband.offset_hz == 0 && std::abs(signed_bin(bin, cleaning.length)) <= kDcBins;
    const bool notches = (keys.excise && keys.flatten) || (is_dc && keys.remove_dc);
    cleaning.treatments[bin] = notches ? BlockCleaning::notched_if_loud : BlockCleaning::kept;
  }
  set_thresholds(plan, chain);
}

std::vector<std::pair<std::string, std::string>> PacketSearch::explain(const SearchPlan& plan) const {
  const auto& chain = plan.bank.chain_of<ChirpFold>();
  const double rate_hz = plan.passband.sample_rate_hz;
  const double powers = Fold::kChirps * chain.inputs;
  std::vector<std::pair<std::string, std::string>> rows{
      {"settings",
       fmt::format("{}, with normal and inverted IQ, which share {} chirp rates", settings.size(), chain.rates.size())},
      {"frames", fmt::format("{:.3g} ms, cleaned in bins of {:.4g} Hz", 1e3 * chain.cleaning.hop() / rate_hz,
                             rate_hz / chain.cleaning.length)}};
  for (const double factor : plan.trials) {
    std::vector<double> khz;
    for (const Setting& setting : settings) {
      if (setting.spreading_factor == factor) khz.insert(khz.begin(), setting.bandwidth_hz / 1e3);
    }
    const Setting any{static_cast<std::uint32_t>(factor)};
    const double sum = std::max(least_preamble_sum(plan, any), least_reported_sum(plan));
    rows.emplace_back(fmt::format("SF{}", any.spreading_factor),
                      fmt::format("in {} kHz; the threshold is a channel SNR of {:.1f} dB", fmt::join(khz, ", "),
                                  10 * std::log10((sum / powers - 1) / any.chips())));
  }
  return rows;
}

/// The longest payload, of 255 bytes, has about that many symbols at the largest spreading factor.
std::int64_t PacketSearch::longest_signal_samples(const SearchPlan& plan) const {
  constexpr std::int64_t kChirps = 450;
  return kChirps * plan.signal_samples * plan.decimation();
}

std::string PacketSearch::memory_advice(const SearchPlan& /*plan*/) const {
  return "Give it a narrower band, or leave out the largest of its spreading_factors.";
}

}  // namespace dechirp::lora
