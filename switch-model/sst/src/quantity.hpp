// Numbers with units, as SST scripts write them: "4KiB", "300ns", "100 Gb/s".
//
// SST's UnitAlgebra reads the same forms. This reader gives the nearest double to the decimal
// number, so that a run has the same times to the picosecond as on an engine that reads JSON.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace hear::sim::sst {

// Each is null for a value that is malformed, negative, too large or of another dimension.
std::optional<std::int64_t> read_bytes(std::string_view text);  // also null unless whole
std::optional<std::int64_t> read_picoseconds(std::string_view text);
std::optional<double> read_bytes_per_second(std::string_view text);
// Reads a quantity whose unit needs no conversion, such as "Hz".
std::optional<double> read_in_unit(std::string_view text, std::string_view unit);

}  // namespace hear::sim::sst
