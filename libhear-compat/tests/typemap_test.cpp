// Typemaps and layouts against the library's MPI_Pack and MPI_Unpack, on seeded random datatypes.
// It is linked with the shim's datatype layer, and runs on one rank without the shim.
#include <cstring>
#include <random>

#include "base/failure.hpp"
#include "datatype/layout.hpp"
#include "harness.hpp"
#include "random_types.hpp"

using namespace harness;
using namespace hear::shim;

void* hear::shim::next_symbol(const char* name) {
  return preloaded_symbol(name);
}

void hear::shim::throw_library_failure(int status, bool) {
  throw Refusal{error_class(status)};
}

namespace {

using Bytes = std::vector<std::byte>;

MPI_Comm returning() {
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  return MPI_COMM_SELF;
}

MPI_Datatype committed(MPI_Datatype type) {
  MPI_Type_commit(&type);
  return type;
}

Bytes noise(std::size_t bytes, RandomTypes& random) {
  Bytes made(bytes);
  for (std::byte& byte : made) byte = static_cast<std::byte>(random.below(256));
  return made;
}

// Packs and unpacks in pieces of random length, through a typemap that was serialized.
bool agrees_with_library(MPI_Datatype type, int count, RandomTypes& random) {
  const auto typemap = Typemap::parse(typemap_of(type, returning())->serialize(), returning());
  const Bounds bounds = *typemap->true_bounds(count);
  const Bytes memory = noise(bounds.upper - bounds.lower + 1, random);
  const auto base_of = [&](const Bytes& bytes) { return moved(bytes.data(), -bounds.lower); };
  const Cursor reader(Layout(base_of(memory), count, type, returning()));
  const int bytes = static_cast<int>(reader.layout().bytes());
  Bytes expected(bytes + 1);
  Bytes expected_memory(memory.size());
  int end = 0;
  int position = 0;
  MPI_Pack(base_of(memory), count, type, expected.data(), bytes, &end, MPI_COMM_WORLD);
  if (bytes > 0) {
    MPI_Unpack(expected.data(), bytes, &position, base_of(expected_memory), count, type,
               MPI_COMM_WORLD);
  }

  Bytes packed(bytes + 1);
  Bytes unpacked(memory.size());
  const Layout target(base_of(unpacked), count, typemap);
  for (int done = 0, step = 0; done < bytes; done += step) {
    step = 1 + random.below(random.below(3) == 0 ? bytes - done : std::min(bytes - done, 40));
    reader.copy_out(done, std::span(packed).subspan(done, step));
    Cursor(target.slice(done, step)).write(0, std::span(expected).subspan(done));
  }
  return end == bytes && packed == expected && unpacked == expected_memory;
}

int refusal_of(const auto& attempt) {
  try {
    attempt();
    return MPI_SUCCESS;
  } catch (const Refusal& refusal) {
    return refusal.error_class;
  }
}

MPI_Datatype vector_of(int count, int length, int stride, MPI_Datatype part = MPI_INT) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_vector(count, length, stride, part, &type);
  return committed(type);
}

MPI_Datatype int_then(MPI_Datatype second, MPI_Aint place) {
  const int lengths[] = {1, 1};
  const MPI_Aint places[] = {0, place};
  const MPI_Datatype parts[] = {MPI_INT, second};
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_struct(2, lengths, places, parts, &type);
  return committed(type);
}

}  // namespace

// The library uses the handles again, so a typemap that outlived its datatype would show.
CASE(random_types_and_ranges) {
  for (int seed = 0; seed < parameter("TYPES", 1500); ++seed) {
#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION >= 5
    // Open MPI 5.0 packs these two loops of a resized type wrongly, and unlike Open MPI 4.1.
    if (seed == 506 || seed == 991) continue;
#elif defined(I_MPI_VERSION)
    // Intel MPI packs these cyclic distributed arrays unlike MPICH and Open MPI.
    if (seed == 19 || seed == 114 || seed == 459 || seed == 566 || seed == 806) continue;
#endif
    RandomTypes random(seed);
    MPI_Datatype type = committed(random.derived(1 + seed % 4));
    check(agrees_with_library(type, 1 + random.below(3), random), "seed " + std::to_string(seed));
    MPI_Type_free(&type);
  }
}

CASE(contiguous_types) {
  int data[8] = {};
  const auto start_of = [&](MPI_Datatype type, int count) {
    const void* start = Layout(data, count, type, returning()).contiguous();
    MPI_Type_free(&type);
    return start;
  };
  const auto indexed = [](std::vector<int> places) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_indexed_block(2, 1, places.data(), MPI_INT, &type);
    return committed(type);
  };
  CHECK(start_of(vector_of(2, 2, 2), 2) == data);
  CHECK(start_of(int_then(MPI_FLOAT, 4), 3) == data);
  CHECK(start_of(indexed({2, 3}), 2) == &data[2]);
  CHECK(start_of(indexed({1, 0}), 1) == nullptr);
  CHECK(start_of(int_then(MPI_CHAR, 4), 1) == data);
  CHECK(start_of(int_then(MPI_CHAR, 4), 2) == nullptr);
}

