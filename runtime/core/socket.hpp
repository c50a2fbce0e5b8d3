#pragma once

namespace starmeans {

/// The socket to which the calling thread is bound, or -1 if it may run on several.
int current_socket();

}  // namespace starmeans
