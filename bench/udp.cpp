#include <fmt/format.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "bench/benchmarks.hpp"
#include "bench/live_service.hpp"
#include "cli/noise_loop.hpp"
#include "io/packets/udp/sender.hpp"
#include "io/packets/udp/source.hpp"
#include "io/packets/value_decoder.hpp"
#include "io/packets/vita49.hpp"

// VITA 49 packets of 8 KiB of big-endian ci16, through a drift search of 4096 points and 2,048 trials.
namespace dechirp::bench {
namespace udp_stream {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr SampleFormat kFormat{Component::i16, true};
constexpr std::int64_t kPacketSamples = 2048;
constexpr std::int64_t kPayloadBytes = 4 * kPacketSamples;
constexpr std::int64_t kFrameSamples = 4096;
/// Whole runs of the seven that fit one large datagram.
constexpr std::int64_t kBurstPackets = 28;
constexpr double kShareOfBare = 0.9;
constexpr double kMostBareS = 3;
/// One frame of so many holds a tone, from the first on that has a noise estimate behind it.
constexpr std::int64_t kPlantedEvery = 10'000;
constexpr std::int64_t kPlantedAt = 100;
constexpr double kToneSnr = 200;

double to_gbps(double packets_per_s) { return packets_per_s * 8 * kPayloadBytes / 1e9; }

InputSettings stream_at(double gbps) { return {{kFormat, std::round(gbps * 1e9 / 8 / kFormat.bytes())}}; }

std::vector<std::byte> big_endian(std::vector<std::byte> samples) {
  using packets::ValueCoding;
  recode(ValueCoding::of(kFormat.component, false), ValueCoding::of(kFormat.component, true), samples, samples.data());
  return samples;
}

std::vector<std::byte> planted_frame(const InputSettings& input) {
  std::vector<std::byte> bytes = render_wire(input, {}, kFrameSamples);
  std::vector<Iq> frame(kFrameSamples);
  unpack(kFormat, bytes, frame);
  Iq tone(static_cast<float>(kWireNoiseRms * std::sqrt(kToneSnr / kFrameSamples)));
  for (Iq& sample : frame) sample += (tone *= Iq(0, 1));
  pack(kFormat, frame, bytes);
  return bytes;
}

/// Renders everything beforehand and copies no samples, so that only the kernel limits it.
class Radio {
 public:
  Radio(const InputSettings& input, const UdpAddress& destination)
      : rate_hz_(std::llround(input.sample_rate_hz)),
        noise_(input, big_endian(render_wire(input, {}, (1 << 20) + 1)), kPacketSamples),
        planted_(big_endian(planted_frame(input))),
        sender_(destination, {}) {}

  [[nodiscard]] std::int64_t sent() const { return sent_; }
  [[nodiscard]] bool sends_runs() const { return sender_.sends_runs(); }
  [[nodiscard]] static bool is_planted(std::int64_t index) {
    return index / kFrameSamples % kPlantedEvery == kPlantedAt;
  }

  void send_burst() {
    for (const std::int64_t end = sent_ + kBurstPackets; sent_ < end; ++sent_) {
      const std::int64_t index = sent_ * kPacketSamples;
      const packets::vita49::Place place{static_cast<std::uint64_t>(sent_), kStartS + index / rate_hz_,
                                         std::llround(1e12 * static_cast<double>(index % rate_hz_) / rate_hz_)};
      sender_.add(packets::vita49::data_prologue(place, kPayloadBytes, false),
                  is_planted(index)
                      ? std::span(planted_).subspan(index % kFrameSamples * kFormat.bytes(), kPayloadBytes)
                      : noise_.block(index, kPacketSamples));
    }
    sender_.flush();
  }

  /// Returns how long it took, which is longer if it cannot keep up.
  double send_paced(double seconds) {
    const Clock::time_point start = Clock::now();
    while (stream_s() < seconds) {
      std::this_thread::sleep_until(start + Seconds(stream_s()));
      send_burst();
    }
    return std::max(Seconds(Clock::now() - start).count(), stream_s());
  }

 private:
  [[nodiscard]] double stream_s() const { return static_cast<double>(sent_ * kPacketSamples) / rate_hz_; }

  static constexpr std::int64_t kStartS = 1'700'000'000;

