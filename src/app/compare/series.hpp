#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/result.hpp"

namespace infermeter::compare {

struct SavedResult {
  std::string path;
  Result result;
};

/// One contender in one case of one file.
struct Run {
  const SavedResult* source;
  const CaseResult* parent;
  const ContenderResult* row;

  [[nodiscard]] bool usable() const {
    return row->status != Status::failed && (row->metric("latency") != nullptr || row->averages);
  }
  /// A fact among the row's details; empty if it has none of that name.
  [[nodiscard]] std::string detail(const std::string& name) const;
  /// The program that measured it.
  [[nodiscard]] std::string tool() const;
  // These are empty where the file does not say.
  [[nodiscard]] std::string timing() const;
  [[nodiscard]] std::string shapes() const;
  [[nodiscard]] std::string settings() const;
};

/// All of a side's runs of one contender in one case.
struct RunSeries {
  std::vector<Run> runs;
  std::vector<Run> copies;  ///< Measurements that are among `runs` already.

  /// The run that stands for all: a usable one, if there is any.
  [[nodiscard]] const Run& typical() const;
  [[nodiscard]] std::vector<Run> usable() const;
};

/// One case, over all the files of a side.
struct CaseSeries {
  std::vector<RunSeries> contenders;

  [[nodiscard]] const CaseResult& parent() const { return *contenders[0].runs[0].parent; }
};

/// What tells a measurement from any other, whichever file it was saved in.
[[nodiscard]] std::string fingerprint(const Run& run);
[[nodiscard]] std::string params_text(const CaseResult& result);

/// Sorts the rows of a side's files into series, and refuses figures that no run can have given.
/// The result points into `sources`.
[[nodiscard]] std::vector<CaseSeries> gather(std::span<const SavedResult> sources);

}  // namespace infermeter::compare
