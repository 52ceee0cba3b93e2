// What the transport tells the sends that wait to be asked for their body.
#pragma once

#include "message/link.hpp"

namespace hear::shim {

// The peer has matched the message whose body has this library tag.
void grant_request(const Link& link, int library_tag);
// The peer's requests can no longer be trusted.
void fail_offers_to(const Link& link);

}  // namespace hear::shim
