#include "measure/check/output_store.hpp"

#include "support.hpp"

namespace infermeter {
namespace {

TEST(OutputStore, WhatDoesNotFitComesBackFromDisk) {
  OutputStore store(10);
  std::vector<OutputStore::Receipt> receipts;
  for (const double value : {1, 2, 3}) {
    receipts.push_back(store.put(
        {tensor_of("a", DType::fp32, {value, value}), tensor_of("b", DType::int8, {-value})}));
  }
  EXPECT_TRUE(receipts[2].outputs[0].data.empty());
  EXPECT_EQ(store.read(receipts[2])[1].get(0), -3);
  OutputStore::put_back(receipts[2]);
  EXPECT_EQ(store.read(receipts[2])[0].get(1), 3);
  EXPECT_EQ(store.read(receipts[1])[0].get(0), 2);
  EXPECT_EQ(store.read(receipts[0])[1].get(0), -1);
}

}  // namespace
}  // namespace infermeter
