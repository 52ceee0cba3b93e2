#include "datatype/typemap_builder.hpp"

#include <numeric>
#include <unordered_map>
#include <utility>

#include "base/failure.hpp"
#include "datatype/contents.hpp"

namespace hear::shim {
namespace {

constexpr std::size_t kRun = Typemap::kRun;

// A run of bytes, or a node of the tree, at a displacement.
struct Part {
  MPI_Aint displacement = 0;
  std::size_t size = 0;
  std::size_t node = kRun;

  Part moved_by(MPI_Aint bytes) const { return {displacement + bytes, size, node}; }
};

struct Element {
  Part part;
  MPI_Aint extent = 0;
};

std::size_t size_of(MPI_Datatype type) {
  MPI_Count size = 0;
  check(PMPI_Type_size_x(type, &size));
  if (size < 0) throw Refusal{MPI_ERR_TYPE};  // too large for an MPI_Count
  return static_cast<std::size_t>(size);
}

// The dimensions of an array, from the one whose index changes fastest.
std::vector<std::size_t> fastest_first(std::size_t dimensions, int order) {
  std::vector<std::size_t> sorted(dimensions);
  std::iota(sorted.begin(), sorted.end(), 0);
  if (order == MPI_ORDER_C) std::ranges::reverse(sorted);
  return sorted;
}

class Builder {
 public:
  Typemap build(MPI_Datatype type) {
    const auto [part, extent] = element_of(type);
    if (part.size == 0) return {{}, extent, MPI_DATATYPE_NULL};
    Builder signature;
    signature.is_signature_ = true;
    const Part elements = signature.element_of(is_mixed_ ? type : basic_).part;
    return {tree_of(part), extent, is_mixed_ ? MPI_DATATYPE_NULL : basic_,
            std::make_shared<const Typemap>(signature.tree_of(elements), 0, MPI_DATATYPE_NULL)};
  }

 private:
  Typemap::Tree tree_of(const Part& part) {
    const bool is_last_list = part.node != kRun && part.node + 1 == tree_.nodes.size() &&
                              tree_.nodes.back().count == 1 && part.displacement == 0;
    if (!is_last_list) add_node({&part, 1}, 1, 0);
    return std::move(tree_);
  }

  // Extents are the library's, as padding and explicit bounds are its to decide.
  Element element_of(MPI_Datatype type) {
    MPI_Count lower = 0;
    MPI_Count extent = 0;
    check(PMPI_Type_get_extent_x(type, &lower, &extent));
    const std::size_t size = size_of(type);
    if (size == 0) return {{}, extent};
    Contents made(type);
    const Part part = is_predefined(made.combiner) ? predefined(type, size, made) : derived(made);
    if (part.size != size) {
      throw Refusal{MPI_ERR_TYPE, "the size of this datatype is not that of its contents"};
    }
    return {part, extent};
  }

  Part predefined(MPI_Datatype type, std::size_t size, const Contents& made) {
    is_mixed_ = is_mixed_ || (basic_ != MPI_DATATYPE_NULL && basic_ != type);
    basic_ = type;
    MPI_Aint lower = 0;
    MPI_Aint true_extent = 0;
    check(PMPI_Type_get_true_extent(type, &lower, &true_extent));
    if (is_signature_ || static_cast<std::size_t>(true_extent) == size) return {0, size};
    // Only a pair has a gap, between its value and its index.
    const std::size_t index_bytes = made.types.empty() ? sizeof(int) : size_of(made.types.at(1));
    return list(
        {{0, size - index_bytes}, {true_extent - static_cast<MPI_Aint>(index_bytes), index_bytes}});
  }

