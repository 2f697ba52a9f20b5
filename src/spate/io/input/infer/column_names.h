// What the name of a column says of the integers or the dates in it.

#pragma once

#include <string_view>

namespace spate::input {

enum class NameSays {
  kNothing,
  kId,        // user, item_id, customerID, account_number
  kQuantity,  // price, age_days, clicks_per_user_id
};

NameSays read_column_name(std::string_view name);

// A number of ten digits is a time only if its name says so.
bool names_a_time(std::string_view name);

// In order of their claim to be the time of the row.
enum class DateOf {
  kAttribute,  // signup_date, dob, campaign_end: of the user or the item
  kUnknown,
  kEvent,  // ts, date, event_time
};

DateOf read_date_name(std::string_view name);

}  // namespace spate::input
