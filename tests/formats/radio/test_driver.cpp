// A SoapySDR driver, "dechirp_test", whose radio does what its arguments say:
//
//   native=FORMAT      Its own format: CS8 (the default), CS16, CF32, or CS12, which it does not stream.
//   file=PATH          Plays this, in the format that is streamed, over and over. Without it I counts samples, modulo
//                      100, and Q is the channel.
//   full_scale=N       What it states for its own format.
//   clock=NS           Stamps transfers, starting from this time.
//   start=timed        Like a USRP, it starts several channels only at a time. With start=now it knows no such start.
//   ring=N             At its overflow it loses half a second, and then has N transfers waiting, like a HackRF.
//   overflow_at=N      Loses 1,234 samples once it has given N.
//   unplug_at=N        The first time that it is opened it fails after N samples, and then twice fails to open.
//   silent=1           It fails by timing out, not with an error.
//   absent=1           It never opens.
//
// Like real drivers, it takes more than it lists: any rate up to 20 MS/s, and after the setting direct=1 any
// frequency under its range.

#include <SoapySDR/Formats.h>
#include <SoapySDR/Logger.h>

#include <SoapySDR/Device.hpp>
#include <SoapySDR/Registry.hpp>
#include <SoapySDR/Time.hpp>
#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstring>
#include <fstream>
#include <iterator>
#include <thread>

namespace {

constexpr std::size_t kTestTransferSamples = 700;
constexpr long long kOverflowSamples = 1234;

bool was_unplugged = false;
int openings_to_fail = 0;

class TestRadio final : public SoapySDR::Device {
 public:
  explicit TestRadio(const SoapySDR::Kwargs& arguments) : arguments_(arguments) {
    if (std::ifstream file{text("file", ""), std::ios::binary}) recording_.assign(std::istreambuf_iterator(file), {});
  }

  size_t getNumChannels(int /*direction*/) const override { return 2; }
  std::string getNativeStreamFormat(int, size_t, double& full_scale) const override {
    full_scale = std::stod(text("full_scale", "0"));
    return text("native", "CS8");
  }
  std::vector<std::string> getStreamFormats(int, size_t) const override { return {"CS8", "CS16", "CF32"}; }

  SoapySDR::ArgInfoList getSettingInfo() const override {
    SoapySDR::ArgInfo direct;
    direct.key = "direct";
    return {direct};
  }
  void writeSetting(const std::string& /*key*/, const std::string& value) override { direct_ = value == "1"; }

  std::vector<std::string> listAntennas(int, size_t) const override { return {"RX1", "RX2"}; }
  void setAntenna(int, size_t, const std::string& name) override { antenna_ = name; }
  bool hasGainMode(int, size_t) const override { return true; }
  void setGainMode(int, size_t, bool automatic) override { automatic_gain_ = automatic; }
  SoapySDR::Range getGainRange(int, size_t) const override { return {0, 50}; }
  void setGain(int, size_t, double gain_db) override { gain_db_ = gain_db; }
  void setBandwidth(int, size_t, double bandwidth_hz) override { bandwidth_hz_ = bandwidth_hz; }
  SoapySDR::RangeList getSampleRateRange(int, size_t) const override { return {{1e4, 1e6}, {2e6, 2e6}, {3e6, 3e6}}; }
  void setSampleRate(int, size_t, double rate_hz) override {
    rate_hz_ = std::min(1000 * std::round(rate_hz / 1000), 2e7);
  }
  double getSampleRate(int, size_t) const override { return rate_hz_; }
  SoapySDR::RangeList getFrequencyRange(int, size_t) const override { return {{24e6, 1766e6}}; }
  void setFrequency(int, size_t, double center_hz, const SoapySDR::Kwargs&) override {
    if (center_hz > 1766e6 || (center_hz < 24e6 && !direct_)) throw std::runtime_error("the PLL does not lock");
    center_hz_ = center_hz;
  }
  double getFrequency(int, size_t) const override { return center_hz_; }

