#include "app/ops/ops_rank.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/result_file.hpp"

namespace infermeter {
namespace {

using Texts = std::vector<std::string>;

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

Result result_from(const Texts& texts, std::size_t rank) {
  return parse_result(texts[rank], fmt::format("the result of rank {}", rank));
}

}  // namespace

OpsRank::OpsRank(Cluster& cluster, Observer& observer) : cluster_(cluster), observer_(observer) {
  const Texts hosts =
      split(cluster.confer(host_name(), [](Texts& all) { return join(all, "\n"); }), '\n');
  const auto own = hosts.begin() + cluster.rank();
  local_rank_ = static_cast<int>(std::count(hosts.begin(), own, *own));
  local_size_ = static_cast<int>(std::ranges::count(hosts, *own));
  for (const std::string& host : hosts) ranks_.push_back({host, {}});
}

void OpsRank::collect(const Result& own) {
  cluster_.confer(format_result(own), [&](Texts& all) {
    for (std::size_t i = 0; i < all.size(); ++i) ranks_[i].result = result_from(all, i);
    return "";
  });
}

void OpsRank::begin(const Result& header, const std::string& job) {
  cluster_.require_same(job, "other cases or contenders");
  collect(header);
}

bool OpsRank::any(bool own) {
  return !cluster_.confer(own ? "+" : "", [](Texts& all) { return join(all, ""); }).empty();
}

void OpsRank::share(const CaseResult& result) {
  cluster_.confer(format_result({.cases = {result}}), [&](Texts& all) {
    for (std::size_t i = 0; i < all.size(); ++i) {
      std::vector<CaseResult>& cases = ranks_[i].result.cases;
      auto place = std::ranges::find(cases, result.name, &CaseResult::name);
      if (place == cases.end()) place = cases.emplace(place);
      *place = std::move(result_from(all, i).cases.at(0));
    }
    observer_.checkpoint([&] { return ops::merge_ranks(ranks_); });
    return "";
  });
}

void OpsRank::keep_soak(const std::function<Result()>& so_far) {
  observer_.checkpoint([&] {
    ranks_[0].result = so_far();
    return ops::merge_ranks(ranks_);
  });
}

/// Soaks are not shared as they go, since waiting for each other would let the devices rest.
void OpsRank::gather_soaks(const Result& own) {
  if (!own.complete) cluster_.tell_leader(format_result(own));
  // A launcher that ends the job leaves about a second.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(600);
  for (int heard = 0; cluster_.leads() && heard < cluster_.size(); ++heard) {
    const std::optional<Message> message = cluster_.hear_follower_by(deadline);
    if (!message) break;
    if (!message->text.empty())
      ranks_.at(static_cast<std::size_t>(message->from)).result =
          parse_result(message->text, "a rank's soak");
  }
  ranks_[0].result = own;
  ranks_[0].result.complete = false;
}

Result OpsRank::finish(const Result& own) {
  try {
    if (!own.complete) throw Interrupted();
    collect(own);
  } catch (const Interrupted&) {
    if (!own.cases.empty() && own.cases[0].kind == CaseKind::soak) gather_soaks(own);
    return ops::merge_ranks(ranks_);
  }
  return cluster_.leads() ? ops::merge_ranks(ranks_) : own;
}

}  // namespace infermeter
