#include "measure/check/output_store.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <numeric>

#include "base/error.hpp"
#include "sys/files.hpp"
#include "sys/variables.hpp"

namespace infermeter {
namespace {

[[noreturn]] void fail_to_store() {
  fail(Cause::runtime,
       "cannot keep outputs in a temporary file until they are compared: {}. Set TMPDIR to a "
       "folder with more room",
       explain_errno(errno));
}

Descriptor open_nameless_file() {
  const std::string folder = variable("TMPDIR");
  std::string path = (folder.empty() ? "/tmp" : folder) + "/infermeter-outputs-XXXXXX";
  Descriptor file(::mkostemp(path.data(), O_CLOEXEC));
  if (!file) fail_to_store();
  ::unlink(path.c_str());
  return file;
}

std::size_t total_size(const OutputStore::Receipt& receipt) {
  return std::reduce(receipt.sizes.begin(), receipt.sizes.end());
}

}  // namespace

OutputStore::Receipt OutputStore::put(std::vector<Tensor> outputs) {
  Receipt receipt{std::move(outputs)};
  for (const Tensor& output : receipt.outputs) receipt.sizes.push_back(output.data.size());
  if (held_ == 0 || held_ + total_size(receipt) <= room_) {
    held_ += total_size(receipt);
    return receipt;
  }
  if (!file_) file_ = open_nameless_file();
  for (const Tensor& output : receipt.outputs) {
    if (!write_all(file_, {reinterpret_cast<const char*>(output.data.data()), output.data.size()}))
      fail_to_store();
  }
  receipt.on_disk = true;
  receipt.offset = file_size_;
  file_size_ += total_size(receipt);
  ++on_disk_;
  put_back(receipt);
  return receipt;
}

const std::vector<Tensor>& OutputStore::read(Receipt& receipt) {
  std::size_t offset = receipt.offset;
  for (std::size_t i = 0; i < receipt.outputs.size(); offset += receipt.sizes[i++]) {
    Bytes& data = receipt.outputs[i].data;
    std::size_t done = data.size();
    data.resize(receipt.sizes[i]);
    while (done < data.size()) {
      const ssize_t size =
          ::pread(file_.get(), &data[done], data.size() - done, static_cast<off_t>(offset + done));
      if (size <= 0) fail_to_store();
      done += static_cast<std::size_t>(size);
    }
  }
  return receipt.outputs;
}

void OutputStore::put_back(Receipt& receipt) {
  if (!receipt.on_disk) return;
  for (Tensor& output : receipt.outputs) output.data = Bytes();
}

void OutputStore::drop(const Receipt& receipt) {
  if (!receipt.on_disk) {
    held_ -= total_size(receipt);
  } else if (--on_disk_ == 0) {
    file_.close();
    file_size_ = 0;
  }
}

}  // namespace infermeter
