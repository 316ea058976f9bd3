#include "plan/cases.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

/// A sweep lists the alternatives for one input.
using Sweep = std::vector<InputRequest>;

InputRequest parse_shape_item(std::string_view item) {
  InputRequest request;
  if (const auto equals = item.rfind('='); equals != std::string_view::npos) {
    request.name = unquote(trim(item.substr(0, equals)));
    item.remove_prefix(equals + 1);
  }
  if (const auto colon = item.find(':'); colon != std::string_view::npos) {
    request.dtype = parse_dtype(trim(item.substr(colon + 1)));
    item = item.substr(0, colon);
  }
  request.shape = parse_shape(item);
  if (!request.shape.empty() && request.shape.front() == 0)
    reject("--shape {}: the first axis cannot be 0", item);
  return request;
}

Sweep& sweep_for(std::vector<Sweep>& sweeps, const std::string& name) {
  const auto found = std::ranges::find_if(
      sweeps, [&](const Sweep& sweep) { return !name.empty() && sweep.front().name == name; });
  if (found != sweeps.end()) return *found;
  if (sweeps.size() == limits::inputs) reject("more than {} inputs", limits::inputs);
  return sweeps.emplace_back();
}

std::vector<Sweep> parse_sweeps(const CaseFlags& flags) {
  std::vector<Sweep> sweeps;
  std::size_t unnamed = 0;
  for (const std::string& flag : flags.shapes) {
    Sweep* current = nullptr;
    for (const std::string& item : split_list(flag)) {
      InputRequest request = blaming({"--shape"}, [&] { return parse_shape_item(item); });
      if (current != nullptr && request.name.empty()) {
        request.name = current->front().name;
        request.position = current->front().position;
      } else {
        current = &sweep_for(sweeps, request.name);
        if (request.name.empty()) request.position = unnamed++;
      }
      current->push_back(request);
    }
  }
  for (Sweep& sweep : sweeps) {
    // A type written once, as in "1x16,1x128:int64", holds for the whole list.
    const auto typed = std::ranges::find_if(sweep, [](auto& r) { return r.dtype.has_value(); });
    for (InputRequest& request : sweep) {
      if (!request.dtype && typed != sweep.end()) request.dtype = typed->dtype;
    }
  }
  for (const std::string& flag : flags.files) {
    const auto equals = flag.find('=');
    InputRequest request;
    request.file = equals == std::string::npos ? flag : flag.substr(equals + 1);
    if (request.file.empty()) reject_at({"--input"}, "--input {}: expected NAME=file.npy", flag);
    if (equals != std::string::npos) request.name = flag.substr(0, equals);
    if (request.name.empty()) request.position = unnamed++;
    Sweep& sweep = sweep_for(sweeps, request.name);
    if (!sweep.empty())
      reject_at({.value = request.name}, "input '{}' is given more than once", request.name);
    sweep.push_back(request);
  }
  return sweeps;
}

void add_to_name(CasePlan& plan, const std::string& part) {
  plan.name += (plan.name.empty() ? "" : " ") + part;
}

std::vector<CasePlan> shape_cases(const std::vector<Sweep>& sweeps) {
  std::size_t count = 1;
  for (const Sweep& sweep : sweeps) {
    if (count > 1 && sweep.size() > 1 && sweep.size() != count) {
      reject_at({"--shape"}, "--shape lists advance together, but one has {} shapes and another {}",
                count, sweep.size());
    }
    count = std::max(count, sweep.size());
  }
  if (count > limits::cases) reject("more than {} cases", limits::cases);
  std::vector<CasePlan> cases(count);
  for (std::size_t i = 0; i < count; ++i) {
    for (const Sweep& sweep : sweeps) {
      const InputRequest& request = sweep[sweep.size() > 1 ? i : 0];
      cases[i].inputs.push_back(request);
      if (!request.file.empty()) continue;
      std::string key = "shape";
      if (!request.name.empty()) key += "." + request.name;
      if (request.position > 0) key += fmt::format(".{}", request.position);
      cases[i].params[key] = format_shape(request.shape);
      if (sweep.size() > 1) {
        add_to_name(cases[i], fmt::format("{}={}", request.name.empty() ? key : request.name,
                                          format_shape(request.shape)));
      }
    }
  }
  return cases;
}

template <class Apply>
void cross(std::vector<CasePlan>& cases, const std::vector<std::string>& flags, Apply apply) {
  if (flags.empty()) return;
  const std::vector<std::string> items = split_list(join(flags, ","));
  if (cases.size() * items.size() > limits::cases) reject("more than {} cases", limits::cases);
  std::vector<CasePlan> product;
  for (const CasePlan& plan : cases) {
    for (const std::string& item : items) apply(product.emplace_back(plan), item);
  }
  cases = std::move(product);
}

}  // namespace

std::vector<CasePlan> expand_cases(const CaseFlags& flags) {
  std::vector<CasePlan> cases = shape_cases(parse_sweeps(flags));
  cross(cases, flags.image_sizes, [](CasePlan& plan, const std::string& item) {
    Shape size = blaming({"--image-size"}, [&] { return parse_shape(item); });
    if (size.size() == 1) size.push_back(size.front());
    if (size.size() != 2 || std::ranges::min(size) < 1)
      reject_value("--image-size", item, "is not a size such as 224x224");
    plan.image_size = size;
    plan.params["image_size"] = format_shape(size);
    add_to_name(plan, "image_size=" + format_shape(size));
  });
  cross(cases, flags.batches, [](CasePlan& plan, const std::string& item) {
    const std::int64_t batch = parse_count(item, "--batch");
    plan.batch = batch;
    plan.params["batch"] = batch;
    add_to_name(plan, fmt::format("batch={}", batch));
  });
  for (CasePlan& plan : cases) {
    if (plan.name.empty()) plan.name = "default";
  }
  return cases;
}

}  // namespace infermeter