  SoapySDR::Stream* setupStream(int, const std::string& format, const std::vector<size_t>& channels,
                                const SoapySDR::Kwargs&) override {
    format_ = format;
    channels_ = channels;
    return reinterpret_cast<SoapySDR::Stream*>(this);
  }
  size_t getStreamMTU(SoapySDR::Stream*) const override { return kTestTransferSamples; }
  bool hasHardwareTime(const std::string&) const override { return arguments_.count("clock") > 0; }
  long long getHardwareTime(const std::string&) const override { return std::stoll(text("clock", "0")); }
  int activateStream(SoapySDR::Stream*, int flags, long long time_ns, size_t) override {
    const bool is_timed = (flags & SOAPY_SDR_HAS_TIME) != 0;
    if (is_timed && text("start", "") == "now") return SOAPY_SDR_NOT_SUPPORTED;
    if (!is_timed && text("start", "") == "timed" && channels_.size() > 1) throw std::runtime_error("cannot align");
    const long long lead_ns = is_timed ? time_ns - getHardwareTime("") : 0;
    if (is_timed && lead_ns <= 0) return SOAPY_SDR_TIME_ERROR;
    start_ns_ = getHardwareTime("") + lead_ns;
    SoapySDR_logf(SOAPY_SDR_INFO, "streaming from %s, gain %g dB, automatic %d, bandwidth %g Hz", antenna_.c_str(),
                  gain_db_, automatic_gain_, bandwidth_hz_);
    started_ = std::chrono::steady_clock::now() + std::chrono::nanoseconds(lead_ns);
    return 0;
  }

  int readStream(SoapySDR::Stream*, void* const* buffers, size_t most, int& flags, long long& time_ns,
                 long timeout_us) override {
    if (!unplugged_ && !was_unplugged && has_reached("unplug_at")) {
      unplugged_ = was_unplugged = true;
      openings_to_fail = 2;
    }
    if (unplugged_ && arguments_.count("silent") == 0) return SOAPY_SDR_STREAM_ERROR;
    if (unplugged_) {
      std::this_thread::sleep_for(std::chrono::microseconds(timeout_us));
      return SOAPY_SDR_TIMEOUT;
    }
    if (has_reached("overflow_at")) {
      arguments_.erase("overflow_at");
      const long long waiting = std::stoll(text("ring", "0")) * static_cast<long long>(kTestTransferSamples);
      position_ += waiting > 0 ? std::llround(rate_hz_ / 2) : kOverflowSamples;
      wait_for_sample(position_ + waiting);
      return SOAPY_SDR_OVERFLOW;
    }

    const size_t samples = std::min(most, kTestTransferSamples);
    flags = arguments_.count("clock") > 0 ? SOAPY_SDR_HAS_TIME : 0;
    time_ns = start_ns_ + SoapySDR::ticksToTimeNs(position_, rate_hz_);
    const size_t size = SoapySDR_formatToSize(format_.c_str());
    for (size_t i = 0; i < samples; ++i, ++position_) {
      for (size_t c = 0; c < channels_.size(); ++c)
        write_sample(static_cast<char*>(buffers[c]) + i * size, size, channels_[c]);
    }
    wait_for_sample(position_);
    return static_cast<int>(samples);
  }

 private:
  [[nodiscard]] std::string text(const std::string& key, const std::string& fallback) const {
    return arguments_.count(key) > 0 ? arguments_.at(key) : fallback;
  }
  [[nodiscard]] bool has_reached(const std::string& key) const {
    return arguments_.count(key) > 0 && position_ >= std::stoll(arguments_.at(key));
  }

  void wait_for_sample(long long position) const {
    std::this_thread::sleep_until(started_ + std::chrono::nanoseconds(SoapySDR::ticksToTimeNs(position, rate_hz_)));
  }

  void write_sample(char* to, size_t size, size_t channel) const {
    const auto count_as = [&]<class T>(T) {
      const std::array pair{static_cast<T>(position_ % 100), static_cast<T>(channel)};
      std::memcpy(to, pair.data(), sizeof pair);
    };
    if (!recording_.empty()) {
      std::memcpy(to, &recording_[position_ * size % recording_.size()], size);
    } else if (format_ == SOAPY_SDR_CS8) {
      count_as(std::int8_t{});
    } else if (format_ == SOAPY_SDR_CS16) {
      count_as(std::int16_t{});
    } else {
      count_as(float{});
    }
  }

  SoapySDR::Kwargs arguments_;
  std::string recording_;
  std::string antenna_ = "RX1";
  double gain_db_ = 0;
  bool automatic_gain_ = false;
  bool direct_ = false;
  double bandwidth_hz_ = 0;
  double rate_hz_ = 1e6;
  double center_hz_ = 100e6;
  std::string format_;
  std::vector<size_t> channels_;
  std::chrono::steady_clock::time_point started_;
  long long start_ns_ = 0;
  long long position_ = 0;
  bool unplugged_ = false;
};

SoapySDR::KwargsList find_test_radio(const SoapySDR::Kwargs& arguments) { return {arguments}; }

SoapySDR::Device* make_test_radio(const SoapySDR::Kwargs& arguments) {
  if (arguments.count("absent") > 0 || openings_to_fail-- > 0) throw std::runtime_error("no such radio");
  return new TestRadio(arguments);
}

const SoapySDR::Registry kTestDriver("dechirp_test", find_test_radio, make_test_radio, SOAPY_SDR_ABI_VERSION);

}  // namespace
