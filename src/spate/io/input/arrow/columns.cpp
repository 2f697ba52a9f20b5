#include "spate/io/input/arrow/columns.h"

#include <arrow/extension_type.h>
#include <arrow/json/parser.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>

#include "spate/io/input/infer/column_names.h"

namespace spate::input {
namespace {

const arrow::DataType& stored_type(const arrow::Field& field) {
  const arrow::DataType& type = *field.type();
  return type.id() == arrow::Type::EXTENSION
             ? *static_cast<const arrow::ExtensionType&>(type).storage_type()
             : type;
}

bool is_flat(const arrow::Field& field) { return !arrow::is_nested(stored_type(field).id()); }

// JSON's numbers are left as text, with a tag.
bool holds_numbers(const arrow::Field& field) {
  using arrow::json::Kind;
  const arrow::Type::type id = stored_type(field).id();
  return arrow::is_numeric(id) || arrow::is_decimal(id) ||
         field.metadata() == Kind::Tag(Kind::kNumber);
}

bool is_id_and_number(const arrow::DataType& type) {
  return type.id() == arrow::Type::STRUCT && type.num_fields() == 2 && is_flat(*type.field(0)) &&
         holds_numbers(*type.field(1));
}

bool is_id_and_weight(const arrow::DataType& type) {
  if (!is_id_and_number(type)) return false;
  const std::string& name = type.field(1)->name();
  return !names_a_time(name) && read_column_name(name) != NameSays::kId;
}

std::string unreadable_in_list(const arrow::DataType& list) {
  const arrow::Field& item = *list.field(0);
  if (is_flat(item) || is_id_and_number(stored_type(item))) return "";
  if (list.id() == arrow::Type::MAP) return "maps whose values are not numbers";
  return stored_type(item).id() == arrow::Type::STRUCT ? "lists of structs" : "lists of lists";
}

void add_columns(const arrow::Field& field, ArrowColumn column, bool in_list,
                 std::vector<ArrowColumn>& all) {
  const arrow::DataType& type = stored_type(field);
  const bool is_list = arrow::is_list_like(type.id());  // a map is one too
  const arrow::DataType& item = is_list ? stored_type(*type.field(0)) : type;
  const bool is_vector = is_spark_vector(type);
  if (in_list && (is_list || is_vector)) {
    column.unreadable = "lists of lists";
  } else if (is_list) {
    column.unreadable = unreadable_in_list(type);
  } else if (!is_flat(field) && !is_vector) {
    column.unreadable = "values of type " + type.name();
  }
  const bool has_fields =
      item.id() == arrow::Type::STRUCT && item.num_fields() > 0 && !is_vector &&
      !(is_list && (in_list || type.id() == arrow::Type::MAP || is_id_and_weight(item)));
  if (item.id() == arrow::Type::FLOAT) column.hint = Hint::kFloat32;
  if (has_fields) column.hint = Hint::kStruct;
  column.may_be_map =
      has_fields && !is_list && !in_list &&
      std::ranges::all_of(item.fields(), [](const auto& inner) { return holds_numbers(*inner); });
  if (is_pandas_index(column.name)) column.hint = Hint::kRowName;
  column.is_null = item.id() == arrow::Type::NA || item.Equals(arrow::struct_({}));
  all.push_back(column);

  for (int i = 0; has_fields && i < item.num_fields(); ++i) {
    ArrowColumn inner = {.name = column.name + "." + item.field(i)->name(),
                         .field = column.field,
                         .path = column.path};
    inner.path.push_back(i);
    add_columns(*item.field(i), std::move(inner), in_list || is_list, all);
  }
}

}  // namespace

std::vector<ArrowColumn> flatten_columns(const arrow::FieldVector& fields) {
  std::vector<ArrowColumn> all;
  for (int i = 0; const auto& field : fields)
    add_columns(*field, {.name = field->name(), .field = i++}, false, all);
  return all;
}

// In JSON a dense one has no size and no indices.
bool is_spark_vector(const arrow::DataType& type) {
  if (type.id() != arrow::Type::STRUCT) return false;
  const auto& parts = static_cast<const arrow::StructType&>(type);
  const auto fits = [](const std::shared_ptr<arrow::Field>& field) {
    const arrow::DataType& own = *field->type();
    if (field->name() == "type" || field->name() == "size") return holds_numbers(*field);
    return (field->name() == "indices" || field->name() == "values") &&
           own.id() == arrow::Type::LIST &&
           (holds_numbers(*own.field(0)) || own.field(0)->type()->id() == arrow::Type::NA);
  };
  return parts.GetFieldByName("type") && parts.GetFieldByName("values") &&
         std::ranges::all_of(parts.fields(), fits);
}

}  // namespace spate::input
