#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "dechirp/error.hpp"
#include "io/packets/vdif.hpp"
#include "io/packets/vita49.hpp"
#include "io/recordings/readers/datagram_file.hpp"
#include "io/recordings/readers/vdif_census.hpp"

namespace dechirp {
namespace {

namespace vdif = packets::vdif;
namespace vita49 = packets::vita49;

/// How far into a file the stream is looked for, and then its context or its rate.
constexpr std::size_t kMostSurveyed = 1 << 18;
/// A second may have lost its last frames, so a rate is found from this many. A pipe has to hold them, and gets one.
constexpr std::size_t kSecondsForRate = 4;
constexpr std::size_t kMostSurveyedStreams = 64;
constexpr const char* kCutShort = "it holds only the starts of its packets.\nCapture with tcpdump -s 0";

std::optional<vdif::Header> valid_vdif_header(packets::Bytes datagram) {
  std::size_t skipped = 0;
  const std::optional<vdif::Header> header = vdif::read_header(vdif::frame_in(datagram, skipped));
  return header && !header->is_invalid ? header : std::nullopt;
}

class PacketSurveyor {
 public:
  PacketSurveyor(ByteStream& stream, OpenDatagrams open, const ReadOptions& options)
      : stream_(stream), file_(open(stream)), options_(options), claims_(options.claims) {
    survey_.settings = options.packets.value();
  }

  PacketSurvey run() {
    find_flow();
    try {
      if (survey_.settings.framing == PacketFraming::vita49) survey_vita49();
      if (survey_.settings.framing == PacketFraming::vdif) survey_vdif();
      if (survey_.settings.framing == PacketFraming::raw) survey_raw();
    } catch (const InputError& error) {
      refuse_file(stream_.name(), error.what());
    }
    const Stream& stream = survey_.stream;
    layout().type = StoredType::of(stream.format.component);
    layout().is_complex = stream.format.is_complex;
    layout().channels = stream.channels / layout().row_channels;
    layout().spectra = stream.spectra;
    survey_.samples_per_byte = samples_ / static_cast<double>(std::max<std::uint64_t>(stream_.position(), 1));
    return survey_;
  }

 private:
  FileLayout& layout() { return survey_.layout; }

  [[nodiscard]] std::optional<PacketFraming> framing_of(packets::Bytes bytes) const {
    const std::optional<PacketFraming> told = survey_.settings.framing;
    if (told == PacketFraming::raw) return told;
    if (told != PacketFraming::vdif && vita49::fills(bytes)) return PacketFraming::vita49;
    if (told != PacketFraming::vita49 && valid_vdif_header(bytes)) return PacketFraming::vdif;
    return std::nullopt;
  }

  void find_flow() {
    while (surveyed_++ < kMostSurveyed && (datagram_ = file_->next())) {
      if (options_.port.value_or(datagram_->port) != datagram_->port || datagram_->is_refused(survey_.settings))
        continue;
      has_cut_packets_ |= datagram_->is_cut_short;
      const std::optional<PacketFraming> framing = framing_of(datagram_->bytes);
      if (!framing || datagram_->is_cut_short) continue;
      survey_.settings.framing = framing;
      survey_.port = datagram_->port;
      return;
    }
    if (has_cut_packets_) refuse_file(stream_.name(), kCutShort);
    const std::optional<PacketFraming> told = survey_.settings.framing;
    refuse_file(
        stream_.name(),
        fmt::format("no packet{}{} is {}{}", survey_.settings.allowed_senders.empty() ? "" : " from allowed_senders",
                    options_.port ? fmt::format(" to port {}", *options_.port) : "",
                    told ? kPacketFramingNames.at(static_cast<std::size_t>(*told)) : "vita49 or vdif",
                    told ? "" : ".\nFor other UDP packets give --packets framing=raw, and its other keys"));
  }

  /// Moves to the flow's next datagram, and returns whether there is one.
  bool advance_to_any() {
    while (surveyed_++ < kMostSurveyed && (datagram_ = file_->next())) {
      if (datagram_->port == survey_.port && !datagram_->is_refused(survey_.settings)) return true;
    }
    return false;
  }

  /// The same, for a whole one.
  bool advance() {
    while (advance_to_any()) {
      if (!datagram_->is_cut_short) return true;
      has_cut_packets_ = true;
    }
    return false;
  }

  /// `natural` is the format that holds the packets' values as they are.
  void settle_format(std::optional<SampleFormat> natural) {
    const std::optional<SampleFormat> format = claims_.settle(&StreamFacts::format, natural);
    if (!format) throw InputError("its packets do not state their format.\nGive --format");
    survey_.stream.format = *format;
    if (natural) packets::check_stated_kind(survey_.stream, natural->is_complex);
  }

