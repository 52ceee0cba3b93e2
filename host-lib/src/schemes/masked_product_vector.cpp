#include "schemes/masked_product_loops.hpp"

namespace hear {

constinit const ProductKernelsByWidth kVectorProducts = kProducts;

}  // namespace hear
