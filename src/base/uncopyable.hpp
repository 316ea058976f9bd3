#pragma once

namespace infermeter {

/// A class that owns a handle, or whose address others hold, derives from this.
class Uncopyable {
 public:
  Uncopyable(const Uncopyable&) = delete;
  Uncopyable& operator=(const Uncopyable&) = delete;

 protected:
  Uncopyable() = default;
  ~Uncopyable() = default;
};

/// A class with virtual functions derives from this.
class Interface : Uncopyable {
 public:
  virtual ~Interface() = default;
};

}  // namespace infermeter
