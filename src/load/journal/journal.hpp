#pragma once

#include <functional>
#include <span>
#include <string>

#include "base/uncopyable.hpp"
#include "load/request_stats.hpp"
#include "sys/descriptor.hpp"

namespace infermeter::load {

/// A line of text for each request, from which an interrupted run's result is made again.
class Journal : Uncopyable {
 public:
  struct Replay {
    std::function<void(std::size_t case_index, const Layout&)> on_layout;
    std::function<void(const RequestPlace&, const Reply&)> on_request;
    std::function<void(std::size_t contender, const std::string& model)> on_model;
    std::function<void(std::size_t case_index, std::size_t contender)> on_retry;
    std::function<void(std::size_t case_index, std::size_t contender, const RateTrial&)> on_trial;
  };

  /// Keeps other runs from the journal at `path` for as long as the result is held, and refuses to
  /// go on if one has it. An empty file is made if there is none.
  [[nodiscard]] static Descriptor claim(const std::string& path);

  /// Starts a new journal for the job that `digest` stands for.
  Journal(std::string path, const std::string& digest);
  /// Reads an existing one up to its last whole line, and continues it.
  Journal(std::string path, const Replay& replay);
  ~Journal() { flush(); }

  /// Returns the digest of the job whose journal is at `path`, or nothing if that is no journal.
  [[nodiscard]] static std::string digest_in(const std::string& path);

  /// Returns what the last run of that journal had found out from the servers, if anything.
  [[nodiscard]] static std::string preparation_in(const std::string& path);

  void add_preparation(const std::string& json);
  void add(std::size_t case_index, const Layout& layout);
  void add(std::size_t case_index, std::size_t contender, const RateTrial& trial);
  void add_models(std::span<const std::string> by_contender);
  /// The failures that a contender ended with are taken back, to be sent again.
  void add_retry(std::size_t case_index, std::size_t contender);
  /// Writes the line at once, unless lines come so fast that a write for each would slow the
  /// client.
  void add(const RequestPlace& place, const Reply& reply);
  void flush();
  /// Returns why the journal is no longer written, if it is not. The run goes on without it.
  [[nodiscard]] const std::string& failure() const { return failure_; }

 private:
  std::string path_;
  Descriptor file_;
  std::string pending_;
  Seconds since_flush_{};
  std::string failure_;
};

}  // namespace infermeter::load
