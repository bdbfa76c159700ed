#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/document.hpp"
#include "config/search.hpp"
#include "config/stream_facts.hpp"

namespace dechirp {

/// A TOML file with its `--set` arguments applied. Every member throws InputError, naming the place and a remedy.
class Configuration {
 public:
  static Configuration load(const std::filesystem::path& file, const std::vector<std::string>& overrides = {});
  /// `file` names the text in messages, and anchors the relative paths in it.
  Configuration(std::string_view toml, const std::filesystem::path& file,
                const std::vector<std::string>& overrides = {});

  /// The next two are of one stream, which must be chosen if there are several.
  void choose_stream(const std::string& name);
  /// What [input] says of the stream, for opening a recording.
  [[nodiscard]] StreamClaims claims() const;
  /// The facts of an opened recording replace those in [input]; a difference is logged.
  [[nodiscard]] Settings settings(SearchKinds kinds, const StreamFacts& recording = {}) const;
  /// Of every stream, for a service.
  [[nodiscard]] std::vector<Settings> streams(SearchKinds kinds) const;

 private:
  [[nodiscard]] std::size_t chosen_stream() const;
  [[nodiscard]] Settings read(std::size_t stream, const std::vector<std::string>& names, SearchKinds kinds,
                              const StreamFacts& recording) const;

  config::Node document_;
  std::filesystem::path folder_;
  std::string text_;
  std::vector<std::string> overrides_;
  std::optional<std::size_t> chosen_;
};

}  // namespace dechirp
