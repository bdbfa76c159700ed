#include "dumps/dump_queue.hpp"

#include <pthread.h>
#include <spdlog/spdlog.h>

#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <utility>

#include "dumps/dump_folder.hpp"
#include "program/workers.hpp"

namespace dechirp {

struct DumpQueue::Shared {
  Shared(const std::string& path, std::function<void()> on_outcome) : folder(path), wake(std::move(on_outcome)) {}

  void run() {
    // A limit on file size then fails the write instead of killing the service.
    sigset_t signals;
    sigfillset(&signals);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    pthread_setname_np(pthread_self(), "dumps");

    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [this] { return stopped || !waiting.empty(); });
      if (stopped) return;
      std::optional<Dump> dump = std::move(waiting.front());
      waiting.pop_front();
      writing = true;
      lock.unlock();
      DumpOutcome outcome = folder.store(*dump, stopped);
      dump.reset();
      lock.lock();
      writing = false;
      outcomes.push_back(std::move(outcome));
      for (std::string& name : folder.take_removed()) removed.push_back(std::move(name));
      has_outcomes = true;
      if (!stopped) wake();
      changed.notify_all();
    }
  }

  DumpFolder folder;
  std::function<void()> wake;
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Dump> waiting;
  bool writing = false;
  std::vector<DumpOutcome> outcomes;
  std::vector<std::string> removed;
  /// These two change under the lock, and are also read without it.
  std::atomic<bool> has_outcomes = false;
  std::atomic<bool> stopped = false;
};

DumpQueue::DumpQueue(const std::string& folder, std::function<void()> wake)
    : shared_(std::make_shared<Shared>(folder, std::move(wake))),
      writer_(program_workers().run([shared = shared_] { shared->run(); })) {}

DumpQueue::~DumpQueue() {
  std::unique_lock lock(shared_->mutex);
  shared_->stopped = true;
  shared_->changed.notify_all();
  lock.unlock();
  writer_.wait_for(std::chrono::milliseconds(100));
}

void DumpQueue::push(Dump dump) {
  const std::lock_guard lock(shared_->mutex);
  shared_->waiting.push_back(std::move(dump));
  shared_->changed.notify_all();
}

std::vector<DumpOutcome> DumpQueue::take_outcomes() {
  if (!shared_->has_outcomes) return {};
  const std::lock_guard lock(shared_->mutex);
  shared_->has_outcomes = false;
  for (const std::string& name : std::exchange(shared_->removed, {})) spdlog::info("removed {} for the quota", name);
  return std::exchange(shared_->outcomes, {});
}

void DumpQueue::wait_until_idle(std::chrono::milliseconds patience) {
  std::unique_lock lock(shared_->mutex);
  shared_->changed.wait_for(lock, patience, [this] { return shared_->waiting.empty() && !shared_->writing; });
}

}  // namespace dechirp
