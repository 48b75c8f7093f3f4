// The parts of the extension pilum._core. Its functions take keyword arguments only and check them
// all; the Python package gives them their public signatures.
#pragma once

#include "call.h"
#include "pilum/dataset.h"

namespace pilum::python {

using DatasetClass = nb::class_<Dataset>;

void BindStream(nb::module_& module);
void BindVersions(nb::module_& module, DatasetClass& dataset);
void BindReading(DatasetClass& dataset);
void BindImporting(nb::module_& module);
void BindWriting(nb::module_& module, DatasetClass& dataset);
void BindColumns(DatasetClass& dataset);
void BindIndexes(nb::module_& module, DatasetClass& dataset);
void BindSegments(nb::module_& module, DatasetClass& dataset);
void BindRetrieval(nb::module_& module, DatasetClass& dataset);
void BindSearch(nb::module_& module, DatasetClass& dataset);
void BindObjectStore();
void BindMaintenance(DatasetClass& dataset);

}  // namespace pilum::python
