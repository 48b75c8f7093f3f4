#include "module.h"

#include "arrays.h"
#include "executors.h"

NB_MODULE(_core, module) {
  using namespace pilum::python;
  // A handle that a daemon thread or a traceback still holds at exit is no leak.
  nb::set_leak_warnings(false);
  module.attr("__version__") = PILUM_VERSION;
  LoadNumpy();
  BindObjectStore(module);
  BindStream(module);
  DatasetClass dataset(module, "Dataset");
  BindReading(module, dataset);
  BindWriting(module, dataset);
  BindIndexes(module, dataset);
  BindSegments(module, dataset);
  BindExecutors(module);
  BindSearch(module, dataset);
  BindMaintenance(dataset);
}
