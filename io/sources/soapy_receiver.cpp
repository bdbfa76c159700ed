#include "io/sources/soapy_receiver.hpp"

#include <SoapySDR/Formats.h>
#include <SoapySDR/Logger.h>
#include <spdlog/spdlog.h>

#include <SoapySDR/Device.hpp>
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "dechirp/error.hpp"

namespace dechirp {
namespace {

constexpr std::size_t kMaxTransferSamples = 1 << 20;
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
void require_in_range(const char* option, double value, const SoapySDR::RangeList& ranges) {
  std::vector<std::string> texts;
  for (const SoapySDR::Range& range : ranges) {
    if (value >= range.minimum() && value <= range.maximum()) return;
    texts.push_back(range.minimum() == range.maximum() ? fmt::to_string(range.minimum())
                                                       : fmt::format("{} to {}", range.minimum(), range.maximum()));
  }
  if (texts.empty()) return;
  throw InputError(fmt::format("{} is {}, but the radio takes {}.", option, value, fmt::join(texts, ", ")));
}

}  // namespace

SoapyReceiver::SoapyReceiver(const RadioOptions& options)
    : device_(make_soapy_device(options.arguments), unmake_soapy_device) {
  std::vector<std::size_t> channels(options.stream.channels.value_or(1));
  std::iota(channels.begin(), channels.end(), std::size_t{options.first_channel});
  if (const std::size_t present = device_->getNumChannels(SOAPY_SDR_RX); channels.back() >= present) {
    throw InputError(fmt::format("the radio has {} receive channel(s).\nLower --channel or --channels.", present));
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
  if (const auto rate_hz = options.stream.sample_rate_hz) {
    require_in_range("--rate", *rate_hz, device_->getSampleRateRange(SOAPY_SDR_RX, channel));
    device_->setSampleRate(SOAPY_SDR_RX, channel, *rate_hz);
  }
  if (const auto center_hz = options.stream.center_frequency_hz) {
    require_in_range("--frequency", *center_hz, device_->getFrequencyRange(SOAPY_SDR_RX, channel));
    device_->setFrequency(SOAPY_SDR_RX, channel, *center_hz);
  }
  if (options.bandwidth_hz) {
    require_in_range("--bandwidth", *options.bandwidth_hz, device_->getBandwidthRange(SOAPY_SDR_RX, channel));
    device_->setBandwidth(SOAPY_SDR_RX, channel, *options.bandwidth_hz);
  }
  if (options.automatic_gain || options.gain_db) {
    const bool has_automatic_gain = device_->hasGainMode(SOAPY_SDR_RX, channel);
    if (has_automatic_gain) device_->setGainMode(SOAPY_SDR_RX, channel, options.automatic_gain);
    if (options.automatic_gain && !has_automatic_gain)
      throw InputError("the radio has no automatic gain.\nGive --gain.");
  }
  if (options.gain_db) {
    const SoapySDR::Range range = device_->getGainRange(SOAPY_SDR_RX, channel);
    if (range.maximum() > range.minimum()) require_in_range("--gain", *options.gain_db, {range});
    device_->setGain(SOAPY_SDR_RX, channel, *options.gain_db);
  }
}

SoapyReceiver::Transfer SoapyReceiver::receive(std::chrono::microseconds patience) {
  if (!active_) {
    if (const int error = device_->activateStream(stream_); error != 0)
      throw std::runtime_error(SoapySDR_errToStr(error));
    active_ = true;
  }
  int flags = 0;
  long long time_ns = 0;
  const int result =
      device_->readStream(stream_, plane_starts_.data(), transfer_samples_, flags, time_ns, patience.count());
  if (result == SOAPY_SDR_TIMEOUT) return {};
  if (result == SOAPY_SDR_OVERFLOW || result == SOAPY_SDR_CORRUPTION) return {.overflowed = true};
  if (result < 0) throw std::runtime_error(SoapySDR_errToStr(result));

  const std::size_t samples = std::min<std::size_t>(result, transfer_samples_);
  Transfer transfer{.samples = {planes_.data(), samples * info_.sample_bytes()},
                    .overflowed = (flags & SOAPY_SDR_END_ABRUPT) != 0};
  if ((flags & SOAPY_SDR_HAS_TIME) != 0) transfer.hardware_ns = time_ns;
  if (info_.channels > 1) {
    const std::size_t size = info_.format.bytes();
    interleaved_.resize(transfer.samples.size());
    for (std::size_t channel = 0; channel < info_.channels; ++channel) {
      for (std::size_t i = 0; i < samples; ++i) {
        std::memcpy(&interleaved_[(i * info_.channels + channel) * size],
                    &planes_[(channel * transfer_samples_ + i) * size], size);
      }
    }
    transfer.samples = interleaved_;
  }
  return transfer;
}

}  // namespace dechirp
