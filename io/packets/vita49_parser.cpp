#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <cmath>
#include <map>
#include <utility>

#include "dechirp/error.hpp"
#include "io/packets/gps_time.hpp"
#include "io/packets/other_ids.hpp"
#include "io/packets/vita49.hpp"

namespace dechirp::packets {
namespace {

using vita49::Prologue;

/// How long the stream that is followed must be silent before another takes its place.
constexpr std::chrono::seconds kTakeOverTime{1};
constexpr std::size_t kMostContexts = 64;
constexpr std::size_t kMostNamedStreams = 8;

/// Follows one stream id, and what its context packets say.
class Vita49Parser final : public Parser {
 public:
  Vita49Parser(const Stream& stream, const PacketSettings& settings)
      : stream_(stream),
        values_(values_per_sample(stream)),
        big_endian_(settings.big_endian.value_or(true)),
        bits_(settings.bits.value_or(ValueCoding::of(stream.format.component, true).bits)),
        wanted_id_(settings.stream_id) {}

  [[nodiscard]] Counting counting() const override { return {.bits = 4}; }

  Verdict parse(const Datagram& datagram, Packet& packet, Mode mode) override {
    const Prologue prologue = vita49::read_prologue(datagram.bytes);
    if (prologue.type == Prologue::Type::other) return Verdict::ignored;
    if (wanted_id_ && prologue.stream_id != wanted_id_) return pass_over(prologue, datagram.received);
    if (prologue.type == Prologue::Type::context) {
      if (mode == Mode::take) take_context(prologue);
      return Verdict::context;
    }
    const bool is_other = last_data_ && prologue.stream_id != followed_id_;
    if (is_other && datagram.received - *last_data_ < kTakeOverTime) return ignore(prologue);

    const Stated& stated = stated_of(prologue.stream_id.value_or(latest_context_id_));
    read_samples(prologue, stated.context, packet);
    read_stamp(prologue, packet);
    packet.context_serial = stated.serial;
    packet.starts_stream = is_other;
    if (mode == Mode::peek) return Verdict::data;
    followed_id_ = prologue.stream_id;
    last_data_ = datagram.received;
    return Verdict::data;
  }

 private:
  struct Stated {
    vita49::Context context{};
    std::uint64_t serial = 0;
  };

  /// Every stream's is kept, since context may come before the data that picks one.
  Stated& stated_of(std::uint32_t id) {
    if (contexts_.size() > kMostContexts)
      std::erase_if(contexts_, [&](const auto& entry) { return entry.first != followed_id_ && entry.first != id; });
    return contexts_[id];
  }

  void take_context(const Prologue& prologue) {
    const std::uint32_t id = prologue.stream_id.value_or(0);
    Stated& stated = stated_of(id);
    stated = {vita49::updated(stated.context, prologue.body), ++serial_};
    latest_context_id_ = id;
  }

  Verdict pass_over(const Prologue& prologue, Clock::time_point now) {
    if (last_data_ || prologue.type != Prologue::Type::data || !others_.add(prologue.stream_id, now))
      return Verdict::ignored;
    spdlog::warn(
        "stream_id is {}, but the packets that arrive have {}; change stream_id, or leave it out",
        wanted_id_.value_or(0),
        others_.ids().empty() ? "no stream id" : fmt::format("the stream id {}", fmt::join(others_.ids(), " or ")));
    return Verdict::ignored;
  }

  Verdict ignore(const Prologue& prologue) {
    if (!std::exchange(warned_, true)) {
      spdlog::warn("following the VITA 49 stream {}, and ignoring stream {}; the key stream_id chooses",
                   followed_id_.value_or(0), prologue.stream_id.value_or(0));
    }
    return Verdict::ignored;
  }

