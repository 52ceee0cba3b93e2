#include "hear/hfp/simd.hpp"
#include "schemes/linear_tag.hpp"

namespace hear {

constinit const TagKernels kVectorTags = kTagKernels<simd::kBytes>;

}  // namespace hear
