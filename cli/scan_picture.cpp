#include "cli/scan_picture.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <numbers>
#include <stdexcept>

#include "cli/cairo.hpp"
#include "dechirp/error.hpp"
#include "io/recordings/readers/container.hpp"
#include "io/recordings/readers/file_name.hpp"
#include "io/sinks/signal_words.hpp"

namespace dechirp {
namespace {

struct PixelBox {
  double left = 0;
  double top = 0;
  double width = 0;
  double height = 0;

  [[nodiscard]] double right() const { return left + width; }
  [[nodiscard]] double bottom() const { return top + height; }
  [[nodiscard]] bool meets(const PixelBox& other) const {
    return left < other.right() && other.left < right() && top < other.bottom() && other.top < bottom();
  }
};

using Colour = std::array<double, 3>;
constexpr int kPictureWidth = 1000;
constexpr int kPictureHeight = 480;
constexpr PixelBox kPlotBox{84, 32, 900, 400};
constexpr Colour kInk{0.1, 0.1, 0.1};
constexpr Colour kChirpColour{1, 0.62, 0.2};
constexpr Colour kCarrierColour{0.55, 1, 0.55};

using Surface = std::shared_ptr<cairo_surface_t>;
Surface own_surface(cairo_surface_t* surface) {
  return {surface, [](cairo_surface_t* owned) { cairo_surface_destroy(owned); }};
}

/// [bin from the highest][column], in shades from the noise to the strongest signals. Few shades keep the file small.
std::vector<std::uint32_t> shade(const scan::Waterfall& waterfall) {
  constexpr std::array<Colour, 3> kRamp{{{10, 14, 36}, {50, 110, 190}, {245, 250, 255}}};
  constexpr double kShades = 24;
  std::vector<double> levels_db;
  for (std::size_t bin = waterfall.bins(); bin-- > 0;) {
    for (std::size_t column = 0; column < waterfall.columns(); ++column) {
      levels_db.push_back(10 * std::log10(waterfall.power(column, bin) + 1e-30));
    }
  }
  std::vector<double> sorted = levels_db;
  std::erase_if(sorted, [](double level) { return level < -299; });
  if (sorted.empty()) sorted = {0};
  std::ranges::sort(sorted);
  const double top = sorted[sorted.size() * 9995 / 10000];
  const double floor = std::max(sorted[sorted.size() / 2], top - 70);
  std::vector<std::uint32_t> pixels;
  for (const double level : levels_db) {
    const double place =
        2 * std::round(kShades * std::clamp((level - floor) / std::max(top - floor, 12.0), 0.0, 1.0)) / kShades;
    const std::size_t low = place < 1 ? 0 : 1;
    std::uint32_t pixel = 0;
    for (std::size_t part = 0; part < 3; ++part) {
      pixel = pixel << 8 |
              static_cast<std::uint32_t>(std::lerp(kRamp.at(low).at(part), kRamp.at(low + 1).at(part), place - low));
    }
    pixels.push_back(pixel);
  }
  return pixels;
}

/// An axis's marks: a round step, in the unit that suits its numbers.
struct AxisMarks {
  AxisMarks(double first, double last, const std::string& base_unit) {
    constexpr std::array kPrefixes{"n", "u", "m", "", "k", "M", "G"};
    const int thousands =
        std::clamp(static_cast<int>(std::floor(std::log10(std::max(std::abs(first), std::abs(last))) / 3)), -3,
                   base_unit == "s" ? 0 : 3);
    const double scale = std::pow(1000, thousands);
    unit = kPrefixes.at(thousands + 3) + base_unit;
    const double rough = (last - first) / 8;
    const double decade = std::pow(10, std::floor(std::log10(rough)));
    const double step = decade * (rough > 5 * decade ? 10 : rough > 2 * decade ? 5 : 2);
    const int digits = std::max(0, static_cast<int>(std::ceil(-std::log10(step / scale) - 1e-9)));
    for (int i = 0; i < 10; ++i) {
      const double value = (std::ceil(first / step) + i) * step;
      if (value <= last) marks.emplace_back(value, fmt::format("{:.{}f}", value / scale, digits));
    }
  }

