#include "daemon/control_server.hpp"

// Boost 1.74's Asio needs this and does not include it.
#include <utility>

#include <algorithm>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <list>

#include "dechirp/error.hpp"

namespace dechirp {

class ControlServer::Clients {
 public:
  Clients(boost::asio::io_context& io, const ControlListener& listener, Handler handler)
      : acceptor_(io, Local(), listener.descriptor()), pause_(io), handler_(std::move(handler)) {
    accept();
  }
  /// The descriptor is the listener's to close.
  ~Clients() {
    Error ignored;
    acceptor_.release(ignored);
    for (const std::shared_ptr<Client>& client : clients_) client->socket.close(ignored);
  }
  Clients(const Clients&) = delete;
  Clients& operator=(const Clients&) = delete;

 private:
  using Local = boost::asio::local::stream_protocol;
  using Error = boost::system::error_code;

  /// The difference is room for a status, however many reloads and dumps are under way.
  static constexpr std::size_t kMostClients = 16;
  static constexpr std::ptrdiff_t kMostWaiting = 8;
  /// However fast clients come, they get a small share of the thread that the samples need.
  static constexpr std::chrono::milliseconds kBetweenClients{5};

  struct Client {
    Local::socket socket;
    /// Its request, and then its reply.
    std::string line{};
    /// For the service, as opposed to the service waiting for it.
    bool waiting = false;
  };

  void accept() {
    acceptor_.async_accept([this](Error error, Local::socket socket) {
      if (!error) admit(std::make_shared<Client>(Client{std::move(socket)}));
      pause_.expires_after(kBetweenClients);
      pause_.async_wait([this](Error) { accept(); });
    });
  }

  /// A stuck client needs no deadline: it costs nothing, and gives way when its place is wanted.
  void admit(const std::shared_ptr<Client>& client) {
    if (clients_.size() == kMostClients) {
      dismiss(*std::ranges::find_if(clients_, [](const auto& other) { return !other->waiting; }));
    }
    clients_.push_back(client);
    // One byte too many is enough for the parser to refuse it.
    boost::asio::async_read_until(client->socket,
                                  boost::asio::dynamic_buffer(client->line, kMaxControlRequestBytes + 1), '\n',
                                  [this, client](Error error, std::size_t length) {
                                    if (client->line.empty() || !client->socket.is_open()) return dismiss(client);
                                    if (!error) client->line.resize(length);
                                    serve(client);
                                  });
  }

  void serve(const std::shared_ptr<Client>& client) {
    const ControlAnswer answer = [this, weak = std::weak_ptr(client)](const ControlReply& reply) {
      if (const auto asker = weak.lock(); asker && asker->socket.is_open()) send(asker, reply);
    };
    try {
      const ControlRequest request = parse_control_request(client->line);
      if (request.command != ControlRequest::Command::status &&
          std::ranges::count_if(clients_, &Client::waiting) == kMostWaiting) {
        return answer({ControlReply::Result::failed, "too many reloads and dumps are under way.\nTry again later."});
      }
      client->waiting = true;
      handler_(request, answer);
    } catch (const InputError& error) {
      answer({ControlReply::Result::refused, error.what()});
    }
  }

  void send(const std::shared_ptr<Client>& client, const ControlReply& reply) {
    client->waiting = false;
    client->line = to_line(reply);
    boost::asio::async_write(client->socket, boost::asio::buffer(client->line),
                             [this, client](Error, std::size_t) { dismiss(client); });
  }

  /// By value, since the caller's may be the list's.
  void dismiss(std::shared_ptr<Client> client) {
    const std::shared_ptr<Client> leaving = std::move(client);
    Error ignored;
    leaving->socket.close(ignored);
    clients_.remove(leaving);
  }

  Local::acceptor acceptor_;
  boost::asio::steady_timer pause_;
  Handler handler_;
  /// Oldest first.
  std::list<std::shared_ptr<Client>> clients_;
};

ControlServer::ControlServer(boost::asio::io_context& io, const ControlListener& listener, Handler handler)
    : clients_(std::make_unique<Clients>(io, listener, std::move(handler))) {}

ControlServer::~ControlServer() = default;

}  // namespace dechirp
