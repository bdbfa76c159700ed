#include "io/zmq/keys.hpp"

#include <fmt/core.h>

#include "cli/commands.hpp"
#include "dechirp/error.hpp"

namespace dechirp {
namespace {

struct KeysOptions {
  std::string name;
};

int run_keys(const KeysOptions& options) {
  std::filesystem::path stem = options.name;
  if (stem.extension() == ".key" || stem.extension() == ".key_secret") stem.replace_extension();
  if (!stem.has_filename()) {
    throw InputError(
        fmt::format("\"{}\" does not name the keys.\nGive a name, such as alice or keys/alice.", options.name));
  }
  write_certificates(stem.string(), make_certificate());
  fmt::print("{0}.key         public: give it to the other side\n{0}.key_secret  secret: keep it here\n",
             stem.string());
  return kExitDone;
}

}  // namespace

void add_keys(Command& program) {
  Command command = program.subcommand("keys", "Make a pair of CURVE keys for the service or for a client");
  KeysOptions& options = command.runs(run_keys);
  command.required("name", options.name, "Writes NAME.key and NAME.key_secret, and never over another file");
}

}  // namespace dechirp
