#include "app/compare/matching.hpp"

#include <algorithm>
#include <functional>
#include <map>

#include "base/text.hpp"
#include "plan/contenders.hpp"

namespace infermeter::compare {
namespace {

/// Finds partners for the items of one list in another.
template <class Item>
class Pairing {
 public:
  Pairing(std::span<const Item> before, std::span<const Item> after)
      : before_(before), after_(after), partners_(before.size()), taken_(after.size()) {}

  /// Pairs the free items that are alone, on both sides, in having their key. An empty key is none.
  void by(const std::function<std::string(const Item&)>& key_of) {
    std::map<std::string, std::array<std::vector<std::size_t>, 2>> holders;
    for (std::size_t i = 0; i < before_.size(); ++i) {
      if (partners_[i] == nullptr) holders[key_of(before_[i])][0].push_back(i);
    }
    for (std::size_t i = 0; i < after_.size(); ++i) {
      if (!taken_[i]) holders[key_of(after_[i])][1].push_back(i);
    }
    for (const auto& [key, sides] : holders) {
      if (key.empty() || sides[0].size() != 1 || sides[1].size() != 1) continue;
      partners_[sides[0][0]] = &after_[sides[1][0]];
      taken_[sides[1][0]] = true;
    }
  }

  void if_alone() {
    if (before_.size() == 1 && after_.size() == 1) by([](const Item&) { return "any"; });
  }

  template <class Both, class Before, class After>
  void visit(Both both, Before only_before, After only_after) const {
    for (std::size_t i = 0; i < before_.size(); ++i)
      partners_[i] != nullptr ? both(before_[i], *partners_[i]) : only_before(before_[i]);
    for (std::size_t i = 0; i < after_.size(); ++i) {
      if (!taken_[i]) only_after(after_[i]);
    }
  }

 private:
  std::span<const Item> before_;
  std::span<const Item> after_;
  std::vector<const Item*> partners_;
  std::vector<bool> taken_;
};

const Run& first_run(const CaseSeries& one) { return one.contenders[0].typical(); }

bool is_imported(const CaseSeries& one) { return first_run(one).tool() != "infermeter"; }

Pairing<CaseSeries> pair_cases(std::span<const CaseSeries> before,
                               std::span<const CaseSeries> after) {
  // Entries tell cases apart only if both sides come from suites.
  const auto has_entry = [](const CaseSeries& one) { return one.parent().entry.has_value(); };
  const bool suites =
      std::ranges::any_of(before, has_entry) && std::ranges::any_of(after, has_entry);
  const auto family = [&](const CaseSeries& one) {
    return one.parent().kind.word() + '\n' + (suites ? one.parent().entry.value_or("") : "") + '\n';
  };
  const auto params = [&](const CaseSeries& one) {
    return family(one) + params_text(one.parent());
  };
  Pairing pairing(before, after);
  pairing.by([&](const CaseSeries& one) { return params(one) + '\n' + first_run(one).timing(); });
  pairing.by(params);
  pairing.by([&](const CaseSeries& one) {
    const std::string shapes = first_run(one).shapes();
    return shapes.empty() ? "" : family(one) + shapes;
  });
  pairing.by([&](const CaseSeries& one) { return family(one) + one.parent().name; });
  // A case without parameters, such as trtexec's, could be any.
  if (before[0].parent().kind == after[0].parent().kind && !suites &&
      (before[0].parent().params.empty() || after[0].parent().params.empty())) {
    pairing.if_alone();
  }
  return pairing;
}

bool has_one_target(const CaseSeries& one) {
  return std::ranges::all_of(one.contenders, [&](const RunSeries& series) {
    return short_name(series.typical().row->target) == short_name(first_run(one).row->target);
  });
}

Pairing<RunSeries> pair_contenders(const CaseSeries& before, const CaseSeries& after) {
  const auto name = [](const RunSeries& one) { return one.typical().row->name + '\n'; };
  const auto target = [](const RunSeries& one) {
    return short_name(one.typical().row->target) + '\n';
  };
  const auto backend = [](const RunSeries& one) { return one.typical().row->backend + '\n'; };
  const auto setup = [&](const RunSeries& one) {
    return backend(one) + lower(one.typical().settings()) + '\n';
  };
  const auto conditions = [](const RunSeries& one) {
    const Run& run = one.typical();
    return run.shapes() + run.row->precision.value_or("") + run.row->device + run.detail("body");
  };
  Pairing<RunSeries> pairing(before.contenders, after.contenders);
  pairing.by([&](auto& one) { return name(one) + target(one) + setup(one) + conditions(one); });
  pairing.by([&](auto& one) { return name(one) + target(one) + setup(one); });
  pairing.by([&](auto& one) { return name(one) + target(one); });
  // A name depends on the rivals that a contender had.
  pairing.by([&](auto& one) { return target(one) + setup(one); });
  pairing.by(name);
  if (has_one_target(before) && has_one_target(after)) pairing.by(setup);
  if (is_imported(before) || is_imported(after)) {
    pairing.by(
        [&](auto& one) { return one.typical().parent->kind == CaseKind::run ? backend(one) : ""; });
  }
  pairing.if_alone();
  return pairing;
}

std::string describe_unmatched(const RunSeries& series) {
  const Run& run = series.typical();
  std::string text = std::string(trim(case_label(*run.parent) + " " + full_name(run)));
  if (run.usable()) return text;
  return text + (run.row->error ? " (failed: " + *run.row->error + ")" : " (not measured)");
}

}  // namespace

std::string case_label(const CaseResult& result) {
  return result.name == "default" ? params_text(result) : result.name;
}

std::string full_name(const Run& run) {
  const std::string target = short_name(run.row->target);
  const bool named = run.parent->kind != CaseKind::run || contains(run.row->name, target);
  return named ? run.row->name : target + " " + run.row->name;
}

Matching match(std::span<const CaseSeries> before, std::span<const CaseSeries> after) {
  Matching found;
  const auto only_before = [&](const RunSeries& series) {
    found.only_before.push_back(describe_unmatched(series));
  };
  const auto only_after = [&](const RunSeries& series) {
    found.only_after.push_back(describe_unmatched(series));
  };
  const auto both = [&](const RunSeries& old, const RunSeries& fresh) {
    found.matches.push_back({&old, &fresh});
  };
  pair_cases(before, after)
      .visit(
          [&](const CaseSeries& old, const CaseSeries& fresh) {
            pair_contenders(old, fresh).visit(both, only_before, only_after);
          },
          [&](const CaseSeries& one) { std::ranges::for_each(one.contenders, only_before); },
          [&](const CaseSeries& one) { std::ranges::for_each(one.contenders, only_after); });
  return found;
}

}  // namespace infermeter::compare
