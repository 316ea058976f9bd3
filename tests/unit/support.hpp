#pragma once

#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/error.hpp"
#include "model/result.hpp"

namespace infermeter {

using testing::ElementsAre;
using testing::HasSubstr;
using namespace std::chrono_literals;

/// The message with which `action` refuses its input.
template <class Action>
std::string refusal(Action action) {
  try {
    std::ignore = action();
  } catch (const Error& error) {
    return error.cause() == Cause::input ? error.what() : "failed for another cause";
  }
  return "accepted";
}

inline std::vector<std::string> codes_of(const CaseResult& result) {
  std::vector<std::string> codes;
  codes.reserve(result.warnings.size());
  for (const Warning& warning : result.warnings) codes.push_back(warning.code.word());
  return codes;
}

inline Tensor tensor_of(std::string name, DType type, const std::vector<double>& values) {
  Tensor tensor = Tensor::zeros({std::move(name), type, {std::ssize(values)}});
  for (std::size_t i = 0; i < values.size(); ++i) tensor.set(i, values[i]);
  return tensor;
}

}  // namespace infermeter