  /// Packets are placed by their own rate, even where the user corrects it.
  void settle_rate(std::optional<double> stated) {
    layout().sample_rate_hz = stated;
    const std::optional<double> rate_hz = stated ? stated : claims_.settle(&StreamFacts::sample_rate_hz);
    if (!rate_hz) throw InputError("its packets do not state their sample rate.\nGive --rate");
    survey_.stream.sample_rate_hz = *rate_hz;
  }

  void settle_claimed_shape() {
    survey_.stream.channels = claims_.settle(&StreamFacts::channels).value_or(1);
    survey_.stream.spectra = claims_.settle(&StreamFacts::spectra);
  }

  void survey_raw() {
    settle_format({});
    settle_rate({});
    settle_claimed_shape();
    std::size_t bytes = 0;
    do
      bytes +=
          std::max<std::size_t>(datagram_->bytes.size(), survey_.settings.header_bytes) - survey_.settings.header_bytes;
    while (bytes < (1 << 20) && advance());
    samples_ = static_cast<double>(bytes) / static_cast<double>(survey_.stream.sample_bytes());
  }

  /// Reads on until the first data packet's stream has had a context packet.
  void survey_vita49() {
    std::map<std::uint32_t, vita49::Context> contexts;
    std::optional<vita49::Prologue> first;
    std::uint32_t id = 0;
    double bits = 0;
    std::set<std::uint32_t> ids;
    do {
      try {
        const vita49::Prologue prologue = vita49::read_prologue(datagram_->bytes);
        if (prologue.type == vita49::Prologue::Type::data && prologue.stream_id && ids.size() < kMostSurveyedStreams)
          ids.insert(*prologue.stream_id);
        if (survey_.settings.stream_id && prologue.stream_id != survey_.settings.stream_id) continue;
        if (prologue.type == vita49::Prologue::Type::context && contexts.size() < kMostSurveyedStreams) {
          const std::uint32_t own_id = prologue.stream_id.value_or(0);
          contexts[own_id] = vita49::updated(contexts[own_id], prologue.body);
          if (!first || !first->stream_id) id = own_id;
        }
        if (prologue.type != vita49::Prologue::Type::data) continue;
        if (!first) id = (first = prologue)->stream_id.value_or(id);
        if (prologue.stream_id == first->stream_id) bits += 8.0 * prologue.body.size();
      } catch (const InputError&) {
        // It is counted when the file is read.
        continue;
      }
    } while ((!first || !contexts[id].sample_rate_hz) && advance());
    if (!first && !ids.empty()) {
      throw InputError(
          fmt::format("its packets have the stream id {}.\nChange stream_id, or leave it out", fmt::join(ids, " or ")));
    }
    if (!first) throw InputError(has_cut_packets_ ? kCutShort : "it has no VITA 49 data packet of the stream");
    settle_vita49(*first, contexts[id]);
    samples_ = bits / static_cast<double>(packets::values_per_sample(survey_.stream) * *survey_.settings.bits);
  }

  void settle_vita49(const vita49::Prologue& first, const vita49::Context& context) {
    std::optional<SampleFormat> natural;
    if (const auto& format = context.format) {
      if (!format->is_supported)
        throw InputError("its samples are neither signed integers of up to 16 bits nor floats");
      natural = {format->is_float   ? Component::f32
                 : format->bits > 8 ? Component::i16
                                    : Component::i8,
                 format->is_complex};
      survey_.settings.bits = format->bits;
    }
    settle_format(natural);
    settle_rate(context.sample_rate_hz);
    settle_claimed_shape();
    const std::uint32_t format_bits = packets::ValueCoding::of(survey_.stream.format.component, true).bits;
    survey_.settings.bits = survey_.settings.bits.value_or(format_bits);
    survey_.center_frequency_hz = context.center_frequency_hz;
    layout().lower_sideband = vita49::is_inverted(first, context);
    if (layout().lower_sideband == true) survey_.stream.sideband = Stream::Sideband::lower;
    layout().notes.emplace_back("bits", fmt::to_string(*survey_.settings.bits));
    if (first.stream_id) layout().notes.emplace_back("stream id", fmt::to_string(*first.stream_id));
  }

  [[nodiscard]] bool is_rate_given(const vdif::Header& header) const {
    return header.sample_rate_hz || claims_.settle(&StreamFacts::sample_rate_hz);
  }

