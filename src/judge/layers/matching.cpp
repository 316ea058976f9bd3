#include "judge/layers/matching.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace infermeter {
namespace {

/// Returns, for each layer, the first of those with which it shares sources, directly or not.
std::vector<std::size_t> leaders_of(std::span<const Layer* const> layers) {
  std::vector<std::size_t> leaders(layers.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](std::size_t layer) {
    while (leaders[layer] != layer) layer = leaders[layer] = leaders[leaders[layer]];
    return layer;
  };
  std::map<std::string_view, std::size_t> first_with;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    for (const std::string& source : layers[i]->sources) {
      const std::size_t one = leader_of(first_with.try_emplace(source, i).first->second);
      const std::size_t other = leader_of(i);
      leaders[std::max(one, other)] = std::min(one, other);
    }
  }
  for (std::size_t i = 0; i < layers.size(); ++i) leaders[i] = leader_of(i);
  return leaders;
}

struct GatheredGroup {
  LayerGroup group;
  std::vector<std::string> sources;
  const Layer* heaviest = nullptr;  ///< It is the baseline's, if that has any layer here.
};

}  // namespace

void account_for_call(std::vector<Layer>& layers, Seconds call) {
  Seconds sum{};
  for (const Layer& layer : layers) sum += layer.time;
  const Seconds whole = std::max(sum, call);
  layers.push_back({"(outside the layers)", unaccounted_kind, whole - sum});
  for (Layer& layer : layers) layer.share = whole > Seconds{} ? layer.time / whole : 0;
}

LayerComparison match_layers(std::span<const Layer> baseline, std::span<const Layer> contender) {
  std::vector<const Layer*> layers;
  const auto add_side = [&](std::span<const Layer> side) {
    for (const Layer& layer : side) {
      if (layer.kind != unaccounted_kind) layers.push_back(&layer);
    }
    return layers.size();
  };
  const std::size_t of_baseline = add_side(baseline);
  add_side(contender);

  std::map<std::size_t, GatheredGroup> gathered;
  std::set<std::string_view> named;
  const std::vector<std::size_t> leaders = leaders_of(layers);
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const Layer& layer = *layers[i];
    auto& [group, sources, heaviest] = gathered[leaders[i]];
    std::optional<Seconds>& time = i < of_baseline ? group.baseline : group.contender;
    time = time.value_or(Seconds{}) + layer.time;
    std::ranges::copy_if(layer.sources, std::back_inserter(sources),
                         [&](const std::string& source) { return named.insert(source).second; });
    if (heaviest == nullptr ||
        ((i < of_baseline || !group.baseline) && layer.time > heaviest->time))
      heaviest = &layer;
  }

  LayerComparison comparison;
  std::array<Seconds, 2> all{};
  std::array<Seconds, 2> matched{};
  for (auto& entry : gathered) {
    auto& [group, sources, heaviest] = entry.second;
    // The layer that does most of the work comes first in the name.
    if (!heaviest->sources.empty())
      std::ranges::rotate(sources, std::ranges::find(sources, heaviest->sources[0]));
    group.name = sources.empty() ? heaviest->name : name_of_sources(sources);
    group.kind = heaviest->kind;
    const std::array times{group.baseline, group.contender};
    for (const std::size_t side : {0U, 1U}) {
      all.at(side) += times.at(side).value_or(Seconds{});
      if (group.baseline && group.contender) matched.at(side) += times.at(side).value_or(Seconds{});
    }
    comparison.groups.push_back(std::move(group));
  }
  for (const std::size_t side : {0U, 1U})
    comparison.matched.at(side) = all.at(side) > Seconds{} ? matched.at(side) / all.at(side) : 0;
  return comparison;
}

}  // namespace infermeter
