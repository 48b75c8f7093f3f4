// Opening a dataset, and its versions.
#include "module.h"
#include "options.h"

namespace pilum::python {
namespace {

Dataset OpenDataset(const nb::kwargs& given) {
  Arguments arguments(given);
  const std::string uri = arguments.RequirePath("uri");
  OpenOptions options;
  arguments.Read("version", options.version);
  arguments.Read("index_cache_size_bytes", options.index_cache_size_bytes);
  arguments.Read("storage_options", options.storage_options);
  arguments.Read("preload", options.preload);
  arguments.Finish();
  return Run([&] { return Dataset::Open(uri, options); });
}

nb::object GetUri(const Dataset& dataset) {
  const std::string uri = dataset.uri();
  return Import("os", "fsdecode")(nb::bytes(uri.data(), uri.size()));
}

nb::list ListVersions(const Dataset& dataset) {
  const nb::object from_timestamp = Import("datetime", "datetime").attr("fromtimestamp");
  nb::list versions;
  for (const VersionInfo& info : Run([&] { return dataset.Versions(); })) {
    const std::chrono::duration<double> seconds = info.timestamp.time_since_epoch();
    nb::dict version;
    version["version"] = info.version;
    version["timestamp"] = from_timestamp(seconds.count());
    version["operation"] = ToText(info.operation);
    versions.append(version);
  }
  return versions;
}

Dataset CheckoutVersion(const Dataset& dataset, const nb::kwargs& given) {
  const auto version = Arguments(given).Require<int64_t>("version");
  return Run([&] { return dataset.CheckoutVersion(version); });
}

}  // namespace

void BindVersions(nb::module_& module, DatasetClass& dataset) {
  module.def("open_dataset", OpenDataset);
  dataset.def("uri", GetUri)
      .def("latest_version",
           [](const Dataset& self) { return Run([&] { return self.LatestVersion(); }); })
      .def("versions", ListVersions)
      .def("checkout_latest", [](Dataset& self) { Run([&] { return self.CheckoutLatest(); }); })
      .def("checkout_version", CheckoutVersion);
}

}  // namespace pilum::python
