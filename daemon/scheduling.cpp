#include "daemon/scheduling.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <thread>

#include "dechirp/error.hpp"

namespace dechirp {
namespace {

void pin_to_cpus(const std::vector<std::uint32_t>& cpus) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const std::uint32_t cpu : cpus) CPU_SET(cpu, &set);
  // The kernel quietly leaves out the CPUs that it cannot give, unless that is all of them.
  if (sched_setaffinity(0, sizeof set, &set) != 0 || sched_getaffinity(0, sizeof set, &set) != 0) CPU_ZERO(&set);
  for (const std::uint32_t cpu : cpus) {
    if (CPU_ISSET(cpu, &set)) continue;
    throw InputError(
        fmt::format("service.cpus names CPU {}, which this process cannot have.\n"
                    "CPUs count from 0, and this machine has {}.",
                    cpu, std::thread::hardware_concurrency()));
  }
}

std::vector<pid_t> socket_threads() {
  std::vector<pid_t> threads;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    if (name.starts_with("ZMQbg/IO") || name.starts_with("udp/"))
      threads.push_back(std::stoi(task.path().filename().string()));
  }
  return threads;
}

std::vector<pid_t> data_path_threads() {
  // The input's and the output's. Each takes its name when it first runs, which may not have happened yet.
  constexpr std::size_t kSocketThreads = 2;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  while (socket_threads().size() < kSocketThreads && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  std::vector<pid_t> threads = socket_threads();
  threads.push_back(gettid());
  return threads;
}

}  // namespace

void tune_process(const ServiceSettings& service) {
  // By default the kernel may stretch each short sleep on a device by 50 us.
  prctl(PR_SET_TIMERSLACK, 1000UL);
  // Each stream has a dozen descriptors, and the usual soft limit is there only for programs that call select.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  if (!service.cpus.empty()) pin_to_cpus(service.cpus);
}

void raise_priority(const ServiceSettings& service) {
  if (service.realtime_priority == 0) return;
  const sched_param priority{.sched_priority = static_cast<int>(service.realtime_priority)};
  // ZeroMQ has an option for its threads' priority, but aborts if that is refused.
  for (const pid_t thread : data_path_threads()) {
    if (sched_setscheduler(thread, SCHED_FIFO | SCHED_RESET_ON_FORK, &priority) == 0) continue;
    throw InputError(
        fmt::format("service.realtime_priority {0} was refused: {1}.\n"
                    "Allow it with `ulimit -r {0}`, or LimitRTPRIO={0} in the unit.",
                    service.realtime_priority, std::generic_category().message(errno)));
  }
}

}  // namespace dechirp