  /// Reads on until every thread has shown itself, and if nothing else gives the rate, for whole seconds.
  VdifCensus::Tally take_vdif_census() {
    const std::size_t seconds_wanted = stream_.left() ? kSecondsForRate : 1;
    const std::size_t frame_bytes = valid_vdif_header(datagram_->bytes).value().frame_bytes;
    VdifCensus census;
    do {
      // A frame that is cut short may be the last of its second.
      const packets::Bytes bytes = datagram_->bytes;
      const auto header = datagram_->is_cut_short ? vdif::read_header(bytes) : valid_vdif_header(bytes);
      if (header && !header->is_invalid && header->frame_bytes == frame_bytes) census.add(*header);
      const VdifCensus::Tally& tally = census.tally();
      const bool knows_rate = is_rate_given(tally.first) || tally.seconds.size() > seconds_wanted;
      if (knows_rate && census.has_all_threads()) break;
    } while (advance_to_any());
    return census.tally();
  }

  void survey_vdif() {
    const auto [first, threads, seconds, frames, last_frame] = take_vdif_census();
    const auto samples = static_cast<double>(first.samples());
    const bool has_rate = is_rate_given(first);
    samples_ = samples * static_cast<double>(frames) / static_cast<double>(threads.size());
    if (has_rate || seconds.size() > 1) {
      settle_rate(has_rate ? first.sample_rate_hz : samples * (last_frame + 1));
    } else {
      survey_.stream.sample_rate_hz = samples * vdif::kMostFramesPerSecond;
      survey_.only_second = first.gps_s;
      survey_.has_times = first.frame == 0;
    }
    const std::map<std::uint32_t, Component> exact{{2, Component::f32}, {8, Component::u8}, {16, Component::i16}};
    settle_format(SampleFormat{exact.contains(first.bits) ? exact.at(first.bits) : Component::i8, first.is_complex});
    if (survey_.settings.thread_ids.empty()) survey_.settings.thread_ids.assign(threads.begin(), threads.end());
    settle_vdif_shape(first, threads);
  }

  void settle_vdif_shape(const vdif::Header& first, const std::set<std::uint32_t>& found) {
    const std::vector<std::uint32_t>& threads = survey_.settings.thread_ids;
    if (!std::ranges::all_of(threads, [&](std::uint32_t thread) { return found.contains(thread); }))
      throw InputError(fmt::format("its only threads are {}.\nChoose among them", fmt::join(found, ", ")));
    if (threads.size() > kMaxVdifThreads || threads.size() * first.frame_bytes > packets::kMaxFrameBytes)
      throw InputError(
          "the limit is 256 threads, whose frames have 8 MiB together.\nChoose some with --packets thread_ids=");
    layout().notes.emplace_back("bits", fmt::to_string(first.bits));
    layout().notes.emplace_back("threads",
                                fmt::format("{}, of {} channel(s)", fmt::join(threads, ", "), first.channels));
    layout().has_channels = true;

    Stream& stream = survey_.stream;
    const auto total = static_cast<std::uint32_t>(threads.size() * first.channels);
    const std::optional<FrequencyChannels> claimed = claims_.settle(&StreamFacts::spectra);
    stream.channels = total;
    if (options_.channel.value_or(kAllChannels) != kAllChannels || (!first.is_complex && total > kMaxChannels)) {
      pick_channel(total);
    } else if (claimed && total % claimed->count == 0) {
      stream.spectra = claimed;
    } else if (total > kMaxChannels) {
      // Nothing states their frequencies, so they are taken to adjoin.
      const std::uint32_t count = threads.size() <= kMaxChannels ? first.channels : total;
      const double step_hz = survey_.only_second ? 1 : stream.sample_rate_hz;
      const double middle_hz = claims_.settle(&StreamFacts::center_frequency_hz).value_or(0);
      stream.spectra = {count, middle_hz - step_hz * (count - 1) / 2, step_hz};
    }
    if (stream.spectra) stream.channels = total / stream.spectra->count;
  }

  void pick_channel(std::uint32_t total) {
    if (!options_.channel)
      spdlog::warn("{}: reading the first of its {} channels; --channel chooses", stream_.name(), total);
    if (options_.channel >= total)
      throw InputError(fmt::format("its threads have {} channel(s), so --channel must be 0 to {}", total, total - 1));
    layout().row_channels = total;
    layout().row_channel = options_.channel.value_or(0);
  }

  ByteStream& stream_;
  std::unique_ptr<DatagramFile> file_;
  const ReadOptions& options_;
  const StreamClaims& claims_;
  PacketSurvey survey_;
  std::optional<StoredDatagram> datagram_;
  std::size_t surveyed_ = 0;
  bool has_cut_packets_ = false;
  double samples_ = 0;
};

}  // namespace

PacketSurvey survey_packets(ByteStream& stream, OpenDatagrams open, const ReadOptions& options) {
  return PacketSurveyor(stream, open, options).run();
}

}  // namespace dechirp
