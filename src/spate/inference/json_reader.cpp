#include "spate/inference/json_reader.h"

#include <simdjson.h>

#include "spate/base/text.h"
#include "spate/io/input/events/event_schema.h"
#include "spate/io/input/limits.h"

namespace spate::serving {
namespace {

namespace ondemand = simdjson::ondemand;
using JsonType = ondemand::json_type;
using JsonValue = ondemand::value;

static_assert(kJsonPadding >= simdjson::SIMDJSON_PADDING);

template <class Visit>
void for_each_field(ondemand::object object, const Visit& visit) {
  for (ondemand::field field : object) {
    std::string_view name = field.escaped_key();
    if (name.contains('\\')) name = field.unescaped_key();
    visit(name, field.value());
  }
}

bool is_nested(JsonType type) { return type == JsonType::array || type == JsonType::object; }

void require_depth(int depth) {
  if (depth > input::kMaxNesting)
    throw InputError("the request nests deeper than the limit of {}.", input::kMaxNesting);
}

// As a log would hold it. Only what is read is checked, so this reads every kind.
std::string_view scalar_text(JsonValue value, JsonType type) {
  if (type == JsonType::string) return value.get_string().value();
  if (type == JsonType::boolean) return value.get_bool() ? "true" : "false";
  if (type == JsonType::null && value.is_null()) return {};
  const std::string_view token = input::trim(value.raw_json_token());
  if (!input::all_digits(token)) value.get_double().value();
  return token;
}

void skip_value(JsonValue value, int depth) {
  require_depth(depth);
  const JsonType type = value.type();
  if (type == JsonType::array) {
    for (JsonValue item : value.get_array()) skip_value(item, depth + 1);
  } else if (type == JsonType::object) {
    for_each_field(value, [&](std::string_view, JsonValue inner) { skip_value(inner, depth + 1); });
  } else {
    scalar_text(value, type);
  }
}

JsonValue& of_type(JsonValue& value, JsonType type, std::string_view name,
                   std::string_view wanted) {
  if (value.type() != type) throw InputError("{} must be {}.", name, wanted);
  return value;
}

// One row's values. As in JSON Lines, an object's fields are columns with dots in their names.
class RowReader {
 public:
  RowReader(RequestRows& rows, int64_t row) : rows_(rows), row_(row) {}

  void read_object(JsonValue object, const std::string& prefix = {}, int depth = 3,
                   bool in_list = false) {
    for_each_field(object, [&](std::string_view name, JsonValue value) {
      prefix.empty() ? read(name, value, depth + 1, in_list)
                     : read(prefix + std::string(name), value, depth + 1, in_list);
    });
  }

  void read(std::string_view name, JsonValue value, int depth, bool in_list = false) {
    require_depth(depth);
    const std::optional<size_t> column = rows_.find(name);
    // As Python's json module writes NaN and Infinity.
    if (const char first = value.raw_json_token().front(); column && (first == 'N' || first == 'I'))
      refuse(*column, "has NaN or Infinity, which JSON lacks: a missing value is null");
    const JsonType type = value.type();
    if (!column) return read_within(name, value, type, depth, in_list);
    if (in_list) {
      rows_.expect_items(*column);
    } else if (rows_.has(*column, row_)) {
      refuse(*column, "is given twice");
    }
    if (!is_nested(type)) return add(*column, value, type);
    rows_.expect_items(*column);
    type == JsonType::array ? read_list(*column, value) : read_map(*column, value);
    if (!rows_.has(*column, row_)) rows_.add(*column, row_, {});
  }

 private:
  // Of a value that is no column itself.
  void read_within(std::string_view name, JsonValue value, JsonType type, int depth, bool in_list) {
    const auto is_within = [&](const std::string& column) {
      return column.size() > name.size() && column[name.size()] == '.' &&
             input::equal_in_any_case(column.substr(0, name.size()), name);
    };
    if (type == JsonType::null) {
      for (const auto& [column, own] : std::views::enumerate(rows_.model().columns())) {
        if (is_within(own)) rows_.add(column, row_, {});
      }
    }
    if (!is_nested(type) || std::ranges::none_of(rows_.model().columns(), is_within))
      return skip_value(value, depth);
    if (type == JsonType::object)
      return read_object(value, fmt::format("{}.", name), depth, in_list);
    for (JsonValue item : value.get_array()) read(name, item, depth + 1, true);
    for (const auto& [column, own] : std::views::enumerate(rows_.model().columns())) {
      if (is_within(own) && !rows_.has(column, row_)) rows_.add(column, row_, {});
    }
  }

