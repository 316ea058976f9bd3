#include "backends/torch/zoos.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/error.hpp"
#include "sys/files.hpp"

namespace infermeter::torch {
namespace {

bool holds_hf_model(const std::filesystem::path& folder) {
  std::error_code ignored;
  return !folder.empty() && std::filesystem::is_regular_file(folder / "config.json", ignored);
}

/// Lists the configuration, the weights and the tokenizer, but not what training left beside them.
std::vector<std::string> hf_files_in(const std::filesystem::path& folder) {
  static constexpr std::array stems{"config",       "model",     "pytorch_model",  "tokenizer",
                                    "vocab",        "merges",    "special_tokens", "added_tokens",
                                    "preprocessor", "processor", "modules",        "sentence",
                                    "spiece"};
  static constexpr std::array endings{".json", ".safetensors", ".bin", ".txt", ".model"};
  std::vector<std::string> files;
  for (std::filesystem::recursive_directory_iterator at(folder), end; at != end; ++at) {
    const std::string name = at->path().filename();
    // The steps of a sentence-transformers model lie in folders such as "1_Pooling".
    if (at.depth() > 0 || name.size() < 2 || name[1] != '_') at.disable_recursion_pending();
    if (!at->is_regular_file() ||
        std::ranges::none_of(stems, [&](auto stem) { return name.starts_with(stem); }) ||
        std::ranges::none_of(endings, [&](auto ending) { return name.ends_with(ending); }))
      continue;
    files.push_back(at->path());
    if (name.ends_with(".safetensors") || name.ends_with(".bin"))
      require_content(files.back(), MappedFile(files.back(), "model").bytes());
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace

std::optional<std::string> zoo_of(const std::string& target) {
  if (target.starts_with("timm:") || target.starts_with("open_clip:"))
    return target.substr(0, target.find(':'));
  if (target.starts_with("hf:") || holds_hf_model(target)) return "transformers";
  return std::nullopt;
}

std::vector<std::string> check_zoo_target(const std::string& target) {
  if (target == "timm:") reject("timm: needs a model's name, as in timm:resnet18");
  if (target == "open_clip:") reject("open_clip: needs a model's name, as in open_clip:ViT-B-16");
  if (target == "hf:") reject("hf: needs a model's name or folder, as in hf:openai-community/gpt2");
  if (zoo_of(target) != "transformers") return {};
  const std::string name = target.starts_with("hf:") ? target.substr(3) : target;
  try {
    if (holds_hf_model(name)) return hf_files_in(name);
    if (std::filesystem::is_directory(name) || name.starts_with('.') || name.starts_with('/'))
      reject("'{}' is not a folder with a config.json; make one with save_pretrained", name);
  } catch (const std::filesystem::filesystem_error& error) {
    reject("cannot read the folder '{}': {}", name, error.code().message());
  }
  return {};
}

}  // namespace infermeter::torch