  Part derived(Contents& made) {
    if (made.combiner == MPI_COMBINER_STRUCT) return structure(made);
    const Element old = element_of(made.types.at(0));
    switch (made.combiner) {
      case MPI_COMBINER_DUP:
      case MPI_COMBINER_RESIZED: return old.part;
      case MPI_COMBINER_CONTIGUOUS: return loop(made.next_count(), old.extent, old.part);
      case MPI_COMBINER_VECTOR:
      case MPI_COMBINER_HVECTOR: return vector(made, old);
      case MPI_COMBINER_INDEXED:
      case MPI_COMBINER_HINDEXED:
      case MPI_COMBINER_INDEXED_BLOCK:
      case MPI_COMBINER_HINDEXED_BLOCK: return indexed(made, old);
      case MPI_COMBINER_SUBARRAY: return subarray(made, old);
      case MPI_COMBINER_DARRAY: return distributed_array(made, old);
      default: throw Refusal{MPI_ERR_TYPE, "this datatype has a constructor that is not known"};
    }
  }

  Part vector(Contents& made, const Element& old) {
    const MPI_Aint count = made.next_count();
    const Part block = loop(made.next_count(), old.extent, old.part);
    const bool is_in_bytes = made.combiner == MPI_COMBINER_HVECTOR;
    return loop(count, is_in_bytes ? made.next_address() : made.next_count() * old.extent, block);
  }

  Part indexed(Contents& made, const Element& old) {
    const int kind = made.combiner;
    const bool is_in_bytes = kind == MPI_COMBINER_HINDEXED || kind == MPI_COMBINER_HINDEXED_BLOCK;
    const bool has_lengths = kind == MPI_COMBINER_INDEXED || kind == MPI_COMBINER_HINDEXED;
    const auto count = static_cast<std::size_t>(made.next_count());
    const std::vector<MPI_Aint> lengths = made.next_counts(has_lengths ? count : 1);
    std::unordered_map<MPI_Aint, Part> blocks;  // by length
    std::vector<Part> parts(count);
    for (std::size_t i = 0; i < count; ++i) {
      const auto [block, is_new] = blocks.try_emplace(lengths[has_lengths ? i : 0]);
      if (is_new) block->second = loop(block->first, old.extent, old.part);
      parts[i] = block->second.moved_by(is_in_bytes ? made.next_address()
                                                    : made.next_count() * old.extent);
    }
    return list(std::move(parts));
  }

  Part structure(Contents& made) {
    const auto count = static_cast<std::size_t>(made.next_count());
    const std::vector<MPI_Aint> lengths = made.next_counts(count);
    std::unordered_map<MPI_Datatype, Element> members;
    std::vector<Part> parts(count);
    for (std::size_t i = 0; i < count; ++i) {
      const MPI_Aint displacement = made.next_address();
      if (lengths[i] == 0) continue;
      const auto [member, is_new] = members.try_emplace(made.types.at(i));
      if (is_new) member->second = element_of(member->first);
      parts[i] =
          loop(lengths[i], member->second.extent, member->second.part).moved_by(displacement);
    }
    return list(std::move(parts));
  }

  Part subarray(Contents& made, Element slice) {
    const auto dimensions = static_cast<std::size_t>(made.next_integer());
    const std::vector<MPI_Aint> sizes = made.next_counts(dimensions);
    const std::vector<MPI_Aint> subsizes = made.next_counts(dimensions);
    const std::vector<MPI_Aint> starts = made.next_counts(dimensions);
    for (const std::size_t d : fastest_first(dimensions, made.next_integer())) {
      slice = {loop(subsizes[d], slice.extent, slice.part).moved_by(starts[d] * slice.extent),
               sizes[d] * slice.extent};
    }
    return slice.part;
  }

  Part distributed_array(Contents& made, Element slice) {
    made.next_integer();  // the number of processes
    int rank = made.next_integer();
    const auto dimensions = static_cast<std::size_t>(made.next_integer());
    const std::vector<MPI_Aint> sizes = made.next_counts(dimensions);
    const std::vector<int> distributions = made.next_integers(dimensions);
    const std::vector<int> block_lengths = made.next_integers(dimensions);
    const std::vector<int> grid = made.next_integers(dimensions);
    const int order = made.next_integer();
    std::vector<int> coordinates(dimensions);
    for (const std::size_t d : fastest_first(dimensions, MPI_ORDER_C)) {
      coordinates[d] = rank % grid[d];
      rank /= grid[d];
    }
    for (const std::size_t d : fastest_first(dimensions, order)) {
      const bool is_default = block_lengths[d] == MPI_DISTRIBUTE_DFLT_DARG;
      const MPI_Aint even_share = (sizes[d] + grid[d] - 1) / grid[d];
      MPI_Aint block = is_default ? even_share : block_lengths[d];
      if (distributions[d] == MPI_DISTRIBUTE_CYCLIC && is_default) block = 1;
      if (distributions[d] == MPI_DISTRIBUTE_NONE) block = even_share;
      slice = {block_cyclic(slice, sizes[d], block, grid[d], coordinates[d]),
               sizes[d] * slice.extent};
    }
    return slice.part;
  }

