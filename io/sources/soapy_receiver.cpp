#include "io/sources/soapy_receiver.hpp"

#include <SoapySDR/Formats.h>
#include <SoapySDR/Logger.h>
#include <spdlog/spdlog.h>

#include <SoapySDR/Device.hpp>
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "dechirp/error.hpp"

namespace dechirp {
namespace {

constexpr std::size_t kMaxTransferSamples = 1 << 20;
/// How far the radio may be from a value that its driver does not list: as a share of the sample rate, for the rate and
/// the frequency, and as a share of the bandwidth.
constexpr double kRateTolerance = 0.01;
constexpr double kFilterTolerance = 0.3;
/// In order of preference, for a radio whose own format the wire lacks.
constexpr std::array<std::pair<const char*, SampleFormat>, 8> kSoapyFormats{{{SOAPY_SDR_CS16, {Component::i16, true}},
                                                                             {SOAPY_SDR_CF32, {Component::f32, true}},
                                                                             {SOAPY_SDR_CS8, {Component::i8, true}},
                                                                             {SOAPY_SDR_CU8, {Component::u8, true}},
                                                                             {SOAPY_SDR_S16, {Component::i16, false}},
                                                                             {SOAPY_SDR_F32, {Component::f32, false}},
                                                                             {SOAPY_SDR_S8, {Component::i8, false}},
                                                                             {SOAPY_SDR_U8, {Component::u8, false}}}};

void log_for_soapy(const SoapySDRLogLevel level, const char* message) {
  // The rest are traces, and the letters that drivers print at an overflow.
  if (level > SOAPY_SDR_INFO) return;
  spdlog::log(level <= SOAPY_SDR_WARNING ? spdlog::level::warn : spdlog::level::info, "SoapySDR: {}", message);
}

SoapySDR::Device* make_soapy_device(const std::string& arguments) {
  SoapySDR_registerLogHandler(log_for_soapy);
  try {
    return SoapySDR::Device::make(arguments);
  } catch (const std::exception& error) {
    throw std::runtime_error(
        fmt::format("cannot open the radio \"{}\": {}.\nCheck that SoapySDRUtil --find lists it, and that nothing else "
                    "has it open.",
                    arguments, error.what()));
  }
}

/// An unplugged radio may fail to close, and is given up all the same.
template <class Close>
void close_regardless(Close close) {
  try {
    close();
  } catch (const std::exception& error) {
    spdlog::warn("closing the radio: {}", error.what());
  }
}

void unmake_soapy_device(SoapySDR::Device* device) {
  close_regardless([&] { SoapySDR::Device::unmake(device); });
}

std::pair<const char*, SampleFormat> choose_soapy_format(const SoapySDR::Device& device, std::size_t channel,
                                                         std::optional<SampleFormat> wanted) {
  double full_scale = 0;
  const std::string native = device.getNativeStreamFormat(SOAPY_SDR_RX, channel, full_scale);
  const std::vector<std::string> offered = device.getStreamFormats(SOAPY_SDR_RX, channel);
  std::optional<std::pair<const char*, SampleFormat>> choice;
  std::vector<std::string> names;
  for (const auto& format : kSoapyFormats) {
    if (native != format.first && std::ranges::find(offered, format.first) == offered.end()) continue;
    names.push_back(format.second.name());
    if (wanted ? wanted == format.second : !choice || native == format.first) choice = format;
  }
  if (!choice)
    throw InputError(fmt::format("the radio cannot give that format.\nIt offers: {}.", fmt::join(names, ", ")));
  return *choice;
}

/// Drivers leave out ranges that they do not know. Steps are left to them, as they round to the nearest.
bool is_listed(double value, const SoapySDR::RangeList& ranges) {
  const auto holds = [value](const SoapySDR::Range& range) {
    return value >= range.minimum() && value <= range.maximum();
  };
  return ranges.empty() || std::ranges::any_of(ranges, holds);
}

std::string describe_ranges(const SoapySDR::RangeList& ranges) {
  std::vector<std::string> texts;
  for (const SoapySDR::Range& range : ranges) {
    texts.push_back(range.minimum() == range.maximum() ? fmt::to_string(range.minimum())
                                                       : fmt::format("{} to {}", range.minimum(), range.maximum()));
  }
  return fmt::to_string(fmt::join(texts, ", "));
}

/// A driver's list may only suggest values, or hold for another mode or master clock. So a value outside it is tried,
/// and refused only if the radio does not take it. `set` returns what the radio then has.
template <class Set>
void set_and_read_back(const char* option, double value, double tolerance, const SoapySDR::RangeList& ranges, Set set) {
  if (is_listed(value, ranges)) return static_cast<void>(set());
  const auto refusal = [&](const std::string& outcome) {
    return InputError(fmt::format("{} is {}, but the radio {}.\nIts driver lists {}.", option, value, outcome,
                                  describe_ranges(ranges)));
  };
  double taken = 0;
  try {
    taken = set();
  } catch (const std::exception& error) {
    throw refusal(fmt::format("refuses it ({})", error.what()));
  }
  if (!(std::abs(taken - value) <= tolerance)) throw refusal(fmt::format("makes it {}", taken));
  // Some drivers repeat whatever they were told.
  spdlog::info("the driver took {} {}, though it lists only {}", option, value, describe_ranges(ranges));
}

/// The factor that brings a converter narrower than 16 bits, such as a Pluto's, to their full range; otherwise 1.
int widening_of(const SoapySDR::Device& device, std::size_t channel, const char* format) {
  constexpr double kFullScale = 32768;
  double full_scale = 0;
  const std::string native = device.getNativeStreamFormat(SOAPY_SDR_RX, channel, full_scale);
  if (native != format || (native != SOAPY_SDR_CS16 && native != SOAPY_SDR_S16) || !(full_scale >= 127)) return 1;
  return std::max(1, static_cast<int>(std::exp2(std::round(std::log2(kFullScale / full_scale)))));
}

}  // namespace

SoapyReceiver::SoapyReceiver(const RadioOptions& options)
    : device_(make_soapy_device(options.arguments), unmake_soapy_device) {
  std::vector<std::size_t> channels(options.stream.channels.value_or(1));
  std::iota(channels.begin(), channels.end(), std::size_t{options.first_channel});
  if (const std::size_t present = device_->getNumChannels(SOAPY_SDR_RX); channels.back() >= present) {
    throw InputError(fmt::format("the radio has {} receive channel(s).\nLower --channel or --channels.", present));
  }
  // Some drivers, such as the RTL-SDR's, do not look for their settings among the arguments.
  const SoapySDR::Kwargs arguments = SoapySDR::KwargsFromString(options.arguments);
  for (const SoapySDR::ArgInfo& setting : device_->getSettingInfo()) {
    if (arguments.contains(setting.key)) device_->writeSetting(setting.key, arguments.at(setting.key));
  }
  for (const std::size_t channel : channels) tune(options, channel);
  const auto [soapy_format, format] = choose_soapy_format(*device_, channels[0], options.stream.format);
  const double rate_hz = device_->getSampleRate(SOAPY_SDR_RX, channels[0]);
  if (!(rate_hz > 0 && rate_hz <= kMaxStreamHz)) throw InputError("the radio has no sample rate yet.\nGive --rate.");
  info_ = {.format = format,
           .channels = static_cast<std::uint32_t>(channels.size()),
           .sample_rate_hz = rate_hz,
           .origin = SourceInfo::Origin::radio};
  // A driver with no tuner says 0, and then the user or the service knows better.
  const double center_hz = device_->getFrequency(SOAPY_SDR_RX, channels[0]);
  info_.center_frequency_hz = std::isnormal(center_hz) ? center_hz : options.stream.center_frequency_hz;

  widening_ = widening_of(*device_, channels[0], soapy_format);
  stream_ = device_->setupStream(SOAPY_SDR_RX, soapy_format, channels);
  // Whole transfers, because drivers do not all stamp the later parts of one correctly.
  transfer_samples_ = std::clamp<std::size_t>(device_->getStreamMTU(stream_), 1, kMaxTransferSamples);
  planes_.resize(transfer_samples_ * info_.sample_bytes());
  for (std::size_t i = 0; i < channels.size(); ++i)
    plane_starts_.push_back(&planes_[i * transfer_samples_ * format.bytes()]);
}

SoapyReceiver::~SoapyReceiver() {
  if (active_) close_regardless([&] { device_->deactivateStream(stream_); });
  close_regardless([&] { device_->closeStream(stream_); });
}

void SoapyReceiver::tune(const RadioOptions& options, std::size_t channel) {
  if (!options.antenna.empty()) {
    const std::vector<std::string> antennas = device_->listAntennas(SOAPY_SDR_RX, channel);
    if (std::ranges::find(antennas, options.antenna) == antennas.end()) {
      throw InputError(
          fmt::format("--antenna is \"{}\", but the radio has: {}.", options.antenna, fmt::join(antennas, ", ")));
    }
    device_->setAntenna(SOAPY_SDR_RX, channel, options.antenna);
  }
  if (const auto hz = options.stream.sample_rate_hz) {
    set_and_read_back("--rate", *hz, kRateTolerance * *hz, device_->getSampleRateRange(SOAPY_SDR_RX, channel), [&] {
      device_->setSampleRate(SOAPY_SDR_RX, channel, *hz);
      return device_->getSampleRate(SOAPY_SDR_RX, channel);
    });
  }
  if (const auto hz = options.stream.center_frequency_hz) {
    const double tolerance_hz = kRateTolerance * device_->getSampleRate(SOAPY_SDR_RX, channel);
    set_and_read_back("--frequency", *hz, tolerance_hz, device_->getFrequencyRange(SOAPY_SDR_RX, channel), [&] {
      device_->setFrequency(SOAPY_SDR_RX, channel, *hz);
      return device_->getFrequency(SOAPY_SDR_RX, channel);
    });
  }
  if (const auto hz = options.bandwidth_hz) {
    const double tolerance_hz = kFilterTolerance * *hz;
    set_and_read_back("--bandwidth", *hz, tolerance_hz, device_->getBandwidthRange(SOAPY_SDR_RX, channel), [&] {
      device_->setBandwidth(SOAPY_SDR_RX, channel, *hz);
      return device_->getBandwidth(SOAPY_SDR_RX, channel);
    });
  }
  if (options.automatic_gain || options.gain_db) {
    const bool has_automatic_gain = device_->hasGainMode(SOAPY_SDR_RX, channel);
    if (has_automatic_gain) device_->setGainMode(SOAPY_SDR_RX, channel, options.automatic_gain);
    if (options.automatic_gain && !has_automatic_gain)
      throw InputError("the radio has no automatic gain.\nGive --gain.");
  }
  if (options.gain_db) {
    const SoapySDR::Range range = device_->getGainRange(SOAPY_SDR_RX, channel);
    // SoapySDR itself shares out no more gain than this.
    if (range.maximum() > range.minimum() && !is_listed(*options.gain_db, {range})) {
      throw InputError(
          fmt::format("--gain is {}, but the radio takes {}.", *options.gain_db, describe_ranges({range})));
    }
    device_->setGain(SOAPY_SDR_RX, channel, *options.gain_db);
  }
}

/// Several inputs stay aligned only if they start at one time, and UHD refuses anything else.
void SoapyReceiver::activate() {
  constexpr long long kLeadNs = 200'000'000;
  int error = SOAPY_SDR_NOT_SUPPORTED;
  if (info_.channels > 1 && device_->hasHardwareTime()) {
    error = device_->activateStream(stream_, SOAPY_SDR_HAS_TIME, device_->getHardwareTime() + kLeadNs);
  }
  if (error == SOAPY_SDR_NOT_SUPPORTED) error = device_->activateStream(stream_);
  if (error != 0) throw std::runtime_error(SoapySDR_errToStr(error));
  active_ = true;
}

/// The converter's limits become the format's, which is where the service counts clipping.
void SoapyReceiver::widen(std::span<std::byte> bytes) {
  using Limits = std::numeric_limits<std::int16_t>;
  const std::span values(reinterpret_cast<std::int16_t*>(bytes.data()), bytes.size() / sizeof(std::int16_t));
  const int factor = widening_;
  const int full_scale = -Limits::min() / factor;
  int largest = 0;
  for (const int value : values) largest = std::max(largest, std::abs(value));
  if (largest > full_scale) {
    spdlog::warn("the samples pass the full scale that the driver states, {}, so they are no longer scaled",
                 full_scale);
    widening_ = 1;
    return;
  }
  for (std::int16_t& value : values) {
    value = static_cast<std::int16_t>(value >= full_scale - 1 ? Limits::max() : value * factor);
  }
}

SoapyReceiver::Transfer SoapyReceiver::receive(std::chrono::microseconds patience) {
  if (!active_) activate();
  int flags = 0;
  long long time_ns = 0;
  const int result =
      device_->readStream(stream_, plane_starts_.data(), transfer_samples_, flags, time_ns, patience.count());
  if (result == SOAPY_SDR_TIMEOUT) return {};
  if (result == SOAPY_SDR_OVERFLOW || result == SOAPY_SDR_CORRUPTION) return {.overflowed = true};
  if (result < 0) throw std::runtime_error(SoapySDR_errToStr(result));

  const std::size_t samples = std::min<std::size_t>(result, transfer_samples_);
  std::span bytes(planes_.data(), samples * info_.sample_bytes());
  if (info_.channels > 1) {
    const std::size_t size = info_.format.bytes();
    interleaved_.resize(bytes.size());
    for (std::size_t channel = 0; channel < info_.channels; ++channel) {
      for (std::size_t i = 0; i < samples; ++i) {
        std::memcpy(&interleaved_[(i * info_.channels + channel) * size],
                    &planes_[(channel * transfer_samples_ + i) * size], size);
      }
    }
    bytes = interleaved_;
  }
  if (widening_ > 1) widen(bytes);
  Transfer transfer{.samples = bytes, .overflowed = (flags & SOAPY_SDR_END_ABRUPT) != 0};
  if ((flags & SOAPY_SDR_HAS_TIME) != 0) transfer.hardware_ns = time_ns;
  return transfer;
}

}  // namespace dechirp
