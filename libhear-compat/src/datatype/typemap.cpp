#include "datatype/typemap.hpp"

#include <cstring>
#include <utility>

#include "base/failure.hpp"
#include "datatype/contents.hpp"
#include "datatype/layout.hpp"

namespace hear::shim {
namespace {

// A walk takes a frame of the stack for each level.
constexpr std::size_t kDeepestTree = 10'000;

void require(bool is_well_formed) {
  if (!is_well_formed) throw Refusal{MPI_ERR_TYPE};
}

// What a node or an entry covers.
struct Measure {
  Bounds bounds;
  MPI_Aint size = 0;
  std::size_t depth = 0;
};

// `count` is at least 1.
std::optional<Measure> repeated(Measure one, std::size_t count, MPI_Aint stride) {
  MPI_Aint reach = 0;
  MPI_Aint& far_end = stride < 0 ? one.bounds.lower : one.bounds.upper;
  if (__builtin_mul_overflow(count - 1, stride, &reach) ||
      __builtin_add_overflow(far_end, reach, &far_end) ||
      __builtin_mul_overflow(one.size, count, &one.size)) {
    return std::nullopt;
  }
  return one;
}

Measure measure_list(std::span<const Typemap::Entry> entries, std::span<const Measure> earlier) {
  Measure list{{PTRDIFF_MAX, PTRDIFF_MIN}};
  for (const Typemap::Entry& entry : entries) {
    const auto end = static_cast<MPI_Aint>(entry.end);
    require(end > list.size && (entry.node == Typemap::kRun || entry.node < earlier.size()));
    const MPI_Aint size = end - list.size;
    Measure part = entry.node == Typemap::kRun ? Measure{{0, size}, size} : earlier[entry.node];
    require(part.size == size && part.depth < kDeepestTree &&
            !__builtin_add_overflow(part.bounds.lower, entry.displacement, &part.bounds.lower) &&
            !__builtin_add_overflow(part.bounds.upper, entry.displacement, &part.bounds.upper));
    list = {{std::min(list.bounds.lower, part.bounds.lower),
             std::max(list.bounds.upper, part.bounds.upper)},
            end,
            std::max(list.depth, part.depth + 1)};
  }
  return list;
}

// Copies from Width to twice Width bytes, as two moves that may overlap.
template <std::size_t Width>
void copy_ends(std::byte* to, const std::byte* from, std::size_t bytes) {
  std::memcpy(to, from, Width);
  std::memcpy(to + bytes - Width, from + bytes - Width, Width);
}

// For a short run, a call of memcpy would cost more than the copy.
[[gnu::always_inline]] inline void copy_run(std::byte* to, const std::byte* from,
                                            std::size_t bytes) {
  if (bytes <= 16) {
    if (bytes >= 8) return copy_ends<8>(to, from, bytes);
    if (bytes >= 4) return copy_ends<4>(to, from, bytes);
    if (bytes >= 2) return copy_ends<2>(to, from, bytes);
    *to = *from;
  } else if (bytes <= 32) {
    copy_ends<16>(to, from, bytes);
  } else if (bytes <= 64) {
    copy_ends<32>(to, from, bytes);
  } else {
    std::memcpy(to, from, bytes);
  }
}

// The serialized form is this, the nodes, and the entries. None of the three has padding.
struct Header {
  std::size_t nodes;
  std::size_t entries;
  MPI_Aint extent;
  PortableType basic;
};

}  // namespace

void copy_strided(std::byte* to, MPI_Aint to_stride, const std::byte* from, MPI_Aint from_stride,
                  std::size_t bytes, std::size_t count) {
  const auto each = [&](const auto& copy_one) {
#pragma GCC unroll 4
    for (std::size_t left = count; left > 0; --left) {
      copy_one();
      to = moved(to, to_stride);
      from = moved(from, from_stride);
    }
  };
  switch (bytes) {
    case 1: return each([&] { *to = *from; });
    case 2: return each([&] { std::memcpy(to, from, 2); });
    case 4: return each([&] { std::memcpy(to, from, 4); });
    case 8: return each([&] { std::memcpy(to, from, 8); });
    case 16: return each([&] { std::memcpy(to, from, 16); });
    default: return each([&] { copy_run(to, from, bytes); });
  }
}

Typemap::Typemap(Tree tree, MPI_Aint extent, MPI_Datatype basic,
                 std::shared_ptr<const Typemap> signature)
    : tree_(std::move(tree)), extent_(extent), basic_(basic), signature_(std::move(signature)) {
  if (tree_.nodes.empty()) return;
  const std::span<const Entry> entries = tree_.entries;
  std::vector<Measure> measures;
  measures.reserve(tree_.nodes.size());
  for (const Node& node : tree_.nodes) {
    require(node.count > 0 && node.entries > 0 && node.first_entry < entries.size() &&
            node.entries <= entries.size() - node.first_entry);
    const Measure list = measure_list(entries.subspan(node.first_entry, node.entries), measures);
    const std::optional<Measure> all = repeated(list, node.count, node.stride);
    require(all.has_value());
    measures.push_back(*all);
  }
  const Node& element = tree_.nodes.back();
  require(element.count == 1);
  size_ = static_cast<std::size_t>(measures.back().size);
  true_bounds_ = measures.back().bounds;
  is_one_run_ = element.entries == 1 && entries[element.first_entry].node == kRun;
}

std::optional<Bounds> Typemap::true_bounds(std::size_t count) const {
  if (count == 0 || size_ == 0) return Bounds{};
  const auto all = repeated({true_bounds_, static_cast<MPI_Aint>(size_)}, count, extent_);
  return all ? std::optional(all->bounds) : std::nullopt;
}

void Typemap::pack(const std::byte* base, std::size_t position, std::span<std::byte> packed) const {
  for_each_run(position, packed.size(), [base, to = packed.data()](const Runs& runs) mutable {
    std::byte* const here = std::exchange(to, to + runs.bytes * runs.count);
    const std::byte* const from = moved(base, runs.offset);
    if (runs.count == 1) return copy_run(here, from, runs.bytes);
    copy_strided(here, static_cast<MPI_Aint>(runs.bytes), from, runs.stride, runs.bytes,
                 runs.count);
  });
}

void Typemap::unpack(std::span<const std::byte> packed, std::byte* base,
                     std::size_t position) const {
  for_each_run(position, packed.size(), [base, from = packed.data()](const Runs& runs) mutable {
    const std::byte* const here = std::exchange(from, from + runs.bytes * runs.count);
    std::byte* const to = moved(base, runs.offset);
    if (runs.count == 1) return copy_run(to, here, runs.bytes);
    copy_strided(to, runs.stride, here, static_cast<MPI_Aint>(runs.bytes), runs.bytes, runs.count);
  });
}

MPI_Aint Typemap::offset_of(std::size_t position) const {
  MPI_Aint offset = 0;
  for_each_run(position, 1, [&](const Runs& runs) { offset = runs.offset; });
  return offset;
}

std::vector<std::byte> Typemap::serialize() const {
  const Header header{tree_.nodes.size(), tree_.entries.size(), extent_, portable_form(basic_)};
  const std::span<const std::byte> parts[] = {std::as_bytes(std::span(&header, 1)),
                                              std::as_bytes(std::span(tree_.nodes)),
                                              std::as_bytes(std::span(tree_.entries))};
  std::vector<std::byte> bytes(parts[0].size() + parts[1].size() + parts[2].size());
  auto next = bytes.begin();
  for (const auto& part : parts) next = std::ranges::copy(part, next).out;
  return bytes;
}

std::shared_ptr<const Typemap> Typemap::parse(std::span<const std::byte> bytes, MPI_Comm comm) {
  const auto take = [&]<typename Item>(std::vector<Item>& items, std::size_t count) {
    require(count <= bytes.size() / sizeof(Item));
    items.resize(count);
    if (count > 0) std::memcpy(items.data(), bytes.data(), count * sizeof(Item));
    bytes = bytes.subspan(count * sizeof(Item));
  };
  std::vector<Header> header;
  Tree tree;
  take(header, 1);
  take(tree.nodes, header[0].nodes);
  take(tree.entries, header[0].entries);
  require(bytes.empty());
  MPI_Datatype basic = predefined_from(header[0].basic, comm);
  auto typemap = std::make_shared<const Typemap>(std::move(tree), header[0].extent, basic);
  if (basic != MPI_DATATYPE_NULL) {
    const std::size_t basic_size = typemap_of(basic, comm)->size();
    require(basic_size > 0 && typemap->size() % basic_size == 0);
  }
  return typemap;
}

}  // namespace hear::shim