  std::string unit;
  std::vector<std::pair<double, std::string>> marks;
};

class ScanPicture {
 public:
  ScanPicture(cairo_surface_t* surface, const ScanAxes& axes, const scan::Waterfall& waterfall)
      : owner_(cairo_create(surface), [](cairo_t* owned) { cairo_destroy(owned); }),
        start_s_(static_cast<double>(axes.first_index) / axes.decimation / axes.sample_rate_hz),
        length_s_(std::max<std::size_t>(waterfall.columns(), 1) * waterfall.column_samples() / axes.sample_rate_hz),
        low_hz_(axes.middle_hz - axes.sample_rate_hz / 2),
        width_hz_(axes.sample_rate_hz) {
    use({1, 1, 1});
    cairo_paint(pen_);
    cairo_set_font_size(pen_, 13);
    cairo_set_line_width(pen_, 1);
    if (waterfall.columns() > 0) draw_waterfall(waterfall);
  }

  /// The title comes last, as Cairo draws nothing more after text that is not UTF-8.
  void draw_axes(const std::string& title) {
    use(kInk);
    const AxisMarks times(start_s_, start_s_ + length_s_, "s");
    for (const auto& [time_s, text] : times.marks) {
      line({x(time_s), kPlotBox.bottom(), 0, 5});
      write(text, x(time_s), kPlotBox.bottom() + 19, 0.5);
    }
    write("Time (" + times.unit + ")", kPlotBox.left + kPlotBox.width / 2, kPlotBox.bottom() + 38, 0.5);
    const AxisMarks frequencies(low_hz_, low_hz_ + width_hz_, "Hz");
    for (const auto& [hz, text] : frequencies.marks) {
      line({kPlotBox.left - 5, y(hz), 5, 0});
      write(text, kPlotBox.left - 8, y(hz) + 4, 1);
    }
    cairo_save(pen_);
    cairo_rotate(pen_, -std::numbers::pi / 2);
    write("Frequency (" + frequencies.unit + ")", -kPlotBox.top - kPlotBox.height / 2, 16, 0.5);
    cairo_restore(pen_);
    write(title, kPlotBox.left, kPlotBox.top - 11, 0);
  }

  /// Chirps are labelled before carriers, and the strong before the weak, for as long as there is room.
  void draw_signals(std::span<const Signal> signals) {
    cairo_save(pen_);
    cairo_rectangle(pen_, kPlotBox.left, kPlotBox.top, kPlotBox.width, kPlotBox.height);
    cairo_clip(pen_);
    std::vector<const Signal*> shown;
    for (const Signal& signal : signals) {
      if (signal.epoch == 0) shown.push_back(&signal);
    }
    std::ranges::sort(shown, {},
                      [](const Signal* each) { return std::pair(each->class_name == "carrier", -each->snr_db); });
    for (const Signal* signal : shown) mark(*signal);
    for (const Signal* signal : shown) label(*signal);
    cairo_restore(pen_);
  }

 private:
  [[nodiscard]] double x(double time_s) const {
    return kPlotBox.left + kPlotBox.width * (time_s - start_s_) / length_s_;
  }
  [[nodiscard]] double y(double hz) const { return kPlotBox.bottom() - kPlotBox.height * (hz - low_hz_) / width_hz_; }
  [[nodiscard]] static Colour colour_of(const Signal& signal) {
    return signal.class_name == "carrier" ? kCarrierColour : kChirpColour;
  }

  [[nodiscard]] PixelBox box_of(const Signal& signal) const {
    constexpr double kRoom = 4;
    const double left = x(signal.start_s) - kRoom;
    const double top = y(signal.high_hz()) - kRoom;
    return {left, top, x(signal.end_s()) + kRoom - left, y(signal.low_hz()) + kRoom - top};
  }

  void use(Colour colour, double opacity = 1) { cairo_set_source_rgba(pen_, colour[0], colour[1], colour[2], opacity); }

  void line(PixelBox across) {
    cairo_move_to(pen_, across.left, across.top);
    cairo_line_to(pen_, across.right(), across.bottom());
    cairo_stroke(pen_);
  }

  double width_of(const std::string& text) {
    cairo_text_extents_t extents{};
    cairo_text_extents(pen_, text.c_str(), &extents);
    return extents.x_advance;
  }

  /// `anchor` is the share of the text that lies left of the place.
  void write(const std::string& text, double left, double baseline, double anchor) {
    cairo_move_to(pen_, left - anchor * width_of(text), baseline);
    cairo_show_text(pen_, text.c_str());
  }