  void add(size_t column, JsonValue value, JsonType type) {
    if (is_nested(type)) refuse(column, "has lists or objects within a list");
    const std::string_view text = scalar_text(value, type);
    type == JsonType::number ? rows_.add_number(column, row_, text) : rows_.add(column, row_, text);
  }

  void weigh(size_t column, JsonValue weight) {
    if (weight.type() != JsonType::number)
      refuse(column, "has an item whose weight is not a number");
    rows_.set_weight(column, static_cast<float>(weight.get_double().value()));
  }

  // An item may be an object of its ID and then its weight.
  void read_list(size_t column, JsonValue list) {
    for (JsonValue item : list.get_array()) {
      if (const JsonType type = item.type(); type != JsonType::object) {
        add(column, item, type);
        continue;
      }
      int fields = 0;
      for_each_field(item, [&](std::string_view, JsonValue field) {
        if (++fields > 2) refuse(column, "has an item that is more than an ID and a weight");
        fields == 1 ? add(column, field, field.type()) : weigh(column, field);
      });
    }
  }

  void read_map(size_t column, JsonValue map) {
    for_each_field(map, [&](std::string_view id, JsonValue weight) {
      if (weight.is_null()) return;
      rows_.add(column, row_, id);
      weigh(column, weight);
    });
  }

  [[noreturn]] void refuse(size_t column, std::string_view fault) const {
    throw InputError("the request, {}: column {} {}. Correct it.", RequestRows::name_of(row_),
                     quote(rows_.model().columns()[column]), fault);
  }

  RequestRows& rows_;
  int64_t row_;
};

void read_shared(JsonValue value, RequestRows& rows) {
  if (value.is_null()) return;
  RowReader(rows, RequestRows::kShared)
      .read_object(of_type(value, JsonType::object, "\"shared\"", "an object of columns"));
}

[[noreturn]] void refuse_key(std::string_view key, std::span<const std::string> known) {
  throw InputError("the request has {}, but takes only {}.{}", quote(key), input::quote_some(known),
                   suggest(key, known));
}

// A tensor's data may be flat, or nested as its shape is.
void read_data(JsonValue data, int depth, std::vector<std::string_view>& values) {
  require_depth(depth);
  const JsonType type = data.type();
  if (type == JsonType::object) throw InputError("a tensor's data must be strings or numbers.");
  if (type != JsonType::array) return values.push_back(scalar_text(data, type));
  for (JsonValue item : data.get_array()) read_data(item, depth + 1, values);
}

// Calls `read` on that one of an object's parameters.
void read_parameter(JsonValue parameters, std::string_view name,
                    FunctionRef<void(JsonValue)> read) {
  if (parameters.is_null()) return;
  for_each_field(parameters, [&](std::string_view key, JsonValue value) {
    key == name ? read(value) : skip_value(value, 5);
  });
}

// It takes its own bytes off `binary`.
InputTensor read_input(JsonValue object, std::string_view& binary, RequestRows& rows) {
  InputTensor input;
  std::optional<uint64_t> bytes;
  for_each_field(object, [&](std::string_view key, JsonValue value) {
    if (key == "name" || key == "datatype") {
      (key == "name" ? input.spec.name : input.spec.datatype) = value.get_string().value();
    } else if (key == "shape") {
      for (JsonValue size : value.get_array()) input.spec.shape.push_back(size);
    } else if (key == "data") {
      read_data(value, 4, input.values);
    } else if (key == "parameters") {
      read_parameter(value, "binary_data_size", [&](JsonValue size) { bytes = size.get_uint64(); });
    } else {
      skip_value(value, 4);
    }
  });
  if (!bytes) return input;
  if (*bytes > binary.size()) {
    throw InputError("input {} has {} of binary data, but the request has only {} more.",
                     quote(input.spec.name), counted(static_cast<int64_t>(*bytes), "byte"),
                     binary.size());
  }
  input.add_raw(binary.substr(0, *bytes), rows);
  binary.remove_prefix(*bytes);
  return input;
}

void read_output(JsonValue object, HttpInferRequest& request) {
  std::string name;
  std::optional<bool> binary;
  for_each_field(object, [&](std::string_view key, JsonValue value) {
    if (key == "name") {
      name = value.get_string().value();
    } else if (key == "parameters") {
      read_parameter(value, "binary_data", [&](JsonValue flag) { binary = flag.get_bool(); });
    } else {
      skip_value(value, 4);
    }
  });
  if (binary) request.binary_output[name] = *binary;
  request.outputs.push_back(std::move(name));
}

}  // namespace

struct JsonReader::Parser {
  // Visits the fields of the one object that the text has to be.
  template <class Visit>
  void read(std::string_view text, std::string_view example, const Visit& visit) {
    try {
      ondemand::document document = parser.iterate(text, text.size() + kJsonPadding);
      for_each_field(document.get_object(), visit);
      if (!document.at_end()) throw simdjson::simdjson_error(simdjson::TRAILING_CONTENT);
    } catch (const simdjson::simdjson_error& error) {
      throw InputError("the request is not JSON such as {}: {}", example, error.what());
    }
  }

