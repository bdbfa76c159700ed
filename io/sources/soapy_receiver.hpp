#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "io/sources/radio.hpp"

namespace SoapySDR {
class Device;
class Stream;
}  // namespace SoapySDR

namespace dechirp {

/// One opening of a SoapySDR device, tuned and with its stream set up. Members throw what the driver throws.
class SoapyReceiver {
 public:
  struct Transfer {
    /// [sample][channel]. None after a timeout or an overflow. They last until the next transfer.
    std::span<const std::byte> samples{};
    /// Of the first sample, on the radio's clock.
    std::optional<std::int64_t> hardware_ns{};
    /// Samples were lost after these.
    bool overflowed = false;
  };

  explicit SoapyReceiver(const RadioOptions& options);
  ~SoapyReceiver();
  SoapyReceiver(const SoapyReceiver&) = delete;
  SoapyReceiver& operator=(const SoapyReceiver&) = delete;

  /// As the radio has it, which may differ from what was asked.
  [[nodiscard]] const SourceInfo& info() const { return info_; }
  /// The first call starts the stream. Throws runtime_error if that has failed.
  Transfer receive(std::chrono::microseconds patience);

 private:
  void tune(const RadioOptions& options, std::size_t channel);
  void activate();
  void widen(std::span<std::byte> bytes);

  std::unique_ptr<SoapySDR::Device, void (*)(SoapySDR::Device*)> device_;
  SoapySDR::Stream* stream_ = nullptr;
  bool active_ = false;
  SourceInfo info_;
  /// What 16-bit values are multiplied by.
  int widening_ = 1;
  std::size_t transfer_samples_ = 0;
  /// [channel][sample], and the start of each channel in it.
  std::vector<std::byte> planes_;
  std::vector<void*> plane_starts_;
  std::vector<std::byte> interleaved_;
};

}  // namespace dechirp
