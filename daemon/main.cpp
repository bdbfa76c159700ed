#include "daemon/service.hpp"
#include "program/program.hpp"
#include "program/trace_file.hpp"

int main(int argc, char** argv) {
  using namespace dechirp;
  return run_program("dechirpd", "Searches streams of samples, and publishes what it finds.", argc, argv,
                     [](Command& command) {
                       ServiceOptions& options = command.runs(run_service);
                       add_config_options(command, options.config);
                       add_trace_option(command, options.trace);
                       command.flag("--check", options.check_only, "Validate the configuration and exit");
                     });
}
