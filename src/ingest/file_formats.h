// What a file's name says about it.
#pragma once

#include <arrow/util/type_fwd.h>

#include <string>
#include <string_view>

namespace pilum {

// By the last extension of `path`: .gz, .bz2, .zst or .lz4.
arrow::Compression::type CompressionOf(std::string_view path);

// In lower case and without the point. That of a compressed file is the one before the last.
std::string ExtensionOf(std::string_view path);

// The format that has this name or extension, in any letter case; empty if there is none.
std::string FormatNamed(std::string_view name);

// The format of a file that starts with `bytes`, of which six suffice; empty if they do not say.
std::string FormatOfFirstBytes(std::string_view bytes);

// The names of all formats, for a message.
std::string FormatNames();

// Formats of one family are read alike, and may share a folder.
std::string_view FamilyOf(std::string_view format);

// Whether ImportOptions::library_reader reads this format.
bool IsReadByLibrary(std::string_view format);

// Whether a file of this name is about the data and holds none, as a README or a checksum.
bool IsSidecar(std::string_view name);

}  // namespace pilum
