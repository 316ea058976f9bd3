#include "app/saver.hpp"

#include <algorithm>
#include <array>

#include "sys/files.hpp"

namespace infermeter {

Saver::Saver(const std::vector<std::string>& outputs, std::string_view command) {
  for (const std::string& output : outputs) {
    const Destination destination = parse_destination(output);
    destination.format->require_command(command);
    for (const Destination& earlier : destinations_) {
      if (earlier.format != destination.format && same_file(earlier.path, destination.path))
        reject("'{}' is named as two different outputs", destination.path);
    }
    require_writable(destination.path);
    destinations_.push_back(destination);
  }
}

void Saver::protect(const std::string& input) const {
  for (const Destination& destination : destinations_) {
    if (same_file(input, destination.path))
      reject("--output would overwrite the input '{}'", input);
  }
}

void Saver::save_if_due(const std::function<Result()>& so_far) {
  using Clock = std::chrono::steady_clock;
  const auto start = Clock::now();
  if (destinations_.empty() || start < due_) return;
  const Result result = so_far();
  for (const Destination& destination : destinations_) {
    try {
      if (destination.format->appends || is_stream(destination.path)) continue;
      write_atomically(destination.path,
                       destination.format->render(std::array{Source{"", &result}}));
    } catch (const std::exception&) {
      continue;  // The final save tries again, and reports it.
    }
  }
  const auto end = Clock::now();
  due_ = end + std::max<Clock::duration>(std::chrono::seconds(1), 30 * (end - start));
}

std::vector<std::string> Saver::save(const Result& result) const {
  std::vector<std::string> messages;
  for (const Error& error : save(std::array{Source{"", &result}}))
    messages.emplace_back(error.what());
  return messages;
}

std::vector<Error> Saver::save(Sources sources) const {
  std::vector<Error> errors;
  for (const Destination& destination : destinations_) {
    std::optional<std::string> content;
    try {
      content = destination.format->render(sources);
      (destination.format->appends ? append_to_file : write_atomically)(destination.path, *content);
    } catch (const std::exception& error) {
      errors.emplace_back(cause_of(error), content ? std::string(error.what())
                                                   : fmt::format("'{}' was not written: {}",
                                                                 destination.path, error.what()));
    }
  }
  return errors;
}

}  // namespace infermeter