  // What one of `processes` gets in a block-cyclic distribution of `count` slices, `block` at a
  // time.
  Part block_cyclic(const Element& slice, MPI_Aint count, MPI_Aint block, int processes,
                    int coordinate) {
    const MPI_Aint first = coordinate * block;
    const MPI_Aint cycle = processes * block;
    const MPI_Aint whole_blocks = count < first + block ? 0 : (count - first - block) / cycle + 1;
    const MPI_Aint last = first + whole_blocks * cycle;
    return list({loop(whole_blocks, cycle * slice.extent, loop(block, slice.extent, slice.part))
                     .moved_by(first * slice.extent),
                 loop(count - last, slice.extent, slice.part).moved_by(last * slice.extent)});
  }

  Part loop(MPI_Aint times, MPI_Aint stride, const Part& body) {
    if (times <= 0 || body.size == 0) return {};
    if (times == 1) return body;
    if (is_signature_) stride = 0;
    const auto count = static_cast<std::size_t>(times);
    if (body.node == kRun) {
      if (stride == static_cast<MPI_Aint>(body.size)) return {body.displacement, count * body.size};
      return add_node({&body, 1}, count, stride);
    }
    // A loop of a list is one node, and so is a loop that carries on where the inner one ends.
    Typemap::Node inner = tree_.nodes[body.node];
    if (inner.count == 1) inner.stride = stride;
    if (static_cast<MPI_Aint>(inner.count) * inner.stride != stride) {
      return add_node({&body, 1}, count, stride);
    }
    inner.count *= count;
    tree_.nodes.push_back(inner);
    return {body.displacement, count * body.size, tree_.nodes.size() - 1};
  }

  // Joins runs that touch, and makes a loop of equal parts that are evenly spaced.
  Part list(std::vector<Part> parts) {
    std::size_t kept = 0;
    for (Part& part : parts) {
      if (part.size == 0) continue;
      if (is_signature_) part.displacement = 0;
      Part* const before = kept > 0 ? &parts[kept - 1] : nullptr;
      if (before != nullptr && before->node == kRun && part.node == kRun &&
          before->displacement + static_cast<MPI_Aint>(before->size) == part.displacement) {
        before->size += part.size;
      } else {
        parts[kept++] = part;
      }
    }
    parts.resize(kept);
    if (kept < 2) return kept == 0 ? Part{} : parts[0];
    const MPI_Aint stride = parts[1].displacement - parts[0].displacement;
    const auto differs = [stride](const Part& one, const Part& next) {
      return next.node != one.node || next.size != one.size ||
             next.displacement - one.displacement != stride;
    };
    if (std::ranges::adjacent_find(parts, differs) != parts.end()) return add_node(parts, 1, 0);
    return loop(static_cast<MPI_Aint>(kept), stride, parts[0]);
  }

  Part add_node(std::span<const Part> parts, std::size_t count, MPI_Aint stride) {
    tree_.nodes.push_back({tree_.entries.size(), parts.size(), count, stride});
    std::size_t end = 0;
    for (const Part& part : parts) {
      end += part.size;
      tree_.entries.push_back({is_signature_ ? 0 : part.displacement, end, part.node});
    }
    return {0, count * end, tree_.nodes.size() - 1};
  }

  Typemap::Tree tree_;
  MPI_Datatype basic_ = MPI_DATATYPE_NULL;
  bool is_mixed_ = false;
  bool is_signature_ = false;  // it puts every basic element at offset 0
};

}  // namespace

Typemap build_typemap(MPI_Datatype type) {
  return Builder().build(type);
}

}  // namespace hear::shim