  ondemand::parser parser;
};

JsonReader::JsonReader() : parser_(std::make_unique<Parser>()) {}
JsonReader::~JsonReader() = default;

int64_t JsonReader::read_rows(std::string_view text, RequestRows& rows) {
  constexpr std::string_view kExample = R"({"rows": [{"COLUMN": "value"}]})";
  rows.model().require_scorer();
  std::optional<int64_t> count;
  parser_->read(text, kExample, [&](std::string_view key, JsonValue value) {
    if (key == "shared") return read_shared(value, rows);
    if (key != "rows") refuse_key(key, std::to_array<std::string>({"rows", "shared"}));
    if (std::exchange(count, 0)) throw InputError("the request has \"rows\" twice.");
    for (JsonValue row :
         of_type(value, JsonType::array, "\"rows\"", "a list of objects").get_array()) {
      rows.require_room_for(*count + 1);
      if (row.type() != JsonType::object)
        throw InputError("the request, row {}: it is not an object of columns.", *count + 1);
      RowReader(rows, (*count)++).read_object(row);
    }
  });
  if (!count) throw InputError("the request has no \"rows\". Send {}.", kExample);
  return *count;
}

ListRequest JsonReader::read_history(std::string_view text, RequestRows& rows) {
  rows.model().require_recommender();
  const Schema& schema = rows.model().schema();
  ListRequest request;
  const auto read_events = [&](JsonValue history) {
    for (JsonValue event :
         of_type(history, JsonType::array, "\"history\"", "a list of items").get_array()) {
      rows.require_room_for(request.events + 1);
      RowReader reader(rows, request.events++);
      event.type() == JsonType::object ? reader.read_object(event)
                                       : reader.read(schema.events->item, event, 3);
      if (const auto item = rows.model().header()->find(schema.events->item);
          item && !rows.has(*item, request.events - 1)) {
        throw InputError("the request, row {}: the event has no {}. Give it its item.",
                         request.events, quote(schema.events->item));
      }
    }
  };
  parser_->read(
      text, R"({"history": ["ITEM"], "top": 10})", [&](std::string_view key, JsonValue value) {
        if (value.is_null()) return;
        if (key == "history") {
          read_events(value);
        } else if (key == "user") {
          RowReader(rows, RequestRows::kShared).read(input::user_column(schema).name, value, 2);
        } else if (key == "shared") {
          read_shared(value, rows);
        } else if (key == "top") {
          if (value.get_int64().get(request.top.emplace()) != simdjson::SUCCESS)
            throw InputError("\"top\" must be a whole number.");
        } else if (key == "repeat") {
          request.repeat =
              of_type(value, JsonType::boolean, "\"repeat\"", "true or false").get_bool();
        } else {
          refuse_key(key,
                     std::to_array<std::string>({"user", "history", "shared", "top", "repeat"}));
        }
      });
  return request;
}

HttpInferRequest JsonReader::read_tensors(std::string_view text, std::string_view binary,
                                          RequestRows& rows) {
  constexpr std::string_view kExample =
      R"({"inputs": [{"name": "COLUMN", "datatype": "BYTES", "shape": [1], "data": ["value"]}]})";
  HttpInferRequest request;
  parser_->read(text, kExample, [&](std::string_view key, JsonValue value) {
    if (value.is_null()) return;
    if (key == "inputs") {
      for (JsonValue tensor : value.get_array()) {
        require_few_inputs(std::ssize(request.inputs) + 1);
        request.inputs.push_back(read_input(tensor, binary, rows));
      }
    } else if (key == "outputs") {
      for (JsonValue output : value.get_array()) read_output(output, request);
    } else if (key == "id") {
      request.id = value.get_string().value();
    } else if (key == "parameters") {
      read_parameter(value, "binary_data_output",
                     [&](JsonValue flag) { request.binary_outputs = flag; });
    } else {
      skip_value(value, 2);
    }
  });
  if (!binary.empty())
    throw InputError("the request ends with {} that no input claims.",
                     counted(std::ssize(binary), "byte"));
  return request;
}

}  // namespace spate::serving
