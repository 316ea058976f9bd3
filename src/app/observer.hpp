#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/secrets.hpp"
#include "base/uncopyable.hpp"
#include "model/result.hpp"

namespace infermeter {

/// A running job talks through this to whoever started it. Only subclasses listen.
class Observer : public Interface {
 public:
  /// An empty `done` leaves the share of the job that is done as it was.
  virtual void progress(const std::string& /*activity*/, std::optional<double> /*done*/) {}
  /// Says that a long step is still going.
  virtual void tick() {}
  /// Tells of a choice that was made for the user.
  virtual void notice(const std::string& /*text*/) {}
  virtual void model_printed(const std::string& /*text*/) {}
  /// Names a file that the job reads, and so must not be written.
  virtual void reads(const std::string& /*path*/) {}
  /// Holds what must be kept out of files and messages. The job adds those that it finds.
  virtual Secrets& secrets() { return secrets_; }
  /// Marks a moment at which saving disturbs nothing. `so_far` is costly, so call it only to save.
  virtual void checkpoint(const std::function<Result()>& /*so_far*/) {}

 private:
  Secrets secrets_;
};

}  // namespace infermeter
