#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/secrets.hpp"
#include "model/result.hpp"

namespace infermeter {

/// How a running job talks to whoever started it.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  /// An empty `done` leaves the share of the job that is done as it was.
  virtual void progress(const std::string& activity, std::optional<double> done) = 0;
  /// A long step is still going.
  virtual void tick() = 0;
  /// A choice that was made for the user.
  virtual void notice(const std::string& text) = 0;
  virtual void model_printed(const std::string& text) = 0;
  /// A file that the job reads, and so must not be written.
  virtual void reads(const std::string& path) = 0;
  /// What must be kept out of files and messages. The job adds those that it finds.
  virtual Secrets& secrets() = 0;
  /// A moment at which saving disturbs nothing. `so_far` is costly, and is called only if needed.
  virtual void checkpoint(const std::function<Result()>& so_far) = 0;
};

/// For a job that nobody watches, such as a rank's other than the first.
class SilentObserver : public Observer {
 public:
  void progress(const std::string& /*activity*/, std::optional<double> /*done*/) override {}
  void tick() override {}
  void notice(const std::string& /*text*/) override {}
  void model_printed(const std::string& /*text*/) override {}
  void reads(const std::string& /*path*/) override {}
  Secrets& secrets() override { return secrets_; }
  void checkpoint(const std::function<Result()>& /*so_far*/) override {}

 private:
  Secrets secrets_;
};

}  // namespace infermeter
