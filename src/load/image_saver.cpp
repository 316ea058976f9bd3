#include "load/image_saver.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "base/error.hpp"
#include "sys/files.hpp"

namespace infermeter::load {
namespace {

std::string file_name_for(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return std::isalnum(c) == 0 && c != '=' && c != '-'; }, '_');
  return text.substr(0, 80);
}

}  // namespace

void save_images(LoadState& state, const RequestPlace& place, const Reply& reply,
                 const Secrets& secrets) try {
  const LoadPlan& plan = state.plan;
  std::filesystem::path folder = plan.image_folder;
  if (plan.cases.size() > 1) folder /= file_name_for(plan.cases[place.case_index].name);
  folder /= fmt::format("{}-{}", place.contender + 1,
                        file_name_for(secrets.scrub(plan.contenders[place.contender].name)));
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  for (std::size_t i = 0; i < reply.images.size(); ++i) {
    const auto path =
        folder / fmt::format("{:05}{}.{}", place.number + 1, i > 0 ? fmt::format("-{}", i + 1) : "",
                             reply.images[i].extension);
    std::filesystem::remove(path, ignored);
    // The write is not atomic, since waiting for the disk here would hold up other replies.
    append_to_file(path, reply.images[i].bytes);
  }
} catch (const Error& error) {
  state.image_failure = error.what();
}

}  // namespace infermeter::load
