#include "convert/compile.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "backends/cpp/target.hpp"
#include "backends/kind.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "convert/revision.hpp"
#include "device/gpu.hpp"
#include "device/host.hpp"
#include "plan/launch.hpp"
#include "sys/files.hpp"
#include "sys/installation.hpp"
#include "sys/process.hpp"

namespace infermeter::convert {
namespace {

class Compilation {
 public:
  Compilation(const BackendSpec& spec, Seconds timeout, const std::function<void()>& on_wait)
      : spec_(spec),
        file_(cpp::kernel_target(spec.target).value().file),
        version_(backend_named(spec.backend).locate(spec.settings, nullptr).version),
        flags_(split_words(unquote(setting(spec.settings, "flags")), "flags")),
        timeout_(timeout),
        on_wait_(on_wait) {
    words_ = {"-std=c++20", "-O3", "-I" + installation().include_folder};
    is_nvcc_ = contains(version_, "Cuda compilation tools");
    if (spec.gpu) {
      const GpuInfo& gpu = survey_gpus().gpus.at(static_cast<std::size_t>(*spec.gpu));
      words_.push_back((is_nvcc_ ? "-arch=sm_" : "--cuda-gpu-arch=sm_") +
                       replace_all(gpu.compute_capability, ".", ""));
    } else {
      words_.emplace_back("-march=native");
    }
    for (const auto& [key, value] : spec.settings) {
      if (!key.starts_with("define.")) continue;
      // nvcc would end the value at a comma.
      const std::string text = replace_all(unquote(value), ",", is_nvcc_ ? "\\," : ",");
      words_.push_back(fmt::format("-D{}={}", key.substr(key.find('.') + 1), text));
    }
    // The user's flags come last, so that they overrule ours and their libraries are linked.
    add_source();
    words_.insert(words_.end(), flags_.begin(), flags_.end());
    if (std::ranges::any_of(words_, [](auto& word) { return word.starts_with("-M"); }))
      reject("flags: leave out -MD and its like, since infermeter asks for the headers itself");
  }

  /// Headers and static libraries are looked up every time, since a new one may hide an old one.
  [[nodiscard]] std::string recipe() const {
    std::set<std::string> files(words_.begin(), words_.end());
    const std::vector<std::string> headers = parse_dependencies(run({"-M"}));
    if (headers.empty())
      reject("the compiler lists no headers for -M; do its flags send that elsewhere?");
    files.insert(headers.begin(), headers.end());
    files.merge(static_libraries());
    std::string text = join(words_, "\n") + spec_.library + version_ + describe_cpu().model;
    for (const std::string& file : files) {
      const std::filesystem::path path =
          spec_.revision ? std::filesystem::path(spec_.revision->folder) / file : file.c_str();
      std::error_code ignored;
      if (!std::filesystem::is_regular_file(path, ignored)) continue;
      if (spec_.revision) require_from_revision(*spec_.revision, path);
      text += sha256(MappedFile(path, "a file of the kernel").bytes());
    }
    return text;
  }

  [[nodiscard]] std::string make(const std::string& library) const {
    std::ignore =
        is_nvcc_
            ? run({"-shared", "-Xcompiler=-fPIC,-fvisibility=hidden", "-Xlinker=--no-undefined",
                   "-o", library})
            : run({"-shared", "-fPIC", "-fvisibility=hidden", "-Wl,--no-undefined", "-o", library});
    return version_;
  }

 private:
  /// A compiler takes a file for source only if its extension is in small letters.
  void add_source() {
    const std::string path = file_.starts_with('-') ? "./" + file_ : file_;
    const std::string extension = std::filesystem::path(file_).extension();
    if (extension == lower(extension)) {
      words_.push_back(path);
    } else if (is_nvcc_) {
      words_.insert(words_.end(), {"-x", spec_.gpu ? "cu" : "c++", path});
    } else {
      words_.insert(words_.end(), {"-x", spec_.gpu ? "cuda" : "c++", path, "-x", "none"});
    }
  }

  /// Links nothing but the libraries of the flags, for which the linker says where it finds them.
  [[nodiscard]] std::set<std::string> static_libraries() const {
    std::vector<std::string> command;
    bool is_value = false;
    for (const std::string& word : flags_) {
      const auto starts = [&](const char* flag) { return word.starts_with(flag); };
      if (is_value || std::ranges::any_of(std::array{"-l", "-L", "-Wl,", "-Xlinker"}, starts))
        command.push_back(word);
      is_value = !is_value && (word == "-l" || word == "-L" || word == "-Xlinker");
    }
    if (command.empty()) return {};
    // nvcc wants a file to link, so it gets an archive without members.
    const TemporaryFolder scratch("a trial of the linker");
    const std::string start = std::filesystem::absolute(scratch.path()) / "empty";
    write_atomically(start + ".a", "!<arch>\n");
    command.insert(command.begin(),
                   {"-shared", "-Xlinker", "--trace", "-o", start + ".so", start + ".a"});
    std::set<std::string> archives;
    for (const std::string& line : split(call_compiler(command).output, '\n')) {
      if (line.ends_with(".a") && !line.starts_with(start)) archives.insert(line);
    }
    return archives;
  }

  [[nodiscard]] Finished call_compiler(std::vector<std::string> command) const {
    command.insert(command.begin(), spec_.library);
    if (spec_.revision) command.insert(command.begin(), {"env", "-C", spec_.revision->folder});
    return run_to_end(std::move(command), timeout_, on_wait_);
  }

  [[nodiscard]] std::string run(std::vector<std::string> command) const {
    command.insert(command.end(), words_.begin(), words_.end());
    Finished done = call_compiler(std::move(command));
    if (done.succeeded) return std::move(done.output);
    std::string message = done.errors.substr(0, limits::compiler_message_bytes);
    if (spec_.revision) message = replace_all(message, spec_.revision->tree + "/", "");
    fail(Cause::runtime, "it does not compile:\n{}", trim(message));
  }

  const BackendSpec& spec_;
  std::string file_;
  std::string version_;
  std::vector<std::string> flags_;
  Seconds timeout_;
  const std::function<void()>& on_wait_;
  bool is_nvcc_ = false;
  std::vector<std::string> words_;
};

}  // namespace

Artefact compile_kernel(const BackendSpec& spec, const Cache& cache, Seconds timeout,
                        const std::function<void()>& on_wait) {
  const Compilation compilation(spec, timeout, on_wait);
  const std::filesystem::path file = cpp::kernel_target(spec.target).value().file;
  return cache.get(compilation.recipe(), file.stem().string() + ".so",
                   [&](const std::string& library) { return compilation.make(library); });
}

std::vector<std::string> parse_dependencies(std::string_view rules) {
  std::vector<std::string> files;
  std::string word;
  bool in_target = true;
  for (std::size_t i = 0; i <= rules.size(); ++i) {
    const char c = i < rules.size() ? rules[i] : '\n';
    const char next = i + 1 < rules.size() ? rules[i + 1] : '\n';
    const bool continues = c == '\\' && next == '\n';
    if ((c == '\\' && (next == ' ' || next == '#')) || (c == '$' && next == '$')) {
      word += rules[++i];
    } else if (c != ' ' && c != '\t' && c != '\n' && !continues) {
      word += c;
    } else {
      if (!in_target && !word.empty()) files.push_back(word);
      in_target = c == '\n' || (in_target && !word.ends_with(':'));
      word.clear();
      i += continues ? 1 : 0;
    }
  }
  return files;
}

}  // namespace infermeter::convert
