#include "app/tune/keep_folder.hpp"

#include <filesystem>

#include "backends/cpp/target.hpp"
#include "convert/route.hpp"
#include "formats/archive.hpp"
#include "report/sources.hpp"
#include "sys/files.hpp"
#include "sys/installation.hpp"

namespace infermeter::tune {
namespace {

namespace fs = std::filesystem;

/// This file lists what `--keep` wrote, in the form that `sha256sum --check` reads.
constexpr const char* list_of_files = "infermeter.sha256";

std::string line_in_list(const std::string& name, std::string_view content) {
  return fmt::format("{}  {}\n", sha256(content), name);
}

/// A file that already has the `content` that is to be written loses nothing.
void require_ours(const fs::path& folder, const std::string& name,
                  std::optional<std::string_view> content = {}) {
  std::error_code ignored;
  if (!fs::exists(fs::symlink_status(folder / name, ignored))) return;
  const MappedFile present(folder / name, "--keep");
  if (present.bytes() == content ||
      contains(read_or_empty(folder / list_of_files), line_in_list(name, present.bytes())))
    return;
  reject_at({"--keep"},
            "--keep would replace '{}', which tune did not write or which has been changed; move "
            "it, or name another folder",
            (folder / name).string());
}

std::string with_keys(const std::string& target, const Settings& settings) {
  std::vector<std::string> keys;
  for (const auto& [key, value] : settings) keys.push_back(fmt::format("{}={}", key, value));
  return keys.empty() ? target : target + "@" + join(keys, ",");
}

/// A converted file is measured as it is, so the keys that made it are left out.
std::string repeat_script(const TunePlan& plan, const Entry& chosen, const std::string& model) {
  const ContenderPlan& baseline = plan.contenders[0];
  std::string contender = with_keys(baseline.target, chosen.setup.settings);
  if (chosen.setup.backend != "torch" && !cpp::kernel_target(baseline.target)) {
    const convert::Route route = convert::route_for({{}, baseline.target, chosen.setup.settings});
    Settings keys = chosen.setup.settings;
    std::erase_if(keys, [&](const auto& entry) {
      const std::string& key = entry.first;
      return convert::defines_model(key) || (key == "backend" && entry.second != "openvino") ||
             key == "quantize" || key == "wide" || key == "rev" || key.starts_with("build.") ||
             (key == "dtype" && !route.precision.empty());
    });
    contender = with_keys(model, keys);
  }
  std::vector<std::string> words{"infermeter", "run", with_keys(baseline.target, baseline.settings),
                                 contender, "--require-agreement"};
  words.insert(words.end(), plan.run_flags.begin(), plan.run_flags.end());
  if (chosen.record.batch)
    words.insert(words.end(), {"--batch", std::to_string(*chosen.record.batch)});
  return fmt::format(
      "#!/bin/sh\n# This repeats the verdict. Start it in the folder where tune was started.\n{} "
      "\"$@\"\n",
      command_text({.command = words}));
}

}  // namespace

void require_keep_folder(const std::string& folder) {
  if (folder.empty()) return;
  for (const char* name : {"settings.json", "load.py", "repeat.sh"}) require_ours(folder, name);
}

std::vector<std::string> fill_keep_folder(const TunePlan& plan, const Entry& chosen,
                                          const ContenderResult& row,
                                          const convert::Artefact& model, const Secrets& secrets) {
  const fs::path folder = plan.keep_folder;
  const fs::path source = model.file;
  const Json settings{{"model", source.filename().string()},
                      {"backend", row.backend},
                      {"device", row.device},
                      {"settings", to_document(chosen.setup.settings)},
                      {"inputs", to_document(row.inputs)}};
  const std::map<std::string, std::string> texts{
      {"settings.json", secrets.scrub(to_indented_text(settings))},
      {"load.py", read_or_empty(fmt::format("{}/_loaders/load_{}.py", installation().python_package,
                                            row.backend))},
      {"repeat.sh", secrets.scrub(repeat_script(plan, chosen, folder / source.filename()))}};

  // Nothing is written until all of it may be.
  const auto for_each_file = [&](auto step) {
    for (const auto& entry : model.digests)
      step(entry.first, MappedFile(source.parent_path() / entry.first, "the model").bytes());
    // A kernel is loaded by its own program, so it has no load.py.
    for (const auto& [name, text] : texts) {
      if (!text.empty()) step(name, text);
    }
  };
  for_each_file([&](auto& name, std::string_view content) { require_ours(folder, name, content); });
  std::vector<std::string> written;
  std::string list;
  for_each_file([&](auto& name, std::string_view content) {
    require_writable(folder / name);
    write_atomically(folder / name, content);
    list += line_in_list(name, content);
    written.push_back(folder / name);
  });
  write_atomically(folder / list_of_files, list);
  return written;
}

}  // namespace infermeter::tune
