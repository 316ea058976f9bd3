// One libFuzzer program for all targets. Without arguments it lists them.
//   fuzzer --target=NAME FOLDER [libFuzzer's flags]    adds the seeds to the folder and runs
//   fuzzer --target=NAME FILE                          repeats one input
#include <sys/mman.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>

#include "base/random.hpp"
#include "fuzz.hpp"
#include "sys/files.hpp"

namespace infermeter::fuzz {
namespace {

std::map<std::string_view, const Target*>& all_targets() {
  static std::map<std::string_view, const Target*> targets;
  return targets;
}

const Target* chosen = nullptr;

}  // namespace

Target::Target(std::string_view target_name, std::vector<std::string> first_inputs,
               void (*function)(std::string_view))
    : name(target_name), seeds(std::move(first_inputs)), run(function) {
  all_targets()[name] = this;
}

void require(bool holds, std::source_location where) {
  if (holds) return;
  fmt::print(stderr, "ERROR: the property at {}:{} does not hold\n", where.file_name(),
             where.line());
  std::abort();
}

std::vector<std::string_view> pieces_of(std::string_view text) {
  Random random(std::hash<std::string_view>{}(text));
  const std::size_t longest = 1U << random.below(10);
  std::vector<std::string_view> pieces;
  for (; !text.empty(); text.remove_prefix(pieces.back().size()))
    pieces.push_back(text.substr(0, 1 + random.below(longest)));
  return pieces;
}

std::string as_file(std::string_view bytes) {
  static const Descriptor file(::memfd_create("input", 0));
  require(::ftruncate(file.get(), 0) == 0 && ::lseek(file.get(), 0, SEEK_SET) == 0 &&
          write_all(file, bytes));
  return fmt::format("/proc/self/fd/{}", file.get());
}

}  // namespace infermeter::fuzz

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  using namespace infermeter::fuzz;
  for (const auto& [name, target] : all_targets()) {
    if (*argc == 1) fmt::print("{}\n", name);
    if (*argc > 2 && (*argv)[1] == fmt::format("--target={}", name)) chosen = target;
  }
  if (*argc == 1) std::exit(0);
  if (chosen == nullptr) {
    fmt::print(stderr, "usage: fuzzer --target=NAME FOLDER|FILE; without arguments, the names\n");
    std::exit(2);
  }
  const std::filesystem::path folder = (*argv)[2];
  for (std::size_t i = 0; is_directory(folder) && i < chosen->seeds.size(); ++i)
    std::ofstream(folder / fmt::format("seed-{}", i)) << chosen->seeds[i];
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  infermeter::fuzz::accepts([&] {
    infermeter::fuzz::chosen->run({data, size});
    return true;
  });
  return 0;
}
