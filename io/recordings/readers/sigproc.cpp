#include <spdlog/spdlog.h>

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "io/recordings/readers/file_name.hpp"
#include "io/recordings/readers/readers.hpp"
#include "io/recordings/readers/total_power.hpp"
#include "io/recordings/sigproc_header.hpp"

// SIGPROC's filterbanks and time series. Spectra follow the header as [time][IF][channel], and values of under 8 bits
// fill each byte from its lowest bit.
namespace dechirp {
namespace {

constexpr std::int64_t kSigprocSeries = 2;
constexpr std::int64_t kSigprocProfiles = 3;

template <class T>
void widen(std::span<const std::byte> stored, std::span<float> values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    T value{};
    std::memcpy(&value, &stored[i * sizeof value], sizeof value);
    values[i] = static_cast<float>(value);
  }
}

template <unsigned Bits>
void spread_low_first(std::span<const std::byte> packed, std::byte* into) {
  for (const std::byte byte : packed) {
    for (unsigned shift = 0; shift < 8; shift += Bits) *into++ = (byte >> shift) & std::byte{(1U << Bits) - 1};
  }
}

class Sigproc final : public Container {
 public:
  Sigproc(ByteStream stream, const ReadOptions& options) : stream_(std::move(stream)) {
    const Keywords header = take_sigproc_header(stream_);
    const std::int64_t data_type = header.whole("data_type", -1, 100, 1);
    if (data_type == kSigprocProfiles)
      refuse_file(stream_.name(), "it holds folded profiles, which cannot be searched");
    const bool is_series = data_type == kSigprocSeries && lower_case_extension(stream_.name()) != ".fil";
    layout_ = {.name = stream_.name(), .kind = is_series ? "SIGPROC time series" : "SIGPROC filterbank"};
    segment_ = describe_sigproc(header, is_series, layout_);
    channels_ = layout_.spectra.value().count;
    choose_types(header);
    first_channel_ = keep_coarse_channel(options, layout_);
    channels_ = layout_.spectra.value().count;
    kept_bytes_ = channels_ * products_ * bits_ / 8;
    if (kept_bytes_ < stored_bytes_ && channels_ * bits_ % 8 != 0) header.reject("nfpc", "enough to fill whole bytes");
    stated_ = header.whole("nsamples", std::numeric_limits<int>::min(), std::numeric_limits<int>::max(), 0);
    if (const auto left = stream_.left()) layout_.rows = *left / stored_bytes_;
    if (stream_.peek(1).empty()) refuse_file(stream_.name(), "it ends with its header, and holds no samples");
  }

  std::optional<Segment> next_segment() override { return std::exchange(segment_, std::nullopt); }

  std::uint64_t advance(std::uint64_t count, std::byte* into) override {
    const std::size_t row_bytes = layout_.row_bytes();
    const std::uint64_t wanted = count / row_bytes;
    std::uint64_t bytes = 0;
    if (into == nullptr || is_as_stored_) {
      bytes = take(wanted, into);
    } else {
      stored_.resize(wanted * kept_bytes_);
      bytes = take(wanted, stored_.data());
      decode(bytes / stored_bytes_, into);
    }
    done_ += static_cast<std::int64_t>(bytes / stored_bytes_);
    if (bytes < wanted * stored_bytes_) report_end(bytes % stored_bytes_);
    return bytes / stored_bytes_ * row_bytes;
  }

 private:
  /// Reads the channels that are kept, and returns how far the stream has moved.
  std::uint64_t take(std::uint64_t spectra, std::byte* into) {
    if (into == nullptr || kept_bytes_ == stored_bytes_) return stream_.advance(spectra * stored_bytes_, into);
    const std::size_t whole = stored_bytes_ / products_;
    const std::size_t before = first_channel_ * bits_ / 8;
    const std::size_t kept = kept_bytes_ / products_;
    std::uint64_t bytes = 0;
    for (std::uint64_t done = 0; done < spectra * products_ && bytes == done * whole; ++done) {
      bytes += stream_.advance(before, nullptr);
      bytes += stream_.advance(kept, into + done * kept);
      bytes += stream_.advance(whole - before - kept, nullptr);
    }
    return bytes;
  }

