#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace dechirp {

using FieldValue = std::variant<double, std::int64_t, std::string>;

/// One value that a kind of search reports. JSON, CSV, the terminal's table and the live page follow from it.
struct Field {
  /// In the order of FieldValue.
  enum class Type { real, whole, text };

  /// Its key in JSON, and its column in CSV.
  std::string_view name;
  Type type = Type::real;
  /// Such as "Hz/s", "pc/cm^3" or "samples".
  std::string_view unit{};
  /// For the title of an axis.
  std::string_view label{};
  /// Its part of a line in the terminal, as a format of {fmt}.
  std::string_view shown = " {}";
};

/// A kind of search, as its results show it.
struct Kind {
  std::string_view name;
  std::span<const Field> fields;
  /// The field that holds the trial, which is also the key that gives the trials' range.
  std::string_view trial;
  /// Where each trial is run for several named things, the text field that names one. Arrays list them in its plural.
  std::string_view row_label{};
  /// What its signals may have beyond the fields of its detections.
  std::span<const Field> signal_fields{};
};

/// The input samples that a signal takes up.
struct Extent {
  std::int64_t first = 0;
  std::int64_t samples = 0;
  /// Both 0 if it has no edges in frequency.
  double low_hz = 0;
  double high_hz = 0;
};

/// The cells above threshold that were joined into one detection.
struct Members {
  std::int64_t count = 0;
  /// The place of the strongest among the search's trials.
  std::int64_t trial = 0;
  /// The first and the last input sample that they cover, at the same reference as the detection's index.
  std::int64_t first = 0;
  std::int64_t last = 0;
};

struct Detection {
  std::string search;
  /// Lasts as long as the program.
  const Kind* kind = nullptr;
  std::int64_t epoch = 0;
  /// In input samples. Its kind says which point of the signal that is.
  std::int64_t index = 0;
  double time_s = 0;
  std::optional<std::int64_t> time_ns{};
  double snr_db = 0;
  double log10_p = 0;
  double valid_fraction = 1;
  /// One for each of its kind's fields. The last are left out where they are not known.
  std::vector<FieldValue> values{};
  Extent extent{};
  /// Why it is taken for interference, with `keep_vetoed`; empty for a true detection.
  std::string veto{};
  /// The signal's excess over the noise's standard deviation in the same cell: the radio astronomer's S/N.
  double sigma = 0;
  /// The name of the stream that it was found in.
  std::string stream = "input";
  /// From a search of spectra.
  std::optional<Members> members{};

  /// Null if its kind has no such field.
  [[nodiscard]] const FieldValue* find(std::string_view field) const {
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (kind->fields[i].name == field) return &values[i];
    }
    return nullptr;
  }
  /// These throw if its kind has no such field, or if that is of the other type.
  [[nodiscard]] const std::string& text(std::string_view field) const { return std::get<std::string>(at(field)); }
  [[nodiscard]] double number(std::string_view field) const {
    const auto* whole = std::get_if<std::int64_t>(&at(field));
    return whole != nullptr ? static_cast<double>(*whole) : std::get<double>(at(field));
  }

 private:
  [[nodiscard]] const FieldValue& at(std::string_view field) const {
    if (const FieldValue* value = find(field)) return *value;
    throw std::out_of_range("a detection of kind " + std::string(kind->name) + " has no " + std::string(field));
  }
};

}  // namespace dechirp
