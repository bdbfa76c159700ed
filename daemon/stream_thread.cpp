#include "daemon/stream_thread.hpp"

#include <pthread.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>

#include "daemon/http/health.hpp"

namespace dechirp {

StreamThread::StreamThread(Settings first, Outlets& outlets, Trace* trace, std::function<void()> on_news)
    : settings(std::make_shared<const Settings>(std::move(first))), on_news_(std::move(on_news)) {
  status_.name = settings->input.name;
  status_.endpoint = settings->input.endpoint;
  status_.input = settings->input;
  status_.input_silent = true;
  thread_ = std::thread([this, own = settings, &outlets, trace] { run(own, outlets, trace); });
}

StreamThread::~StreamThread() {
  stop();
  thread_.join();
}

void StreamThread::run(const std::shared_ptr<const Settings>& first, Outlets& outlets, Trace* trace) {
  Status last;
  try {
    StreamLoop loop(io_, first, outlets, trace, [this](Status status) {
      keep(std::move(status), State::running);
      on_news_();
    });
    loop_ = &loop;
    // Linux takes 15 letters.
    pthread_setname_np(pthread_self(), ("stream/" + first->input.name).substr(0, 15).c_str());
    keep(loop.status(), State::running);
    const auto stays = boost::asio::make_work_guard(io_);
    loop.tick();
    io_.run();
    last = loop.drain(hurried_);
  } catch (const std::exception& error) {
    const std::lock_guard lock(mutex_);
    failure_ = std::current_exception();
    last = status_;
    last.error = error.what();
    last.healthy = false;
    last.samples_dropped += std::exchange(last.samples_pending, 0);
  }
  keep(std::move(last), State::ended);
  if (failure()) on_news_();
}

void StreamThread::keep(Status status, State state) {
  const std::lock_guard lock(mutex_);
  status_ = std::move(status);
  state_ = state;
  has_run_ |= state == State::running;
}

void StreamThread::post(std::function<void(StreamLoop&)> task) {
  if (state() != State::ended) boost::asio::post(io_, [this, task = std::move(task)] { task(*loop_); });
}

std::shared_future<void> StreamThread::ask_for_status() {
  if (state() != State::running) return {};
  if (answer_.valid() && answer_.wait_for(Clock::duration::zero()) != std::future_status::ready) return {};
  const auto answered = std::make_shared<std::promise<void>>();
  answer_ = answered->get_future();
  asked_at_ = Clock::now();
  post([this, answered](StreamLoop& loop) {
    loop.tick();
    keep(loop.status(), State::running);
    answered->set_value();
  });
  return answer_;
}

Status StreamThread::status() const {
  const std::lock_guard lock(mutex_);
  Status status = status_;
  const bool owes_answer = answer_.valid() && answer_.wait_for(Clock::duration::zero()) != std::future_status::ready;
  if (state_ == State::running && owes_answer && Clock::now() > asked_at_ + http::kMaxStatusAge) status.healthy = false;
  return status;
}

StreamThread::State StreamThread::state() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

std::exception_ptr StreamThread::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

bool StreamThread::has_run() const {
  const std::lock_guard lock(mutex_);
  return has_run_;
}

}  // namespace dechirp
