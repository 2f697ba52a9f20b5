// What the name of a column says of the integers in it.

#pragma once

#include <string_view>

namespace spate::input {

enum class NameSays {
  kNothing,
  kId,        // user, item_id, customerID, account_number
  kQuantity,  // price, age_days, clicks_per_user_id
};

NameSays read_column_name(std::string_view name);

}  // namespace spate::input
