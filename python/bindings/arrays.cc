#include "arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>

#include <array>
#include <utility>

namespace pilum::python {
namespace {

PyArrayObject* AsNumpy(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

template <typename T>
ArrayView<T> ViewOf(nb::object owner) {
  PyArrayObject* array = AsNumpy(owner);
  return {std::move(owner),
          {static_cast<T*>(PyArray_DATA(array)), static_cast<size_t>(PyArray_SIZE(array))},
          {PyArray_DIMS(array), static_cast<size_t>(PyArray_NDIM(array))}};
}

template <typename T>
ArrayView<T> NewMatrix(int64_t rows, int64_t columns, int type) {
  std::array<npy_intp, 2> shape = {rows, columns};
  nb::object array = nb::steal(PyArray_SimpleNew(2, shape.data(), type));
  if (!array) {
    PyErr_Clear();
    Raise(Status::OutOfMemory("not enough memory for ", rows, " by ", columns, " values"));
  }
  return ViewOf<T>(std::move(array));
}

}  // namespace

void LoadNumpy() {
  if (_import_array() < 0) throw nb::python_error();
}

bool IsNumpyBool(nb::handle value) { return PyArray_IsScalar(value.ptr(), Bool); }

ArrayView<const float> ToFloats(std::string_view name, nb::handle value) {
  if (PyArray_CheckExact(value.ptr()) && PyArray_TYPE(AsNumpy(value)) == NPY_FLOAT32 &&
      PyArray_ISCARRAY_RO(AsNumpy(value))) {
    return ViewOf<const float>(nb::borrow(value));
  }
  return ViewOf<const float>(Import("pilum._values", "as_floats")(ToText(name), value));
}

ArrayView<const int64_t> ToRowIds(nb::handle value) {
  return ViewOf<const int64_t>(Import("pilum._values", "as_row_ids")(value));
}

ArrayView<float> NewFloats(int64_t rows, int64_t columns) {
  return NewMatrix<float>(rows, columns, NPY_FLOAT32);
}

ArrayView<int64_t> NewRowIds(int64_t rows, int64_t columns) {
  return NewMatrix<int64_t>(rows, columns, NPY_INT64);
}

}  // namespace pilum::python
