#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "judge/stopping.hpp"
#include "measure/check/answer_book.hpp"
#include "measure/check/check_record.hpp"
#include "measure/host_log.hpp"
#include "measure/study.hpp"
#include "stats/distribution.hpp"

namespace infermeter {

/// A record holds what has been learned about one contender in one case.
struct ContenderRecord {
  ContenderResult row;
  std::map<std::string, Series> series;
  std::int64_t calls = 0;
  Seconds elapsed{};
  Seconds call_time{};                       ///< This latest estimate sizes its turns.
  std::optional<std::int64_t> warmup_calls;  ///< Its first process showed that so many will do.
  bool recompiled = false;
  std::string weights_digest;
  std::vector<Warning> warnings;

  CheckRecord check;

  Turn traced;  ///< It holds totals over `traced_calls`.
  std::int64_t traced_calls = 0;

  [[nodiscard]] bool failed() const { return row.status == Status::failed; }
  [[nodiscard]] std::span<const Round> rounds() const;
  void add_turn(std::int64_t round, std::int64_t repeat, const TurnRequest& request,
                const Turn& turn);
  void add_status(const WorkerStatus& status);
  void set_failed(const Error& error);
};

/// Gathers one case's measurements, and can turn them into a result at any moment.
struct CaseRecord {
  CaseRecord(const Study& study, std::size_t case_index);

  std::size_t index;
  CaseResult header;
  Judging judging;
  std::vector<ContenderRecord> entries;
  AnswerBook answers;
  /// These are the baseline's outputs without their data, once a contender has needed them.
  std::optional<std::vector<Tensor>> outputs_to_borrow;
  std::map<int, TelemetryLog> telemetry;
  HostLog host;
  Seconds disturbed_time{};  ///< This part of the measuring time went into disturbed rounds.
  std::int64_t next_round = 0;
  bool paired = true;
  bool finished = false;

  /// Returns the contenders that have not failed. The first of them is the baseline.
  [[nodiscard]] std::vector<std::size_t> survivors() const;
  /// Returns all the rounds of `contenders`, or those of one repeat.
  [[nodiscard]] LatencyRounds rounds(std::span<const std::size_t> contenders,
                                     std::optional<std::int64_t> repeat = {}) const;
  /// Marks the round that has just ended, and took `time`, for every contender.
  void mark_disturbed(Seconds time);
  [[nodiscard]] CaseResult result() const;
};

}  // namespace infermeter
