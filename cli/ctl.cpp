#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "cli/commands.hpp"
#include "cli/status_summary.hpp"
#include "cli/terminal_text.hpp"
#include "config/configuration.hpp"
#include "dechirp/error.hpp"
#include "io/recordings/utc.hpp"
#include "io/zmq/control.hpp"
#include "io/zmq/control_directory.hpp"
#include "searches/kinds.hpp"
#include "signal/block.hpp"

namespace dechirp {
namespace {

namespace fs = std::filesystem;

struct CtlOptions {
  std::string instance;
  ConfigOptions config;
  std::string socket;
  std::optional<double> timeout_s;

  bool json = false;
  std::optional<double> index;
  std::string time;
  std::optional<std::uint32_t> epoch;
  std::optional<double> duration_s;
  std::string comment;
};

bool is_chosen(const RunningService& service, const CtlOptions& options) {
  if (!options.instance.empty()) return service.name == options.instance;
  if (options.config.file.empty()) return true;
  // Its card may be unreadable, and the name is enough to say what stands in the way.
  if (!service.permitted) return service.name == fs::path(options.config.file).stem();
  std::error_code ignored;
  const auto was_given = [&](const std::string& set) { return std::ranges::count(service.card.overrides, set) > 0; };
  return fs::weakly_canonical(service.card.config, ignored) ==
             fs::weakly_canonical(fs::absolute(options.config.file), ignored) &&
         std::ranges::all_of(options.config.overrides, was_given);
}

std::string list_services(const std::vector<RunningService>& services) {
  std::string text;
  for (const RunningService& service : services) {
    text += fmt::format("\n  {:<16} {}  {}", service.name, service.socket.string(), service.card.config.string());
    for (const std::string& assignment : service.card.overrides) text += " --set " + assignment;
  }
  return text;
}

fs::path find_control_socket(const CtlOptions& options) {
  const std::array choices{options.instance, options.config.file, options.socket};
  if (std::ranges::count(choices, "") < 2) throw InputError("give only one of --instance, --config and --socket.");
  if (options.config.file.empty() && !options.config.overrides.empty()) {
    throw InputError(
        "--set only helps --config to tell services apart.\nTo change a setting, edit the file and reload.");
  }
  if (!options.socket.empty()) return options.socket;

  const std::vector<RunningService> running = list_running_services();
  std::vector<RunningService> chosen = running;
  std::erase_if(chosen, [&](const RunningService& service) { return !is_chosen(service, options); });
  if (std::ranges::any_of(chosen, &RunningService::permitted)) {
    std::erase_if(chosen, [](const RunningService& service) { return !service.permitted; });
  }
  if (chosen.size() == 1) return chosen.front().socket;
  if (chosen.size() > 1) {
    throw InputError("several services are running. Choose one with --instance or --socket:" + list_services(chosen));
  }
  // The file is read last, since it may have been spoilt since its service started.
  if (!options.config.file.empty()) {
    const Settings settings =
        Configuration::load(options.config.file, options.config.overrides).streams(search_kinds()).front();
    if (!settings.service.control.empty()) return settings.service.control;
  }
  if (!running.empty()) throw std::runtime_error("no such service is running. These are:" + list_services(running));
  throw std::runtime_error(
      "no service is running.\nStart dechirpd. If it has its own service.control, give --config or --socket.");
}

ControlRequest make_control_request(ControlRequest::Command command, const CtlOptions& options) {
  ControlRequest request{.command = command,
                         .epoch = options.epoch,
                         .duration_s = options.duration_s,
                         .comment = options.comment,
                         .stream = options.config.stream};
  if (const std::optional<double> index = options.index) {
    if (*index < 0 || *index > static_cast<double>(kMaxIndex) || *index != std::floor(*index)) {
      throw InputError(fmt::format("--index is {}, but must be a whole number from 0 to {}.", *index, kMaxIndex));
    }
    request.index = static_cast<std::int64_t>(*index);
  }
  request.time_ns = parse_utc_ns(options.time);
  if (!options.time.empty() && !request.time_ns) {
    throw InputError(fmt::format("--time is \"{}\", but must be UTC, such as 2031-05-17T09:30:00.25Z.", options.time));
  }
  // What the service would refuse is wrong usage whether or not one is running.
  return parse_control_request(to_line(request));
}

int run_ctl(ControlRequest::Command command, const CtlOptions& options) {
  const bool is_status = command == ControlRequest::Command::status;
  const std::chrono::duration<double> timeout(options.timeout_s.value_or(is_status ? 10 : 300));
  if (timeout.count() <= 0) throw InputError("--timeout must be above 0.");
  const std::string request = to_line(make_control_request(command, options));
  const ControlReply reply =
      parse_control_reply(exchange_control_lines(find_control_socket(options), request, timeout));

  if (reply.result != ControlReply::Result::done) {
    const std::string why = without_control_characters(reply.detail, "\n");
    if (reply.result == ControlReply::Result::failed) throw std::runtime_error(why);
    throw InputError((command == ControlRequest::Command::reload ? "the old searches run on: " : "") + why);
  }
  const std::string text = !is_status     ? reply.detail + '\n'
                           : options.json ? reply.status + '\n'
                                          : summarise_status(reply.status);
  std::fputs(without_control_characters(text, "\n").c_str(), stdout);
  return kExitDone;
}

void add_service_choice(Command& command, CtlOptions& options) {
  command.option("-i,--instance", options.instance, "The service of NAME.toml, or the unit dechirp@NAME");
  command.option("-c,--config", options.config.file, "The service that was started with this file");
  command.option("--set", options.config.overrides, "With --config: one of that service's --set arguments; repeatable");
  command.option("--socket", options.socket, "The service at this control socket");
  command.option("--timeout", options.timeout_s, "Seconds to wait for the answer: 10 for a status, else 300");
}

}  // namespace

void add_ctl(Command& program) {
  Command ctl = program.subcommand("ctl", "Ask a running dechirpd for its status, a reload or a dump");
  const auto options = std::make_shared<CtlOptions>();
  add_service_choice(ctl, *options);
  const auto add_request = [&](ControlRequest::Command command, const char* name, const char* description) {
    Command request = ctl.subcommand(name, description);
    request.on_run([command, options] { return run_ctl(command, *options); });
    add_service_choice(request, *options);
    return request;
  };

  add_request(ControlRequest::Command::status, "status", "Print a summary of the service")
      .flag("--json", options->json, "Print one JSON object instead");
  add_request(ControlRequest::Command::reload, "reload", "Read the configuration again, and wait for the result");
  Command dump = add_request(ControlRequest::Command::dump, "dump", "Write recent samples to disk, and print the path");
  dump.option("--stream", options->config.stream, "Whose samples, if the service has several streams");
  dump.option("--index", options->index, "The sample in the middle. By default the dump ends at the latest");
  dump.option("--time", options->time, "The middle as UTC, such as 2031-05-17T09:30:00.25Z");
  dump.option("--epoch", options->epoch, "The epoch of --index; the default is the latest");
  dump.option("--duration", options->duration_s, "In seconds; the default is that of a detection's dump");
  dump.option("--comment", options->comment, "Text for the dump's metadata");
}

}  // namespace dechirp
