#pragma once

#include <optional>
#include <string_view>

namespace dechirp::http {

struct PageFile {
  std::string_view content_type;
  std::string_view text;
};

/// The file page/NAME, which the build embeds.
std::optional<PageFile> page_file(std::string_view name);

}  // namespace dechirp::http