  void choose_types(const Keywords& header) {
    bits_ = header.whole("nbits", 1, 32);
    if ((bits_ & (bits_ - 1)) != 0) header.reject("nbits", "1, 2, 4, 8, 16 or 32");
    products_ = header.whole("nifs", 0, 4, 1);
    products_ = std::max<std::size_t>(products_, 1);
    is_signed_ = bits_ >= 8 && header.whole("signed", -128, 127, 0) != 0;
    if (channels_ * products_ * bits_ % 8 != 0) header.reject("nchans", "enough to fill whole bytes");
    stored_bytes_ = channels_ * products_ * bits_ / 8;
    if (stored_bytes_ > kMaxSampleBytes) header.reject("nchans", "few enough for a spectrum of 2 GiB");

    // No wire format has unsigned 16 bits, and a power must keep its zero.
    Component wire = is_signed_ ? Component::i8 : Component::u8;
    if (bits_ > 8 || products_ > 1)
      wire = bits_ == 16 && is_signed_ && products_ == 1 ? Component::i16 : Component::f32;
    layout_.type = StoredType::of(wire);
    is_as_stored_ = products_ == 1 && layout_.type.bytes * 8 == bits_;
  }

  void spread(std::span<const std::byte> packed, std::byte* into) const {
    if (bits_ == 1) spread_low_first<1>(packed, into);
    if (bits_ == 2) spread_low_first<2>(packed, into);
    if (bits_ == 4) spread_low_first<4>(packed, into);
  }

  void decode(std::size_t spectra, std::byte* into) {
    const std::span<const std::byte> stored(stored_.data(), spectra * kept_bytes_);
    if (layout_.type.bytes == 1) return spread(stored, into);
    values_.resize(products_ * channels_);
    for (std::size_t row = 0; row < spectra; ++row) {
      to_values(stored.subspan(row * kept_bytes_, kept_bytes_));
      if (summed_ == 0) summed_ = guess_summed_products(values_, products_);
      sum_products(values_, summed_, channels_, into + row * layout_.row_bytes());
    }
  }

  void to_values(std::span<const std::byte> stored) {
    if (bits_ < 8) {
      spread_.resize(values_.size());
      spread(stored, spread_.data());
      stored = spread_;
    }
    if (bits_ == 32) return widen<float>(stored, values_);
    if (bits_ == 16) return is_signed_ ? widen<std::int16_t>(stored, values_) : widen<std::uint16_t>(stored, values_);
    return is_signed_ ? widen<std::int8_t>(stored, values_) : widen<std::uint8_t>(stored, values_);
  }

  void report_end(std::uint64_t spare_bytes) const {
    if (done_ < stated_) {
      spdlog::warn("{}: cut short: its header promises {} spectra, and {} are whole", layout_.name, stated_, done_);
    } else if (spare_bytes > 0) {
      spdlog::warn("{}: cut short: it ends {} bytes into a spectrum of {}, after {} whole ones", layout_.name,
                   spare_bytes, stored_bytes_, done_);
    }
  }

  ByteStream stream_;
  std::optional<Segment> segment_;
  std::size_t channels_ = 1;
  std::size_t bits_ = 8;
  std::size_t products_ = 1;
  /// 0 until the first spectrum has shown it.
  std::size_t summed_ = 0;
  bool is_signed_ = false;
  bool is_as_stored_ = false;
  /// Of one spectrum, and of its `channels_` that are read.
  std::size_t stored_bytes_ = 1;
  std::size_t kept_bytes_ = 1;
  std::size_t first_channel_ = 0;
  /// In spectra.
  std::int64_t stated_ = 0;
  std::int64_t done_ = 0;
  std::vector<std::byte> stored_;
  std::vector<std::byte> spread_;
  std::vector<float> values_;
};

}  // namespace

bool starts_as_sigproc(ByteStream& stream) { return stream.peek(kSigprocSignature.size()) == kSigprocSignature; }

ContainerPtr open_sigproc(ByteStream stream, const ReadOptions& options) {
  return std::make_unique<Sigproc>(std::move(stream), options);
}

}  // namespace dechirp
