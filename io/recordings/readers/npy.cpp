#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "config/hints.hpp"
#include "io/recordings/readers/file_name.hpp"
#include "io/recordings/readers/readers.hpp"
#include "signal/block.hpp"

// One NumPy array. Its header is a Python dictionary:
//
//   \x93NUMPY | u8 major | u8 minor | u16 length, u32 from version 2 | {'descr': '<c8', 'fortran_order': False,
//   'shape': (9,)}
namespace dechirp {
namespace {

constexpr std::string_view kNpySignature = "\x93NUMPY";
constexpr std::uint32_t kMaxNpyHeaderBytes = 64 << 10;

std::string take_npy_header(ByteStream& stream) {
  const bool is_first_version =
      field_at<std::uint8_t>(stream.take(kNpySignature.size() + 2), kNpySignature.size()) == 1;
  const std::uint32_t size =
      is_first_version ? field_at<std::uint16_t>(stream.take(2), 0) : field_at<std::uint32_t>(stream.take(4), 0);
  if (size > kMaxNpyHeaderBytes) refuse_file(stream.name(), "its NumPy header is over 64 KiB");
  std::string header = stream.take(size);
  if (header.size() < size) refuse_file(stream.name(), "cut short: it ends inside its NumPy header");
  std::ranges::replace(header, '"', '\'');
  std::erase(header, ' ');
  return header;
}

/// What stands between `opening` and the next `closing`.
std::optional<std::string_view> npy_value(std::string_view header, std::string_view opening, char closing) {
  const std::size_t at = header.find(opening);
  if (at == std::string_view::npos) return std::nullopt;
  header.remove_prefix(at + opening.size());
  return header.substr(0, header.find(closing));
}

/// From a type such as "<c8".
Datatype npy_datatype(std::string_view header, const std::string& name) {
  const std::string_view type = npy_value(header, "'descr':'", '\'').value_or("");
  const bool is_complex = type.find('c') == 1;
  std::optional<Datatype> datatype;
  if (const auto bytes = type.size() > 2 ? config::parse_number(type.substr(2)) : std::nullopt) {
    datatype = parse_datatype(fmt::format("{}{}{}", is_complex ? "cf" : fmt::format("r{}", type[1]),
                                          *bytes * (is_complex ? 4 : 8), type[0] == '>' ? "_be" : ""));
  }
  if (datatype) return *datatype;
  refuse_file(name,
              fmt::format("its NumPy type, {}, is not a float of 32 or 64 bits or an integer of up to 32.\nSave it "
                          "after .astype(\"complex64\")",
                          type.empty() ? "a record" : printable(type)));
}

/// Slowest axis first, and without those of length 1.
std::vector<std::uint64_t> npy_axes(std::string_view header, const std::string& name) {
  const std::optional<std::string_view> shape = npy_value(header, "'shape':(", ')');
  if (!shape) refuse_file(name, "its NumPy header has no shape");
  std::vector<std::uint64_t> axes;
  for (std::string_view word : config::split(*shape, ',')) {
    // Python 2 marks long integers.
    if (word.ends_with('L')) word.remove_suffix(1);
    const double length = word.empty() ? 1 : config::parse_number(word).value_or(-1);
    if (length < 0 || length > kMaxIndex) refuse_file(name, fmt::format("its NumPy shape is ({})", printable(*shape)));
    if (length < 1) refuse_file(name, "it holds no samples");
    if (length >= 2) axes.push_back(static_cast<std::uint64_t>(length));
  }
  if (header.find("'fortran_order':True") != std::string_view::npos) std::ranges::reverse(axes);
  if (axes.empty()) axes.push_back(1);
  return axes;
}

class Npy final : public Container {
 public:
  Npy(ByteStream stream, const StreamClaims& claims) : stream_(std::move(stream)) {
    const std::string header = take_npy_header(stream_);
    const NameFacts named = read_file_name(stream_.name());
    const Datatype datatype = npy_datatype(header, stream_.name());
    layout_ = {.name = stream_.name(),
               .kind = "NumPy array",
               .type = datatype.type,
               .is_complex = datatype.is_complex,
               .sample_rate_hz = named.stream.sample_rate_hz};
    segment_ = Segment{0, named.time_ns, named.stream.center_frequency_hz};
    element_bytes_ = layout_.sample_bytes();
    const std::vector<std::uint64_t> axes = npy_axes(header, stream_.name());
    if (!arrange_as_spectra(axes, claims)) arrange(axes, claims);
    layout_.rows = std::min(size_, stream_.left().value_or(size_)) / layout_.row_bytes();
  }

  std::optional<Segment> next_segment() override { return std::exchange(segment_, std::nullopt); }

