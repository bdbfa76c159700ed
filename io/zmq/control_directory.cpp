#include "io/zmq/control_directory.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <optional>
#include <sstream>
#include <system_error>

#include "dechirp/error.hpp"
#include "io/zmq/unix_socket.hpp"

namespace dechirp {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kControlExtension = ".ctl";

std::optional<fs::path> chosen_runtime_folder() {
  const char* folder = std::getenv("DECHIRP_RUNTIME_DIR");
  return folder != nullptr && *folder != '\0' ? std::optional<fs::path>(folder) : std::nullopt;
}

/// Unlike $XDG_RUNTIME_DIR, it is the same in a shell and in cron, and outlasts a logout.
fs::path own_runtime_folder() { return fmt::format("/tmp/dechirp-{}", geteuid()); }

/// Anyone can make a folder in /tmp, and could then pose as the service.
bool is_private_folder(const fs::path& folder) {
  struct stat facts {};
  return lstat(folder.c_str(), &facts) == 0 && S_ISDIR(facts.st_mode) && facts.st_uid == geteuid() &&
         (facts.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

fs::path make_runtime_folder() {
  const std::optional<fs::path> chosen = chosen_runtime_folder();
  fs::path folder = chosen.value_or(own_runtime_folder());
  const bool exists = mkdir(folder.c_str(), S_IRWXU) == 0 || errno == EEXIST;
  if (!exists || (!chosen && !is_private_folder(folder))) {
    throw InputError(fmt::format("cannot keep a control socket in {}: {}.\nSet service.control or DECHIRP_RUNTIME_DIR.",
                                 folder.string(),
                                 exists ? "it is not this user's alone" : std::generic_category().message(errno)));
  }
  return folder;
}

std::vector<fs::path> sorted_entries(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    entries.push_back(entry->path());
  }
  std::ranges::sort(entries);
  return entries;
}

std::vector<fs::path> runtime_folders() {
  if (const std::optional<fs::path> chosen = chosen_runtime_folder()) return {*chosen};
  std::vector<fs::path> folders;
  if (is_private_folder(own_runtime_folder())) folders.push_back(own_runtime_folder());
  for (const fs::path& folder : sorted_entries("/run")) {
    const std::string name = folder.filename().string();
    if (name == "dechirp" || name.starts_with("dechirp@")) folders.push_back(folder);
  }
  return folders;
}

/// Each word ends in a zero byte, which no argument can hold.
std::string encode_card(const ServiceCard& card) {
  std::string text = fs::absolute(card.config).string() + '\0';
  for (const std::string& assignment : card.overrides) text += assignment + '\0';
  return text;
}

ServiceCard decode_card(const std::string& text) {
  std::istringstream words(text);
  ServiceCard card;
  std::string word;
  if (std::getline(words, word, '\0')) card.config = word;
  while (std::getline(words, word, '\0')) card.overrides.push_back(word);
  return card;
}

}  // namespace

std::unique_ptr<ControlListener> claim_control_socket(const fs::path& path, const ServiceCard& card) {
  if (!path.empty()) {
    if (auto listener = ControlListener::claim(path, encode_card(card))) return listener;
    throw std::runtime_error(
        fmt::format("cannot make the control socket {}: another program listens there.\n"
                    "Stop it, or give this service its own service.control.",
                    path.string()));
  }
  // A socket's whole path must fit in 107 bytes.
  constexpr std::size_t kLongestName = 48;
  constexpr int kMostNamesakes = 1000;
  const std::string stem = (make_runtime_folder() / card.config.stem().string().substr(0, kLongestName)).string();
  for (int number = 1; number <= kMostNamesakes; ++number) {
    const std::string suffix = number == 1 ? "" : fmt::format(".{}", number);
    const fs::path candidate = fmt::format("{}{}{}", stem, suffix, kControlExtension);
    if (auto listener = ControlListener::claim(candidate, encode_card(card))) return listener;
  }
  throw InputError(fmt::format("cannot lock any control socket named {}.\nSet service.control.", stem));
}

std::vector<RunningService> list_running_services() {
  std::vector<RunningService> services;
  for (const fs::path& folder : runtime_folders()) {
    for (const fs::path& socket : sorted_entries(folder)) {
      if (socket.extension() != kControlExtension) continue;
      const Listening access = probe_unix_socket(socket);
      if (access == Listening::absent) continue;
      services.push_back(
          {socket.stem().string(), socket, access == Listening::open, decode_card(read_control_card(socket))});
    }
  }
  return services;
}

}  // namespace dechirp
