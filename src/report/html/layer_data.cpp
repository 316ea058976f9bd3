#include "report/html/layer_data.hpp"

#include "report/render/terminal_text.hpp"
#include "report/tables/layer_tables.hpp"

namespace infermeter {

Json layer_data(const Comparison& comparison, const LayerComparison& layers) {
  const auto time = [](std::optional<Seconds> one) { return one ? Json(one->count()) : Json(); };
  Json groups = Json::array();
  for (const LayerGroup& group : layers.groups) {
    groups.push_back({{"name", printable(group.name)},
                      {"kind", printable(group.kind)},
                      {"times", Json::array({time(group.baseline), time(group.contender)})}});
  }
  Json errors = Json::array();
  for (const LayerError& layer : layers.errors)
    errors.push_back(
        Json::array({printable(layer.name), layer.error ? Json(*layer.error) : Json()}));
  return {{"matching", describe_matching(comparison)},
          {"jump", printable(describe_error_jump(comparison))},
          {"groups", std::move(groups)},
          {"errors", std::move(errors)}};
}

}  // namespace infermeter