  std::uint64_t advance(std::uint64_t count, std::byte* into) override {
    const std::uint64_t wanted = std::min(count, size_ - done_);
    if (planes_ > 1 && into != nullptr) interleave(wanted, into);
    const std::uint64_t got = planes_ > 1 ? wanted : stream_.advance(wanted, into);
    done_ += got;
    if (got < wanted) {
      spdlog::warn("{}: cut short: its shape takes {} bytes, and there are {}", stream_.name(), size_, done_);
    } else if (got < count && (planes_ > 1 ? stream_.left() > size_ : !stream_.peek(1).empty())) {
      spdlog::warn("{}: reading only its first array, though more bytes follow it", stream_.name());
    }
    return got;
  }

 private:
  /// Returns whether it is [time][channel] or [time][input][channel], for as many channels as are claimed.
  bool arrange_as_spectra(const std::vector<std::uint64_t>& axes, const StreamClaims& claims) {
    const std::optional<FrequencyChannels> spectra = claims.settle(&StreamFacts::spectra);
    if (!spectra) return false;
    const bool is_series = spectra->count == 1 && axes.size() == 1 && !layout_.is_complex;
    if (!is_series && (axes.size() == 1 || axes.size() > 3 || axes.back() != spectra->count)) {
      if (!claims.forced.spectra) return false;
      refuse_file(stream_.name(), fmt::format("it is not stored as spectra of {0} channels.\nSave "
                                              "numpy.ascontiguousarray of an array of the shape (time, {0})",
                                              spectra->count));
    }
    layout_.spectra = spectra;
    layout_.channels = axes.size() == 3 ? std::min<std::uint64_t>(axes[1], kMaxIndex >> 30) : 1;
    size_ = std::min<std::uint64_t>(axes.front(), kMaxIndex / layout_.row_bytes()) * layout_.row_bytes();
    return true;
  }

  /// The longest axis is time. The others count inputs, and of a real array perhaps I and Q.
  void arrange(const std::vector<std::uint64_t>& axes, const StreamClaims& claims) {
    const auto time = std::ranges::max_element(axes);
    const std::uint64_t most = (layout_.is_complex ? 1 : 2) * kMaxChannels;
    std::uint64_t columns = 1;
    for (auto axis = axes.begin(); axis != axes.end() && columns <= most; ++axis) columns *= axis == time ? 1 : *axis;
    if (columns > most || axes.size() > (time == axes.begin() && axes.back() == 2 && !layout_.is_complex ? 3 : 2)) {
      refuse_file(stream_.name(),
                  fmt::format("its NumPy shape is not one of samples by at most {} inputs.\nIf its rows "
                              "follow each other in time, save it after .reshape(-1)",
                              kMaxChannels));
    }
    size_ = *time * columns * element_bytes_;
    planes_ = time == axes.begin() ? 1 : columns;
    if (planes_ > 1 && stream_.left().value_or(0) < size_) {
      refuse_file(stream_.name(),
                  "its inputs lie one after another, so it must be a whole file, and not cut short, "
                  "piped or compressed");
    }
    layout_.channels = columns;
    if (layout_.is_complex) return;
    // As in WAV, two columns are I and Q unless a real format is claimed. Only the command line pairs up a single one.
    const std::optional<SampleFormat> claimed =
        columns == 1 ? claims.forced.format : claims.settle(&StreamFacts::format);
    const bool may_pair = columns % 2 == 0 || columns == 1;
    layout_.is_complex = axes.size() == 3 || (may_pair && (claimed ? claimed->is_complex : columns == 2));
    if (layout_.is_complex) layout_.channels = (columns + 1) / 2;
  }

  void interleave(std::uint64_t count, std::byte* into) {
    for (std::uint64_t plane = 0; plane < planes_; ++plane) {
      const std::string values = stream_.look_ahead((plane * size_ + done_) / planes_, count / planes_);
      for (std::size_t at = 0; at + element_bytes_ <= values.size(); at += element_bytes_) {
        std::memcpy(into + at * planes_ + plane * element_bytes_, &values[at], element_bytes_);
      }
    }
  }

  ByteStream stream_;
  std::optional<Segment> segment_;
  std::size_t element_bytes_ = 0;
  /// Above 1 where time is the fastest axis, as after a transposition. The stream then stays at the first sample.
  std::uint64_t planes_ = 1;
  /// In bytes.
  std::uint64_t size_ = 0;
  std::uint64_t done_ = 0;
};

}  // namespace

bool starts_as_npy(ByteStream& stream) { return stream.peek(kNpySignature.size()) == kNpySignature; }

ContainerPtr open_npy(ByteStream stream, const ReadOptions& options) {
  return std::make_unique<Npy>(std::move(stream), options.claims);
}

}  // namespace dechirp
