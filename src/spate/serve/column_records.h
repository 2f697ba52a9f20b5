// A request's columns, seen as a parsed chunk so that they are encoded as a file's are.

#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "spate/io/input/records.h"
#include "spate/io/input/schema.h"
#include "spate/serve/predictor.h"

namespace spate::serving {

// That of a request with these columns. A recommender takes any that are left out as missing.
std::shared_ptr<const input::Header> request_header(std::span<const std::string> names,
                                                    const Schema& schema);

// The columns must outlive it.
class ColumnRecords final : public input::Records {
 public:
  // Throws InputError unless the columns fit together, and the model can tell their items apart.
  // `usual` saves making a header, if it has the same names. Without `count`, the columns tell how
  // many rows there are.
  ColumnRecords(std::span<const Column> columns, const Schema& schema,
                std::shared_ptr<const input::Header> usual, std::optional<int64_t> count = {});

  void read(size_t column, input::Cells& cells) const override;
  void read_named(std::string_view name, std::string_view role, input::Cells& cells) const override;
  std::string where(int64_t row) const override;

 private:
  std::span<const Column> columns_;
  // Under the usual header, the columns come in the order in which they are read. That saves a
  // tenth of the time of one row.
  bool in_order_ = false;
  mutable std::atomic<size_t> next_ = 0;
};

}  // namespace spate::serving
