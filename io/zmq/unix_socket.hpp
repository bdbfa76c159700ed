#pragma once

#include <filesystem>

#include "signal/descriptor.hpp"

// Unix stream sockets, which lie under both the control socket and ZeroMQ's ipc.
namespace dechirp {

/// One that never blocks. Throws std::system_error.
OwnedDescriptor open_unix_socket();

/// These return 0 or an errno.
int bind_to_path(const OwnedDescriptor& socket, const std::filesystem::path& path);
int connect_to_path(const OwnedDescriptor& socket, const std::filesystem::path& path);

/// Whether a program listens at a path. `forbidden` means that this user may not find out.
enum class Listening { absent, forbidden, open };
Listening probe_unix_socket(const std::filesystem::path& path);

}  // namespace dechirp
