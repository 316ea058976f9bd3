#pragma once

#include <protozero/pbf_reader.hpp>

#include "model/model_info.hpp"

namespace infermeter::ort {

// These give Protocol Buffers' tags for a field of onnx.proto.
constexpr std::uint32_t number(std::uint32_t field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::varint);
}
constexpr std::uint32_t nested(std::uint32_t field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::length_delimited);
}

/// Makes an axis from ONNX's form, in which a negative size leaves it open.
[[nodiscard]] Axis make_axis(std::int64_t size, const std::string& symbol);

/// Reads a `ValueInfoProto`.
[[nodiscard]] InputSpec read_input(protozero::pbf_reader value);

}  // namespace infermeter::ort
