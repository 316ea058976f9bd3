// These make outputs for tests, and judge them.
#pragma once

#include <functional>

#include "judge/output_judge.hpp"
#include "support.hpp"

namespace infermeter {

using OutputList = std::vector<Tensor>;
using ValueAt = std::function<double(std::size_t)>;

inline Tensor shaped(std::string name, Shape shape, const ValueAt& value_at,
                     DType type = DType::fp32) {
  Tensor tensor = Tensor::zeros({std::move(name), type, std::move(shape)});
  for (std::size_t i = 0; i < tensor.scalars(); ++i) tensor.set(i, value_at(i));
  return tensor;
}

inline Tensor listed(std::string name, Shape shape, const std::vector<double>& values,
                     DType type = DType::fp32) {
  return shaped(std::move(name), std::move(shape), [&](auto i) { return values.at(i); }, type);
}

inline Tensor altered(const Tensor& tensor,
                      const std::function<double(std::size_t, double)>& change) {
  return shaped(tensor.info.name, tensor.info.shape,
                [&](auto i) { return change(i, tensor.get(i)); });
}

inline Sample rows_from(std::int64_t first, std::int64_t batch, std::int64_t real = 0) {
  return {.first_row = first, .rows = real, .batch = batch};
}

/// Gives "agree", "unchecked", or the reason why the outputs differ.
inline std::string outcome_of(const OutputCheck& check) {
  return check.agreement.reason.value_or(check.agreement.agree ? "agree" : "unchecked");
}

inline std::string closeness_of(const Tensor& a, const Tensor& b, std::string_view precision) {
  return outcome_of(check_outputs(std::array{a}, std::array{b}, tolerance_for(precision)));
}

inline std::string by_rule(const std::string& rule, const OutputList& a, const OutputList& b,
                           std::int64_t batch = 1) {
  OutputJudge judge({.agree = rule}, 1e-4, {});
  try {
    judge.add(a, b, rows_from(0, batch));
  } catch (const Error& error) {
    return error.what();
  }
  return outcome_of(judge.result());
}

/// Gives two logits for each row, which say class 1 for the first `ones` rows.
inline std::array<Tensor, 1> sentiments(std::int64_t rows, std::size_t ones) {
  return {shaped("logits", {rows, 2}, [&](std::size_t i) {
    return (i % 2 == 1) == (i / 2 < ones) ? 1 + static_cast<double>(i / 2 % 100) : 0;
  })};
}

}  // namespace infermeter