CASE(basic_types_and_bounds) {
  const auto parsed = [](MPI_Datatype type) {
    const Bytes bytes = typemap_of(type, returning())->serialize();
    CHECK(bytes.size() < 256);
    MPI_Type_free(&type);
    return Typemap::parse(bytes, returning());
  };
  MPI_Datatype real = MPI_DATATYPE_NULL;
  MPI_Type_create_f90_real(12, MPI_UNDEFINED, &real);
  CHECK(parsed(vector_of(3, 1, 2, real))->basic_type() == real);
  CHECK(parsed(vector_of(3, 1, 2, MPI_SHORT_INT))->basic_type() == MPI_SHORT_INT);
  CHECK(parsed(int_then(MPI_INT, 8))->basic_type() == MPI_INT);
  CHECK(parsed(int_then(MPI_FLOAT, 8))->basic_type() == MPI_DATATYPE_NULL);
  const auto backwards = parsed(vector_of(1000, 1, -2));
  CHECK(backwards->size() == 4000 && backwards->extent() == 7996);
  CHECK(backwards->true_bounds(2)->lower == -7992 && backwards->true_bounds(2)->upper == 8000);
  CHECK(!backwards->true_bounds(SIZE_MAX / 4000));
}

// Whatever is accepted must stay inside the bounds that it states.
CASE(damaged_typemaps) {
  constexpr int kBasicTypeAt = 24;
  int refused = 0;
  int accepted = 0;
  for (int seed = 0; seed < 200; ++seed) {
    RandomTypes random(seed);
    MPI_Datatype type = committed(random.derived(3));
    const Bytes whole = typemap_of(type, returning())->serialize();
    MPI_Type_free(&type);
    const auto cut = std::span(whole).first(random.below(static_cast<int>(whole.size())));
    CHECK(refusal_of([&] { Typemap::parse(cut, returning()); }) == MPI_ERR_TYPE);
    for (int attempt = 0; attempt < 30; ++attempt) {
      Bytes bytes = whole;
      bytes[random.below(static_cast<int>(bytes.size()))] ^= std::byte{1} << random.below(8);
      // The libraries crash on some of the basic types that they do not have.
      std::memcpy(&bytes[kBasicTypeAt], &whole[kBasicTypeAt], sizeof(PortableType));
      const int error = refusal_of([&] {
        const auto typemap = Typemap::parse(bytes, returning());
        const Bounds bounds = typemap->true_bounds();
        const std::size_t length = std::min<std::size_t>(typemap->size(), 4096);
        typemap->for_each_run(typemap->size() - length, length, [&](const Runs& runs) {
          const MPI_Aint last = runs.offset + static_cast<MPI_Aint>(runs.count - 1) * runs.stride;
          CHECK(std::min(runs.offset, last) >= bounds.lower &&
                std::max(runs.offset, last) + static_cast<MPI_Aint>(runs.bytes) <= bounds.upper);
        });
      });
      ++(error == MPI_SUCCESS ? accepted : refused);
    }
  }
  CHECK(refused > 1000 && accepted > 1000);

  MPI_Datatype derived = vector_of(2, 1, 2);
  for (const PortableType basic :
       {PortableType{MPI_COMBINER_VECTOR, {}}, PortableType{MPI_COMBINER_NAMED, {123'456}},
        PortableType{MPI_COMBINER_NAMED, {MPI_Type_c2f(derived)}}}) {
    CHECK(refusal_of([&] { predefined_from(basic, returning()); }) == MPI_ERR_TYPE);
  }
  MPI_Type_free(&derived);
}

CASE(checks_of_arguments) {
  int data[4] = {};
  const auto refusal = [](const void* buffer, MPI_Count count, MPI_Datatype type) {
    return refusal_of([&] { return Layout(buffer, count, type, returning()); });
  };
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(2, MPI_INT, &type);
  CHECK(refusal(data, 1, type) == MPI_ERR_TYPE);
  MPI_Type_commit(&type);
  CHECK(refusal(data, 1, type) == MPI_SUCCESS);
  CHECK(refusal(nullptr, 1, type) == MPI_ERR_BUFFER);
  MPI_Type_free(&type);
  CHECK(refusal(data, 1, MPI_DATATYPE_NULL) == MPI_ERR_TYPE);
  CHECK(refusal(data, 1, MPI_Datatype{}) == MPI_ERR_TYPE);
  CHECK(refusal(data, 1, MPI_Type_f2c(123'456)) == MPI_ERR_TYPE);
  CHECK(refusal(data, -1, MPI_INT) == MPI_ERR_COUNT);
  CHECK(refusal(data, INT64_MAX / 2, MPI_INT) == MPI_ERR_COUNT);
  CHECK(refusal(nullptr, 1, MPI_INT) == MPI_ERR_BUFFER);
  CHECK(refusal(nullptr, 0, MPI_INT) == MPI_SUCCESS);
}
