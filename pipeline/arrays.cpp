#include "pipeline/arrays.hpp"

#include <algorithm>

#include "kernels/host/arithmetic.hpp"

namespace dechirp {
namespace {

class ArrayReader : public SpanReader {
 public:
  ArrayReader(const SearchPlan& plan, const EpochContext& context)
      : plan_(plan), context_(context), average_(plan.settings.power ? plan.settings.power->average : 1) {
    for (const double trial : plan.trials) {
      trials_.insert(trials_.end(), std::max<std::size_t>(plan.labels.size(), 1), trial);
      labels_.insert(labels_.end(), plan.labels.begin(), plan.labels.end());
    }
  }

  void read(std::span<const Span> spans, const BankResults& results) final {
    const std::size_t values = trials_.size() * plan_.bank.cells;
    for (const Span& span : spans) {
      if (span.cell_powers > 0) add(span, results.rows.subspan(span.place * values, values));
    }
  }

 protected:
  virtual void add(const Span& span, std::span<const float> rows) = 0;

  /// Normalised powers get a noise mean of 1, and the spectrum is in power per sample and bin.
  [[nodiscard]] float scale(const Span& span) const {
    constexpr double kHannPower = 0.375;
    if (plan_.role == SearchPlan::Role::spectrum) {
      return 1 / (span.valid_fraction * plan_.cell_powers() * kHannPower * plan_.bank.length);
    }
    return plan_.bank.conditioning ? 1 / span.cell_powers : 1;
  }

  void deliver(std::int64_t first, std::variant<FrequencyAxis, TimeAxis> axis) const {
    const std::int64_t index = first * plan_.decimation();
    const PowerArray array{.search = plan_.settings.name,
                           .epoch = context_.epoch,
                           .index = index,
                           .trials = trials_,
                           .labels = labels_,
                           .axis = axis,
                           .power = power_,
                           .time_ns = context_.timeline.time_ns(index),
                           .sample_rate_hz = context_.timeline.sample_rate_hz(),
                           .center_frequency_hz = context_.center_frequency_hz + plan_.passband.offset_hz,
                           .labels_key = labels_.empty() ? "" : std::string(plan_.settings.kind->row_label) + 's'};
    if (plan_.role == SearchPlan::Role::spectrum) {
      context_.sink.on_spectrum(array);
    } else {
      context_.sink.on_power(array);
    }
  }

  const SearchPlan& plan_;
  EpochContext context_;
  std::int64_t average_;
  std::vector<double> trials_;
  std::vector<std::string> labels_;
  std::vector<float> power_;
};

/// Averages groups of spans. A group that a gap or the end cuts short is the mean of the spans that it has.
class SpectrumReader final : public ArrayReader {
 public:
  using ArrayReader::ArrayReader;

  void flush() override {
    if (spans_ == 0) return;
    for (float& value : power_) value /= static_cast<float>(spans_);
    const std::uint32_t length = plan_.bank.length;
    const double bin_hz = plan_.passband.sample_rate_hz / length;
    const std::uint32_t below_centre = length / 2;
    const double first_hz = context_.center_frequency_hz + plan_.passband.offset_hz - below_centre * bin_hz;
    const std::int64_t step = (plan_.span_start(average_) - plan_.span_start(0)) * plan_.decimation();
    deliver(plan_.span_start(first_span_) + plan_.bank.span_length() / 2, FrequencyAxis{first_hz, bin_hz, step});
    spans_ = 0;
  }

 private:
  void add(const Span& span, std::span<const float> rows) override {
    if (span.number / average_ != first_span_ / average_) flush();
    if (spans_++ == 0) {
      first_span_ = span.number;
      power_.assign(rows.size(), 0);
    }
    const std::uint32_t length = plan_.bank.length;
    const float factor = scale(span);
    for (std::size_t row = 0; row < rows.size(); row += length) {
      for (std::uint32_t b = 0; b < length; ++b) power_[row + b] += factor * rows[row + transform_bin(b, length)];
    }
    if ((span.number + 1) % average_ == 0) flush();
  }

  std::int64_t first_span_ = 0;
  std::int64_t spans_ = 0;
};

/// Averages runs of cells. A run that one frame leaves open is completed by the next, if that follows without a gap.
class SeriesReader final : public ArrayReader {
 public:
  using ArrayReader::ArrayReader;

  void flush() override {}

 private:
  void add(const Span& span, std::span<const float> rows) override {
    const std::int64_t cells = plan_.bank.cells;
    const std::int64_t start = plan_.span_start(span.number);
    if (start != end_) {
      open_sums_.assign(trials_.size(), 0);
      open_cells_ = 0;
    }
    end_ = start + cells;
    const std::int64_t points = (open_cells_ + cells) / average_;
    const double factor = scale(span);
    power_.clear();
    for (std::size_t row = 0; row < trials_.size(); ++row) {
      std::int64_t filled = open_cells_;
      for (const float cell : rows.subspan(row * cells, cells)) {
        open_sums_[row] += factor * cell;
        if (++filled < average_) continue;
        power_.push_back(static_cast<float>(open_sums_[row] / static_cast<double>(average_)));
        open_sums_[row] = 0;
        filled = 0;
      }
    }
    if (points > 0) deliver(start - open_cells_, TimeAxis{average_ * plan_.decimation()});
    open_cells_ = (open_cells_ + cells) % average_;
  }

  std::int64_t end_ = -1;
  std::vector<double> open_sums_;
  std::int64_t open_cells_ = 0;
};

}  // namespace

std::unique_ptr<SpanReader> make_array_reader(const SearchPlan& plan, const EpochContext& context) {
  if (plan.bank.rows_are_spectra()) return std::make_unique<SpectrumReader>(plan, context);
  return std::make_unique<SeriesReader>(plan, context);
}

}  // namespace dechirp
