#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>

// Made-up text is common words of four letters, each of which is one token for usual tokenizers.
namespace infermeter::load {

/// Returns a number that looks random, and that `values` alone decide.
[[nodiscard]] std::uint64_t scramble(std::initializer_list<std::uint64_t> values);

/// Appends `count` words, each after a space. The first four spell `tag`, so that two texts with
/// near tags part at their first word, and `seed` picks the others.
void append_words(std::string& text, std::int64_t count, std::uint64_t tag, std::uint64_t seed);

}  // namespace infermeter::load
