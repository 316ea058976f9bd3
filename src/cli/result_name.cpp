#include <fcntl.h>

#include <ctime>
#include <filesystem>
#include <optional>

#include "app/load/resume.hpp"
#include "app/output_formats.hpp"
#include "base/error.hpp"
#include "base/uncopyable.hpp"
#include "cli/job.hpp"
#include "sys/files.hpp"

namespace infermeter {
namespace {

/// Keeps other runs from a result's name, by a hidden file beside it. The result itself is not
/// created, so that bad input or a kill leaves none that is empty.
class NameReservation : Uncopyable {
 public:
  explicit NameReservation(const std::string& name)
      : marker_(std::filesystem::absolute("." + name + ".reserved")),
        file_(::open(marker_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)),
        // Any other failure is reported when the result is checked for being writable.
        refused_(!file_ && errno == EEXIST) {}
  ~NameReservation() {
    if (file_) ::unlink(marker_.c_str());
  }

  [[nodiscard]] bool refused() const { return refused_; }

 private:
  std::filesystem::path marker_;
  Descriptor file_;
  bool refused_;
};

std::string timestamped_result(const std::string& stem) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  std::array<char, 32> text{};
  const std::string stamp(text.data(), std::strftime(text.data(), text.size(), "%Y%m%d-%H%M%S",
                                                     ::localtime_r(&now, &local)));
  static std::optional<NameReservation> until_exit;
  for (int copy = 1;; ++copy) {
    std::string name =
        fmt::format("{}{}{}.json", stem, stamp, copy > 1 ? fmt::format("-{}", copy) : "");
    std::error_code ignored;
    // The order matters, because a run gives up its name only after it has saved its result.
    if (!until_exit.emplace(name).refused() && !std::filesystem::exists(name, ignored) &&
        !std::filesystem::exists(journal_path(name), ignored))
      return name;
  }
}

std::string last_result(const std::string& stem, const std::string& left_behind) {
  for (const std::filesystem::path path : files_starting_with(".", stem)) {
    const std::string name = path.filename();
    if (name.ends_with(left_behind)) return name.substr(0, name.find('.')) + ".json";
  }
  reject(
      "--resume: no run was interrupted in this folder; if that one had --output, give it again");
}

}  // namespace

std::string ensure_result_file(Arguments& arguments, const std::string& command,
                               const std::string& left_behind) {
  for (const std::string& output : arguments.all("--output")) {
    const Destination destination = parse_destination(output);
    if (destination.format->name == "json" && !is_stream(destination.path)) return destination.path;
  }
  const std::string stem = fmt::format("infermeter-{}-", command);
  return arguments.values["--output"].emplace_back(
      arguments.has("--resume") ? last_result(stem, left_behind) : timestamped_result(stem));
}

}  // namespace infermeter
