#include "program/stop_signal.hpp"

#include <pthread.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "program/program.hpp"

namespace dechirp {
namespace {

constexpr std::chrono::milliseconds kGrace{1900};

}  // namespace

StopSignal::StopSignal(std::function<void()> on_stop, std::function<void()> on_hangup) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  if (on_hangup) sigaddset(&signals, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  thread_ = std::thread([this, signals, on_stop = std::move(on_stop), on_hangup = std::move(on_hangup),
                         finished = finished_.get_future()] {
    int number = 0;
    while (sigwait(&signals, &number) == 0 && number == SIGHUP) on_hangup();
    if (finished.wait_for(std::chrono::seconds(0)) == std::future_status::ready) return;
    raised_ = true;
    on_stop();
    if (finished.wait_for(kGrace) == std::future_status::ready) return;
    std::fputs("Still busy 1.9 s after the signal to stop; exiting without finishing.\n", stderr);
    std::_Exit(kExitFailed);
  });
}

StopSignal::~StopSignal() {
  finished_.set_value();
  pthread_kill(thread_.native_handle(), SIGINT);
  thread_.join();
}

}  // namespace dechirp