  std::int64_t rate_hz_;
  NoiseLoop noise_;
  std::vector<std::byte> planted_;
  packets::UdpSender sender_;
  std::int64_t sent_ = 0;
};

packets::UdpSocket listen_on_free_port() {
  return packets::UdpSocket::listen(UdpAddress::parse("udp://127.0.0.1:*").value(), {});
}

/// Reads batches into one small buffer, and only counts their bytes.
std::size_t discard_until(const std::stop_token& stop, const packets::UdpSocket& socket) {
  constexpr std::size_t kMessages = 32;
  constexpr int kGlanceMs = 10;
  std::vector<std::byte> buffer(packets::kMaxDatagramBytes);
  iovec piece{buffer.data(), buffer.size()};
  std::array<mmsghdr, kMessages> messages{};
  for (mmsghdr& message : messages) {
    message.msg_hdr.msg_iov = &piece;
    message.msg_hdr.msg_iovlen = 1;
  }
  std::size_t bytes = 0;
  for (pollfd readable{socket.descriptor(), POLLIN, 0}; !stop.stop_requested();) {
    const int count = recvmmsg(socket.descriptor(), messages.data(), kMessages, MSG_DONTWAIT, nullptr);
    for (int i = 0; i < count; ++i) bytes += messages.at(i).msg_len;
    if (count < int{kMessages}) poll(&readable, 1, kGlanceMs);
  }
  return bytes;
}

/// With the service's buffer and options, and an unpaced sender.
Json measure_bare_receiver(const InputSettings& input, double seconds) {
  packets::UdpSocket socket = listen_on_free_port();
  const std::size_t buffer_bytes = socket.enlarge_receive_buffer(packets::receive_buffer_bytes(input));
  socket.accept_runs();
  Radio radio(input, socket.local_address());
  std::size_t bytes = 0;
  std::jthread receiver([&](const std::stop_token& stop) { bytes = discard_until(stop, socket); });
  const Clock::time_point start = Clock::now();
  while (Clock::now() < start + Seconds(seconds)) radio.send_burst();
  receiver.request_stop();
  const double elapsed_s = Seconds(Clock::now() - start).count();
  receiver.join();
  const double taken = static_cast<double>(bytes) / (packets::vita49::kPrologueBytes + kPayloadBytes);
  return {{"bare_gbps", to_gbps(taken / elapsed_s)},
          {"unpaced_sender_gbps", to_gbps(static_cast<double>(radio.sent()) / elapsed_s)},
          {"socket_buffer_mb", static_cast<double>(buffer_bytes) / 1e6},
          {"gso", radio.sends_runs()}};
}

std::string configuration_of(const InputSettings& input) {
  const double bin_hz = input.sample_rate_hz / kFrameSamples;
  const double step = 2 * bin_hz * bin_hz;
  return fmt::format(
      "[input]\nframing = 'vita49'\nformat = 'ci16_le'\nsample_rate_hz = {}\ncenter_frequency_hz = 1420e6\n"
      "[[search]]\nname = 'bench'\nkind = 'drift'\nfft_length = 4096\nhop = 4096\n"
      "rate_hz_per_s = {{ min = {}, max = {}, step = {} }}\n",
      input.sample_rate_hz, -1024 * step, 1023 * step, step);
}

Json count_tones(const std::vector<LiveService::Sighting>& sightings, std::int64_t samples) {
  std::set<std::int64_t> found;
  for (const LiveService::Sighting& sighting : sightings) {
    if (Radio::is_planted(sighting.index)) found.insert(sighting.index / kFrameSamples);
  }
  return {{"planted", (samples / kFrameSamples + kPlantedEvery - 1 - kPlantedAt) / kPlantedEvery},
          {"found", found.size()}};
}

Json measure_service(const InputSettings& input, const std::vector<std::string>& overrides, double seconds) {
  const UdpAddress address = listen_on_free_port().local_address();
  LiveService service(configuration_of(input), overrides, std::string(kUdpScheme) + address.text());
  Radio radio(input, address);
  const double cpu_at_start_s = service.cpu_seconds();
  const double elapsed_s = radio.send_paced(seconds);
  const nlohmann::json loaded = service.wait_for_status([](const nlohmann::json&) { return true; });
  Json row{{"gbps", to_gbps(static_cast<double>(radio.sent()) / elapsed_s)},
           {"seconds", elapsed_s},
           {"packets_sent", radio.sent()},
           {"cpu_percent", 100 * (service.cpu_seconds() - cpu_at_start_s) / elapsed_s},
           {"device_busy_fraction", loaded["device_busy_fraction"].get<double>()}};
  // Nothing ends a stream of packets, but by its silence all has been searched.
  const nlohmann::json status = service.wait_for_status([&](const nlohmann::json& later) {
    return later["input_silent"] == true && later["uptime_s"] > loaded["uptime_s"];
  });
  for (const char* key : {"backend", "device", "samples_dropped", "packets", "latency_us"}) row[key] = status[key];
  row["packets_missing"] = radio.sent() - status["samples_received"].get<std::int64_t>() / kPacketSamples;
  if (const auto peak = service.peak_memory_mb()) row["peak_memory_mb"] = *peak;
  row.update(count_tones(service.sightings(), radio.sent() * kPacketSamples));
  return row;
}

}  // namespace
}  // namespace udp_stream

void udp(Report& report, double gbps, const std::vector<std::string>& overrides, double seconds) {
  using namespace udp_stream;
  report.begin_table("udp", "VITA 49 packets of 8 KiB over loopback, in Gb/s of samples",
                     {{"bare receiver", "/bare_gbps", 2},
                      {"dechirpd", "/gbps", 2},
                      {"seconds", "/seconds", 1},
                      {"packets", "/packets_sent", 0, 9},
                      {"missing", "/packets_missing"},
                      {"by kernel", "/packets/kernel_dropped"},
                      {"samples dropped", "/samples_dropped"},
                      {"tones", "/planted"},
                      {"found", "/found"},
                      {"busy", "/device_busy_fraction", 2},
                      {"CPU %", "/cpu_percent"},
                      {"peak MB", "/peak_memory_mb"}});
  Json row = measure_bare_receiver(stream_at(gbps), std::min(seconds, kMostBareS));
  const double paced_gbps = std::min(gbps, kShareOfBare * row["bare_gbps"].get<double>());
  if (paced_gbps <= 0) return report.fail("the bare receiver took nothing");
  row.update(measure_service(stream_at(paced_gbps), overrides, seconds));
  report.add_row(row);
  report.note(fmt::format("{}: {}", row["backend"].get<std::string>(), row["device"].get<std::string>()));
  report.note(fmt::format("the socket's buffer has {:.3g} MB; unpaced, the sender gave {:.2f} Gb/s {} GSO",
                          row["socket_buffer_mb"].get<double>(), row["unpaced_sender_gbps"].get<double>(),
                          row["gso"] == true ? "with" : "without"));
  if (row["packets_missing"] != 0 || row["samples_dropped"] != 0) {
    report.fail("the service did not keep up");
  } else if (row["found"] != row["planted"]) {
    report.fail("the service missed planted tones");
  }
}

}  // namespace dechirp::bench
