#include "report/sources.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "base/text.hpp"
#include "plan/contenders.hpp"
#include "report/phrases.hpp"
#include "report/render/terminal_text.hpp"

namespace infermeter {
namespace {

std::string shell_word(const std::string& word) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("%+,-./:=@_").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return word;
  const bool visible = printable(word) == word;
  std::string text = visible ? "'" : "$'";
  for (const char c : word) {
    const auto byte = static_cast<unsigned char>(c);
    if (visible) {
      text += c == '\'' ? R"('\'')" : std::string(1, c);
    } else {
      text += plain(byte) || c == ' ' ? std::string(1, c) : fmt::format("\\x{:02x}", byte);
    }
  }
  return text + "'";
}

std::string gpu_facts(const GpuInfo& gpu) {
  std::vector<std::string> parts{gpu.name};
  if (gpu.memory_bytes > 0) parts.push_back(format_bytes(static_cast<double>(gpu.memory_bytes)));
  if (!gpu.compute_capability.empty()) parts.push_back("capability " + gpu.compute_capability);
  if (gpu.driver) parts.push_back("driver " + *gpu.driver);
  if (!gpu.cuda.empty()) parts.push_back("CUDA " + gpu.cuda);
  if (gpu.max_sm_clock_mhz) parts.push_back(fmt::format("up to {:.0f} MHz", *gpu.max_sm_clock_mhz));
  if (gpu.power_limit_watts) parts.push_back(fmt::format("{:.0f} W limit", *gpu.power_limit_watts));
  return join(parts, ", ");
}

std::string cpu_facts(const CpuInfo& cpu) {
  std::vector<std::string> parts{cpu.model};
  if (cpu.cores > 0) parts.push_back(counted(static_cast<std::size_t>(cpu.cores), "core"));
  if (cpu.memory_bytes > 0) parts.push_back(format_bytes(static_cast<double>(cpu.memory_bytes)));
  if (cpu.governor) parts.push_back(*cpu.governor + " governor");
  std::erase(parts, "");
  return join(parts, ", ");
}

}  // namespace

std::vector<CaseGroup> group_cases(const Result& result) {
  std::vector<CaseGroup> groups;
  std::map<std::pair<std::string, std::string>, std::size_t> places;
  for (const CaseResult& one : result.cases) {
    const std::string entry = one.entry.value_or("");
    const auto [place, added] = places.try_emplace({entry, one.kind.word()}, groups.size());
    if (added) groups.push_back({entry, one.kind, {}});
    groups[place->second].cases.push_back(&one);
  }
  return groups;
}

std::vector<SharedWarning> gather_warnings(const Result& result, bool shows_every_p99) {
  std::vector<SharedWarning> warnings;
  std::map<std::string, std::vector<std::string>> cases_by_message;
  for (const CaseResult& one : result.cases) {
    for (const Warning& warning : one.warnings) {
      if (warning.code == WarningCode::few_samples && !shows_every_p99) continue;
      auto& cases = cases_by_message[warning.message];
      if (cases.empty()) warnings.push_back({&warning, ""});
      cases.push_back(one.name);
    }
  }
  constexpr std::size_t most = 6;
  for (SharedWarning& shared : warnings) {
    const std::span<const std::string> cases = cases_by_message[shared.warning->message];
    if (cases.size() == result.cases.size()) continue;
    shared.cases = join(cases.first(std::min(most, cases.size())), ", ");
    if (cases.size() > most) shared.cases += " and " + counted(cases.size() - most, "more case");
  }
  return warnings;
}

std::string case_title(const CaseResult& one) {
  if (one.name != "default") return one.name;
  std::vector<std::string> targets;
  for (const ContenderResult& row : one.contenders) {
    std::string target = short_name(row.target);
    if (!target.empty() && std::ranges::count(targets, target) == 0)
      targets.push_back(std::move(target));
  }
  return targets.empty() || targets.size() > 3 ? one.name : join(targets, ", ");
}

std::string command_text(const Result& result) {
  std::vector<std::string> words;
  for (const std::string& word : result.command) words.push_back(shell_word(word));
  return join(words, " ");
}

Facts environment_facts(const Result& result) {
  const Environment& environment = result.environment;
  Facts facts{{"started", result.started}, {"CPU", cpu_facts(environment.cpu)}};
  for (const GpuInfo& gpu : environment.gpus) facts.emplace_back(gpu.device, gpu_facts(gpu));
  facts.emplace_back("system", environment.os);
  facts.emplace_back("infermeter", environment.infermeter);
  for (const auto& [name, version] : environment.runtimes) facts.emplace_back(name, version);
  for (const auto& [file, digest] : environment.models)
    facts.emplace_back(file, "SHA-256 " + digest);
  if (result.seed) facts.emplace_back("seed", std::to_string(*result.seed));
  if (result.order_seed) facts.emplace_back("order seed", std::to_string(*result.order_seed));
  std::erase_if(facts, [](const auto& fact) { return fact.second.empty(); });
  return facts;
}

std::string hardware_text(const Result& result) {
  std::set<std::string> names;
  for (const CaseResult& one : result.cases) {
    // The sides of a `compare` may come from two machines, and the environment is of one.
    if (one.kind == CaseKind::load || one.kind == CaseKind::compare) continue;
    for (const ContenderResult& row : one.contenders)
      names.insert(describe_device(row.device, result.environment));
  }
  names.erase("");
  return join(std::vector(names.begin(), names.end()), ", ");
}

}  // namespace infermeter