  void draw_waterfall(const scan::Waterfall& waterfall) {
    pixels_ = shade(waterfall);
    const auto columns = static_cast<int>(waterfall.columns());
    const auto bins = static_cast<int>(waterfall.bins());
    const Surface image = own_surface(cairo_image_surface_create_for_data(
        reinterpret_cast<unsigned char*>(pixels_.data()), CAIRO_FORMAT_RGB24, columns, bins, 4 * columns));
    cairo_save(pen_);
    cairo_translate(pen_, kPlotBox.left, kPlotBox.top);
    cairo_scale(pen_, kPlotBox.width / columns, kPlotBox.height / bins);
    cairo_set_source_surface(pen_, image.get(), 0, 0);
    cairo_paint(pen_);
    cairo_restore(pen_);
  }

  /// The track is dotted, so that the signal shows through. That of a faint chirp is all that there is to see.
  void mark(const Signal& signal) {
    constexpr std::array kDots{2.0, 5.0};
    const PixelBox box = box_of(signal);
    use(colour_of(signal));
    cairo_rectangle(pen_, std::floor(box.left) + 0.5, std::floor(box.top) + 0.5, std::ceil(box.width),
                    std::ceil(box.height));
    cairo_stroke(pen_);
    if (signal.class_name != "chirp") return;
    cairo_set_dash(pen_, kDots.data(), kDots.size(), 0);
    for (const TrackPoint& point : signal.track) cairo_line_to(pen_, x(point.time_s), y(point.frequency_hz));
    cairo_stroke(pen_);
    cairo_set_dash(pen_, nullptr, 0, 0);
  }

  void label(const Signal& signal) {
    constexpr double kHeight = 18;
    constexpr std::size_t kMostLabels = 24;
    if (labels_.size() == kMostLabels) return;
    std::string text =
        signal.class_name + "  " + (signal.class_name == "carrier" ? frequency_words(signal) : rate_words(signal));
    if (signal.period_s) text += "  " + repeat_words(signal);
    const PixelBox box = box_of(signal);
    const double width = width_of(text) + 8;
    const double left = std::max(std::min(box.left, kPlotBox.right() - width), kPlotBox.left);
    for (const double top : {box.top - kHeight - 1, box.bottom() + 2, box.top + 2}) {
      const PixelBox place{left, top, width, kHeight};
      const bool is_taken = std::ranges::any_of(labels_, [&](const PixelBox& other) { return other.meets(place); });
      if (is_taken || place.top < kPlotBox.top || place.bottom() > kPlotBox.bottom()) continue;
      use({0, 0, 0}, 0.7);
      cairo_rectangle(pen_, place.left, place.top, place.width, place.height);
      cairo_fill(pen_);
      use(colour_of(signal));
      write(text, left + 4, top + 13, 0);
      return labels_.push_back(place);
    }
  }

  std::vector<std::uint32_t> pixels_;
  std::shared_ptr<cairo_t> owner_;
  cairo_t* pen_ = owner_.get();
  double start_s_;
  double length_s_;
  double low_hz_;
  double width_hz_;
  std::vector<PixelBox> labels_;
};

}  // namespace

void check_picture(const std::string& path) {
  const std::string extension = lower_case_extension(path);
  if (extension != ".png" && extension != ".svg" && extension != ".pdf") {
    throw InputError(fmt::format("--plot is \"{}\", but must end in .png, .svg or .pdf.", printable(path)));
  }
  cairo_library.find("cairo_create");
}

void draw_scan(const std::string& path, const std::string& title, const ScanReport& report,
               std::span<const Signal> signals) {
  const std::string extension = lower_case_extension(path);
  const Surface surface = own_surface(
      extension == ".svg"   ? cairo_svg_surface_create(path.c_str(), kPictureWidth, kPictureHeight)
      : extension == ".pdf" ? cairo_pdf_surface_create(path.c_str(), kPictureWidth, kPictureHeight)
                            : cairo_image_surface_create(CAIRO_FORMAT_RGB24, kPictureWidth, kPictureHeight));
  ScanPicture picture(surface.get(), report.axes, report.waterfall.value());
  picture.draw_signals(signals);
  picture.draw_axes(printable(title));
  const bool failed =
      extension == ".png" && cairo_surface_write_to_png(surface.get(), path.c_str()) != CAIRO_STATUS_SUCCESS;
  cairo_surface_finish(surface.get());
  if (failed || cairo_surface_status(surface.get()) != CAIRO_STATUS_SUCCESS)
    throw std::runtime_error(path + " could not be written");
}

}  // namespace dechirp
