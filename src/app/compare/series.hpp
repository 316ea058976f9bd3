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

/// A run is one contender in one case of one file.
struct Run {
  const SavedResult* source;
  const CaseResult* parent;
  const ContenderResult* row;

  [[nodiscard]] bool usable() const {
    return row->status != Status::failed && (row->metric("latency") != nullptr || row->averages);
  }
  /// Returns a fact among the row's details, or empty text if it has none of that name.
  [[nodiscard]] std::string detail(const std::string& name) const;
  /// Names the program that measured it.
  [[nodiscard]] std::string tool() const;
  // These are empty where the file does not say.
  [[nodiscard]] std::string timing() const;
  [[nodiscard]] std::string shapes() const;
  [[nodiscard]] std::string settings() const;
};

/// A series holds all of a side's runs of one contender in one case.
struct RunSeries {
  std::vector<Run> runs;
  std::vector<Run> copies;  ///< These are among `runs` already.

  /// Returns the run that stands for all, which is a usable one, if there is any.
  [[nodiscard]] const Run& typical() const;
  [[nodiscard]] std::vector<Run> usable() const;
};

/// This holds one case over all the files of a side.
struct CaseSeries {
  std::vector<RunSeries> contenders;

  [[nodiscard]] const CaseResult& parent() const { return *contenders[0].runs[0].parent; }
};

/// Returns what tells a measurement from any other, whichever file it was saved in.
[[nodiscard]] std::string fingerprint(const Run& run);
[[nodiscard]] std::string params_text(const CaseResult& result);

/// Sorts the rows of a side's files into series, and refuses figures that no run can have given.
/// The result points into `sources`.
[[nodiscard]] std::vector<CaseSeries> gather(std::span<const SavedResult> sources);

}  // namespace infermeter::compare