  [[nodiscard]] ValueCoding coding_in(const vita49::Context& context) const {
    const vita49::PayloadFormat format =
        context.format.value_or(vita49::PayloadFormat{stream_.format.is_complex, bits_ == 32, bits_});
    if (!format.is_supported) {
      throw InputError("its context states samples that are neither signed integers of up to 16 bits nor floats of 32");
    }
    check_stated_kind(stream_, format.is_complex);
    if (format.is_float && stream_.format.component != Component::f32)
      throw InputError(fmt::format("its samples are floats, which the format {} cannot hold", stream_.format.name()));
    if (!big_endian_ && format.bits % 8 != 0)
      throw InputError(fmt::format("its samples have {} bits, so byte_order cannot be little", format.bits));
    return {format.is_float ? ValueCoding::Kind::floating : ValueCoding::Kind::twos_complement, format.bits,
            big_endian_};
  }

  void read_samples(const Prologue& prologue, const vita49::Context& context, Packet& packet) const {
    if (context.sample_rate_hz) check_stated_rate(stream_, *context.sample_rate_hz);
    if (prologue.holds_spectra && !stream_.spectra)
      throw InputError("it holds spectra, but the key spectra is not set");
    packet.coding = coding_in(context);
    const auto sample_bits = static_cast<std::int64_t>(values_ * packet.coding.bits);
    const std::int64_t bits = 8 * std::ssize(prologue.body) - prologue.pad_bits;
    // Not every sender counts its padding.
    if (bits < sample_bits || bits % sample_bits >= 32)
      throw InputError(fmt::format("its payload of {} bits is not whole samples of {}", bits, sample_bits));
    packet.payload = prologue.body;
    packet.mark = {.count = prologue.count, .samples = bits / sample_bits};
    packet.center_frequency_hz = context.center_frequency_hz;
    packet.follows_loss = (prologue.trailer & vita49::kLossTrailer) == vita49::kLossTrailer;
    const bool is_lower = stream_.is_lower_sideband();
    packet.mirrored = vita49::is_inverted(prologue, context).value_or(is_lower) != is_lower;
    if (packet.mirrored && (!stream_.format.is_complex || stream_.spectra))
      throw InputError(fmt::format(R"(it needs sideband = "{}")", is_lower ? "upper" : "lower"));
  }

  void read_stamp(const Prologue& prologue, Packet& packet) {
    using Fraction = Prologue::Fraction;
    const long double rate_hz = stream_.sample_rate_hz;
    const auto fraction = static_cast<long double>(prologue.fraction);
    if (prologue.fraction_kind == Fraction::none) return;
    if (prologue.fraction_kind == Fraction::free_count) {
      packet.mark.clock = fraction;
      return;
    }
    const long double fraction_s = fraction / (prologue.fraction_kind == Fraction::samples ? rate_hz : 1e12L);
    if (!origin_s_) origin_s_ = prologue.seconds;
    packet.mark.clock = (static_cast<long double>(prologue.seconds - *origin_s_) + fraction_s) * rate_hz;
    if (prologue.seconds_kind == Prologue::Seconds::none) return;
    if (fraction_s >= 2) throw InputError("its stamp's fraction is well over a second");
    const bool is_gps = prologue.seconds_kind == Prologue::Seconds::gps;
    packet.time_ns = (is_gps ? gps_to_posix_s(prologue.seconds) : prologue.seconds) * kNanosecondsPerSecond +
                     std::llround(static_cast<double>(fraction_s) * 1e9);
  }

  Stream stream_;
  std::size_t values_;
  bool big_endian_;
  std::uint32_t bits_;
  std::optional<std::uint32_t> wanted_id_;

  std::optional<std::uint32_t> followed_id_;
  std::optional<Clock::time_point> last_data_;
  bool warned_ = false;
  OtherIds others_{kMostNamedStreams};
  std::map<std::uint32_t, Stated> contexts_;
  /// Data without a stream id goes by this one.
  std::uint32_t latest_context_id_ = 0;
  std::uint64_t serial_ = 0;
  /// Keeps the clock small, and so exact.
  std::optional<std::int64_t> origin_s_;
};

}  // namespace

std::unique_ptr<Parser> make_vita49_parser(const Stream& stream, const PacketSettings& settings) {
  return std::make_unique<Vita49Parser>(stream, settings);
}

}  // namespace dechirp::packets
