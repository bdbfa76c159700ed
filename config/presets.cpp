#include "config/presets.hpp"

#include <fmt/core.h>

#include "config/hints.hpp"
#include "config/preset_texts.hpp"
#include "dechirp/error.hpp"

namespace dechirp {

std::string_view preset_text(std::string_view name) {
  config::Words names;
  for (const auto& [known, text] : kPresetTexts) {
    if (known == name) return text;
    names.push_back(known);
  }
  throw InputError(fmt::format("there is no preset \"{}\".\n{}", config::shown(name), config::suggest(name, names)));
}

Configuration load_configuration(const ConfigOptions& options) {
  if (!options.file.empty() + !options.preset.empty() + !options.toml.empty() != 1) {
    throw InputError("one configuration is required.\nGive either --config FILE or --preset NAME.");
  }
  Configuration configuration = options.file.empty()
                                    ? Configuration(options.preset.empty() ? options.toml : preset_text(options.preset),
                                                    options.name(), options.overrides)
                                    : Configuration::load(options.file, options.overrides);
  if (!options.stream.empty()) configuration.choose_stream(options.stream);
  return configuration;
}

}  // namespace dechirp
