#pragma once

#include <cstddef>
#include <memory>

#include "sys/library.hpp"

namespace infermeter::python {

struct Object;

/// These are the functions of CPython's stable ABI (3.10 and up) that we use, taken from the
/// interpreter that loaded this library. That is why one build serves every version. The caller
/// holds the GIL.
struct Api {
  SharedLibrary library = SharedLibrary::program();

  template <class Function>
  Function* symbol(const char* name) {
    return library.get<Function>(name);
  }

  Object* (*import_module)(const char*) = symbol<Object*(const char*)>("PyImport_ImportModule");
  Object* (*call)(Object*) = symbol<Object*(Object*)>("PyObject_CallNoArgs");
  Object* (*call_method)(Object*, const char*, const char*, ...) =
      symbol<Object*(Object*, const char*, const char*, ...)>("PyObject_CallMethod");
  int (*is_true)(Object*) = symbol<int(Object*)>("PyObject_IsTrue");
  void (*release)(Object*) = symbol<void(Object*)>("Py_DecRef");
  const char* (*utf8)(Object*, std::ptrdiff_t*) =
      symbol<const char*(Object*, std::ptrdiff_t*)>("PyUnicode_AsUTF8AndSize");
  void (*fetch_error)(Object**, Object**,
                      Object**) = symbol<void(Object**, Object**, Object**)>("PyErr_Fetch");
  void (*normalize_error)(Object**, Object**, Object**) =
      symbol<void(Object**, Object**, Object**)>("PyErr_NormalizeException");
  int (*set_traceback)(Object*,
                       Object*) = symbol<int(Object*, Object*)>("PyException_SetTraceback");
  void (*print_error)() = symbol<void()>("PyErr_Print");
};

using Reference = std::unique_ptr<Object, void (*)(Object*)>;

}  // namespace infermeter::python
