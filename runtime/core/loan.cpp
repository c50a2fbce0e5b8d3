#include "runtime/core/loan.hpp"

#include <utility>

#include "runtime/core/failure.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/core/starpu_api.hpp"

namespace starmeans {

Loan::Loan(Place place)
    : node_(place.is_gpu() ? static_cast<int>(machine().gpu(place.gpu).memory_node)
                           : STARPU_MAIN_RAM) {}

void Loan::add(Handle& data, Access access) { items_.push_back({data.registered(), access}); }

void Loan::request(std::function<void()> granted) {
  granted_ = std::move(granted);
  // One more, so that the loan is not granted, used and destroyed during the loop.
  missing_ = items_.size() + 1;
  for (const auto& [handle, access] : items_) {
    const starpu_data_access_mode mode = access == Access::read    ? STARPU_R
                                         : access == Access::write ? STARPU_W
                                                                   : STARPU_RW;
    starpu_data_acquire_on_node_cb(
        handle, node_, mode, [](void* loan) { static_cast<Loan*>(loan)->count_arrival(); }, this);
  }
  count_arrival();
}

void Loan::count_arrival() {
  if (--missing_ == 0) std::exchange(granted_, {})();
}

void* Loan::address(std::size_t index) const {
  return starpu_data_handle_to_pointer(items_[index].handle, static_cast<unsigned>(node_));
}

void Loan::give_back() {
  for (const Item& item : items_) starpu_data_release_on_node(item.handle, node_);
}

const void* home_of(Handle& data) {
  _starpu_data_state* const handle = data.registered();
  if (starpu_data_get_home_node(handle) != STARPU_MAIN_RAM) return nullptr;
  return starpu_data_handle_to_pointer(handle, STARPU_MAIN_RAM);
}

}  // namespace starmeans
