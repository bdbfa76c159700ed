#pragma once

#include <memory>

#include "io/packets/packet.hpp"
#include "io/recordings/readers/readers.hpp"

// What files of packets share. pcap.cpp and vdif_file.cpp find the datagrams, and io/packets/ does the rest.
namespace dechirp {

struct StoredDatagram {
  /// Valid until the next is read.
  packets::Bytes bytes{};
  /// To which it was sent; 0 outside a capture.
  std::uint32_t port = 0;
  /// The file has only a part of it.
  bool is_cut_short = false;
  /// Only a capture knows these.
  std::optional<UdpAddress> sender{};
  packets::Clock::time_point heard{};

  [[nodiscard]] bool is_refused(const PacketSettings& settings) const {
    return sender && !packets::admits(settings.allowed_senders, sender->host);
  }
};

class DatagramFile {
 public:
  virtual ~DatagramFile() = default;
  /// Nothing at the end.
  virtual std::optional<StoredDatagram> next() = 0;
  /// What was wrong with the file, if anything. It is asked at the end.
  [[nodiscard]] virtual std::string damage() const = 0;
};

/// The stream outlives the result.
using OpenDatagrams = std::unique_ptr<DatagramFile> (*)(ByteStream& stream);

/// What the first packets of a file show.
struct PacketSurvey {
  /// With a framing, and all else that a service would have to be told.
  PacketSettings settings{};
  Stream stream{};
  std::uint32_t port = 0;
  FileLayout layout{};
  std::optional<double> center_frequency_hz{};
  /// Of the stream, for each byte of the file.
  double samples_per_byte = 0;
  /// VDIF of an unknown rate cannot be followed beyond this GPS second, and has a time only if it starts with it.
  std::optional<std::int64_t> only_second{};
  bool has_times = true;
};

/// `options.packets` is set. Throws InputError.
PacketSurvey survey_packets(ByteStream& stream, OpenDatagrams open, const ReadOptions& options);

/// `kind` names the file's format. A `framing` replaces the user's.
ContainerPtr open_packets(ByteStream stream, OpenDatagrams open, const std::string& kind, ReadOptions options,
                          std::optional<PacketFraming> framing = {});

}  // namespace dechirp
